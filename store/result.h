// store/result.h: how every layer reports an expected failure, and asserts an invariant.
#pragma once
#include <fmt/core.h>

#include <source_location>
#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <utility>
#include <vector>

namespace keelson {

enum class Code {
  // Any layer.
  invalid_argument,  // The request cannot be understood.
  not_found,
  already_exists,
  conflict,  // What the caller read is no longer current.
  failed_precondition,
  unauthenticated,
  permission_denied,
  unsupported,
  too_large,
  overloaded,  // A bounded queue is full. Nothing was done; try again.
  timeout,
  cancelled,
  unavailable,  // Closing, or out of reach.
  internal,
  // The disk. After `io` or `disk_full` on a write, read again to learn whether it took effect.
  io,
  disk_full,
  corrupt,
  in_use,  // Another opener holds the directory.
  // The store's data model.
  compacted,
  future_revision,
  empty_key,
  key_not_found,
  value_provided,
  lease_provided,
  duplicate_key,
  lease_not_found,
  lease_exists,
  lease_ttl_too_large,
  quota_exceeded,
  // The resource layer.
  invalid_object,  // Understood, but it breaks a rule; see `causes`.
  unsupported_media_type,
  method_not_allowed,
};

// One reason for a refusal, tied to a field of the input.
struct Cause {
  std::string reason;
  std::string message;
  std::string field;
  bool operator==(const Cause&) const = default;
};

struct Error {
  Code code = Code::internal;
  std::string message;  // For a person to act on.
  std::vector<Cause> causes;
};

template <typename T = void>
using Result = tl::expected<T, Error>;

// `return fail(Code::not_found, "no file {}", path);`
template <typename... Args>
[[nodiscard]] tl::unexpected<Error> fail(Code code, fmt::format_string<Args...> format,
                                         Args&&... args) {
  return tl::unexpected<Error>(Error{code, fmt::format(format, std::forward<Args>(args)...), {}});
}

[[nodiscard]] inline tl::unexpected<Error> fail(Error error) {
  return tl::unexpected<Error>(std::move(error));
}

[[noreturn]] void invariant_broken(std::string_view what, std::source_location where);

// Aborts unless `holds`, in release builds too. No input from outside may be able to trip one.
inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) [[unlikely]] {
    invariant_broken(what, where);
  }
}

}  // namespace keelson

// Returns the error of a Result from the calling function.
#define KEELSON_TRY(expression)                                  \
  do {                                                           \
    if (auto&& keelson_result = (expression); !keelson_result) { \
      return ::keelson::fail(keelson_result.error());            \
    }                                                            \
  } while (false)

// Declares `name` as the value of a Result, or returns its error from the calling function.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define KEELSON_LET(name, expression)                                           \
  auto name##_result = (expression);                                            \
  if (!name##_result) return ::keelson::fail(std::move(name##_result.error())); \
  [[maybe_unused]] auto& name = *name##_result
// NOLINTEND(bugprone-macro-parentheses)
