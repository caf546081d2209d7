// store/checksum.h: guards the files that lie outside RocksDB.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace keelson {

// XXH3, 64 bits.
[[nodiscard]] uint64_t checksum(std::string_view bytes);

// Appends the checksum of `bytes`, big-endian.
void seal(std::string& bytes);
// What was sealed, or nothing if it has changed.
[[nodiscard]] std::optional<std::string_view> unseal(std::string_view sealed);

}  // namespace keelson
