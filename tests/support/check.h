// tests/support/check.h: short ways to assert on a Result, and to wait for a condition.
#pragma once
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <optional>
#include <source_location>
#include <stdexcept>

#include "store/types.h"

namespace keelson {
inline void PrintTo(Revision revision, std::ostream* out) { *out << revision.value; }
inline void PrintTo(LeaseId lease, std::ostream* out) { *out << lease.value; }
inline void PrintTo(Code code, std::ostream* out) { *out << "Code " << static_cast<int>(code); }
}  // namespace keelson

namespace keelson::test {

// The value of a Result. An error ends the test.
template <typename T>
T must(Result<T> result, std::source_location where = std::source_location::current()) {
  if (!result) {
    throw std::runtime_error(
        fmt::format("{}:{}: {}", where.file_name(), where.line(), result.error().message));
  }
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

// `EXPECT_EQ(code_of(result), Code::compacted)`. Empty for a success.
template <typename T>
std::optional<Code> code_of(const Result<T>& result) {
  if (result) return std::nullopt;
  return result.error().code;
}

// Polls until `holds` is true, or gives up. For what happens in another process or thread.
[[nodiscard]] bool eventually(const std::function<bool()>& holds,
                              std::chrono::milliseconds limit = std::chrono::seconds(60));

// The seed of a random test: `fixed`, unless KEELSON_SEED is set. A failure prints it.
[[nodiscard]] uint64_t seed(uint64_t fixed = 1);

}  // namespace keelson::test
