// tools/daemon/allocator.h: bounds the freed memory that tcmalloc keeps. Each call does nothing in
// a program that runs on another allocator.
#pragma once
#include <cstddef>
#include <cstdint>

namespace keelson::cli {

// Zero is no budget. Call it before serving, on the thread that will call `give_back_memory`.
void fit_allocator_to_budget(uint64_t bytes);

// By itself, tcmalloc keeps nearly all that one large request has freed. This returns a part of the
// excess to the system, small enough not to hold up other threads. Call it about once a second.
void give_back_memory();

}  // namespace keelson::cli
