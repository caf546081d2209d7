// store/identity.h: the FORMAT file, which says that a directory is a store, and which one.
#pragma once
#include "store/files.h"

namespace keelson::store {

// Random, positive and below 2^63.
[[nodiscard]] uint64_t draw_id();

[[nodiscard]] Result<> write_identity(const Files& files, const Path& path, uint64_t store_id);
// Returns the store id. `unsupported` for a format newer than this version's.
[[nodiscard]] Result<uint64_t> read_identity(const Files& files, const Path& path);

}  // namespace keelson::store
