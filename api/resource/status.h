// api/resource/status.h: a failure of the resource API, with all that a Kubernetes Status holds.
#pragma once

#include <string>
#include <string_view>
#include <tl/expected.hpp>
#include <vector>

#include "api/resource/object.h"
#include "store/types.h"

namespace keelson::resource {

enum class Reason {
  bad_request,
  unauthorized,
  forbidden,
  not_found,
  method_not_allowed,
  not_acceptable,
  already_exists,
  conflict,  // a stale resource version, a failed guard, or a field that another manager owns
  expired,   // the resource version is compacted, or from a lost future: list again
  too_large,
  unsupported_media_type,
  invalid,
  too_many_requests,
  internal,
  unavailable,  // the store or server failed; whether a write took effect is not known
  timeout,      // includes reads at a resource version that the store has not reached
};

// A Status is an Error, with the `code` that goes with its reason, so a Reply<T> converts to a
// Result<T> and back, and KEELSON_TRY and KEELSON_LET work on both.
struct Status : Error {
  Status(Reason why, std::string text);
  Status(const Error& error);

  Reason reason;
  // What it is about. `kind` is the plural, but for `invalid` the Kind.
  std::string group;
  std::string kind;
  std::string name;
  int write_index = -1;  // which write of a Commit was refused, if one was

  [[nodiscard]] int http_code() const;
  [[nodiscard]] bool has_cause(std::string_view cause_reason) const;
  [[nodiscard]] Json to_json() const;
  // Takes any JSON; what is not a Status becomes an `internal` failure.
  [[nodiscard]] static Status from_json(const Json& status);
};

template <typename T = void>
using Reply = tl::expected<T, Status>;

[[nodiscard]] tl::unexpected<Status> refuse(Reason reason, std::string message);
// A failure about one object. The message is used as given.
[[nodiscard]] tl::unexpected<Status> refuse(Reason reason, const Ref& ref, std::string message);

// The failures that Kubernetes words in a fixed way.
[[nodiscard]] tl::unexpected<Status> not_found(const Ref& ref);
[[nodiscard]] tl::unexpected<Status> no_such_kind(const Type& type);  // `not_found`, with no name
[[nodiscard]] tl::unexpected<Status> already_exists(const Ref& ref);
[[nodiscard]] tl::unexpected<Status> unknown_patch_type();
[[nodiscard]] tl::unexpected<Status> expired(Revision version);
[[nodiscard]] tl::unexpected<Status> conflict(const Ref& ref, std::string_view why);
[[nodiscard]] tl::unexpected<Status> forbidden(const Ref& ref, std::string_view why);
[[nodiscard]] tl::unexpected<Status> invalid(std::string_view group, std::string_view kind,
                                             std::string_view name, std::vector<Cause> causes);

// For an exception of the JSON library, whose own message may quote a secret.
[[nodiscard]] tl::unexpected<Status> unexpected_form(int exception_id);

// Causes that callers look for.
inline constexpr std::string_view cause_namespace_terminating = "NamespaceTerminating";
inline constexpr std::string_view cause_version_too_large = "ResourceVersionTooLarge";
inline constexpr std::string_view cause_field_conflict = "FieldManagerConflict";

}  // namespace keelson::resource

namespace keelson {

// Lets KEELSON_TRY and KEELSON_LET pass a Status on whole.
[[nodiscard]] inline tl::unexpected<resource::Status> fail(resource::Status status) {
  return tl::unexpected<resource::Status>(std::move(status));
}

}  // namespace keelson
