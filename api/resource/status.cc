#include "api/resource/status.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "api/schema/cause.h"

namespace keelson::resource {
namespace {

struct ReasonRow {
  Reason reason;
  std::string_view name;
  int http_code;
  Code code;
};

constexpr auto reason_rows = std::to_array<ReasonRow>({
    {Reason::bad_request, "BadRequest", 400, Code::invalid_argument},
    {Reason::unauthorized, "Unauthorized", 401, Code::unauthenticated},
    {Reason::forbidden, "Forbidden", 403, Code::permission_denied},
    {Reason::not_found, "NotFound", 404, Code::not_found},
    {Reason::method_not_allowed, "MethodNotAllowed", 405, Code::method_not_allowed},
    {Reason::not_acceptable, "NotAcceptable", 406, Code::unsupported},
    {Reason::conflict, "Conflict", 409, Code::conflict},
    {Reason::already_exists, "AlreadyExists", 409, Code::already_exists},
    {Reason::expired, "Expired", 410, Code::compacted},
    {Reason::too_large, "RequestEntityTooLarge", 413, Code::too_large},
    {Reason::unsupported_media_type, "UnsupportedMediaType", 415, Code::unsupported_media_type},
    {Reason::invalid, "Invalid", 422, Code::invalid_object},
    {Reason::too_many_requests, "TooManyRequests", 429, Code::overloaded},
    {Reason::internal, "InternalError", 500, Code::internal},
    {Reason::unavailable, "ServiceUnavailable", 503, Code::unavailable},
    {Reason::timeout, "Timeout", 504, Code::timeout},
});

const ReasonRow& row_of(Reason reason) {
  return *std::ranges::find(reason_rows, reason, &ReasonRow::reason);
}

Reason reason_of(Code code) {
  const auto* const row = std::ranges::find(reason_rows, code, &ReasonRow::code);
  if (row != reason_rows.end()) return row->reason;
  if (code == Code::future_revision) return Reason::timeout;
  return code == Code::io || code == Code::cancelled ? Reason::unavailable : Reason::internal;
}

Reason reason_in(const Json& status) {
  const auto* row =
      std::ranges::find(reason_rows, text_of(member(status, "reason")), &ReasonRow::name);
  if (row == reason_rows.end()) {
    row = std::ranges::find_if(reason_rows, [&](const ReasonRow& other) {
      return member(status, "code") == other.http_code;
    });
  }
  return row == reason_rows.end() ? Reason::internal : row->reason;
}

void set_unless_empty(Json& object, const char* name, const std::string& text) {
  if (!text.empty()) object[name] = text;
}

}  // namespace

Status::Status(Reason why, std::string text)
    : Error{row_of(why).code, std::move(text), {}}, reason(why) {}

Status::Status(const Error& error) : Error(error), reason(reason_of(error.code)) {}

int Status::http_code() const { return row_of(reason).http_code; }

bool Status::has_cause(std::string_view cause_reason) const {
  return std::ranges::find(causes, cause_reason, &Cause::reason) != causes.end();
}

Json Status::to_json() const {
  Json details = Json::object();
  set_unless_empty(details, "name", name);
  set_unless_empty(details, "group", group);
  set_unless_empty(details, "kind", kind);
  for (const Cause& cause : causes) {
    Json& entry = details["causes"].emplace_back(Json::object());
    set_unless_empty(entry, "reason", cause.reason);
    set_unless_empty(entry, "message", cause.message);
    set_unless_empty(entry, "field", cause.field);
  }
  if (reason == Reason::too_many_requests || has_cause(cause_version_too_large)) {
    details["retryAfterSeconds"] = 1;
  }
  if (write_index >= 0) details["writeIndex"] = write_index;

  Json status = {{"kind", "Status"},    {"apiVersion", "v1"}, {"metadata", Json::object()},
                 {"status", "Failure"}, {"message", message}, {"reason", row_of(reason).name},
                 {"code", http_code()}};
  if (!details.empty()) status["details"] = std::move(details);
  return status;
}

Status Status::from_json(const Json& status) {
  if (text_of(member(status, "kind")) != "Status") {
    return {Reason::internal, "the server's failure is not a Status"};
  }
  const auto text = [](const Json& object, std::string_view field) {
    return std::string(text_of(member(object, field)));
  };
  Status result(reason_in(status), text(status, "message"));
  const Json& details = member(status, "details");
  result.name = text(details, "name");
  result.group = text(details, "group");
  result.kind = text(details, "kind");
  for (const Json& cause : member(details, "causes")) {
    result.causes.push_back({text(cause, "reason"), text(cause, "message"), text(cause, "field")});
  }
  if (const Json& index = member(details, "writeIndex"); index.is_number_integer()) {
    result.write_index = index.get<int>();
  }
  return result;
}

tl::unexpected<Status> refuse(Reason reason, std::string message) {
  return fail(Status(reason, std::move(message)));
}

tl::unexpected<Status> refuse(Reason reason, const Ref& ref, std::string message) {
  Status status(reason, std::move(message));
  status.group = ref.type.group;
  status.kind = ref.type.plural;
  status.name = ref.name;
  return fail(std::move(status));
}

tl::unexpected<Status> not_found(const Ref& ref) {
  return refuse(Reason::not_found, ref,
                fmt::format(R"({} "{}" not found)", ref.type.qualified_name(), ref.name));
}

tl::unexpected<Status> no_such_kind(const Type& type) {
  return refuse(Reason::not_found,
                fmt::format("the server could not find the requested resource ({} in {})",
                            type.plural, type.api_version()));
}

tl::unexpected<Status> already_exists(const Ref& ref) {
  return refuse(Reason::already_exists, ref,
                fmt::format(R"({} "{}" already exists)", ref.type.qualified_name(), ref.name));
}

tl::unexpected<Status> unknown_patch_type() {
  return refuse(Reason::unsupported_media_type,
                "the body of the request was in an unknown format - accepted media types include: "
                "application/json-patch+json, application/merge-patch+json, "
                "application/apply-patch+yaml");
}

tl::unexpected<Status> expired(Revision version) {
  return refuse(Reason::expired, fmt::format("too old resource version: {}: it is compacted, or "
                                             "the store has gone back in time",
                                             version));
}

tl::unexpected<Status> unexpected_form(int exception_id) {
  return refuse(Reason::internal,
                fmt::format("an object has an unexpected form (JSON error {})", exception_id));
}

tl::unexpected<Status> conflict(const Ref& ref, std::string_view why) {
  return refuse(Reason::conflict, ref,
                fmt::format(R"(Operation cannot be fulfilled on {} "{}": {})",
                            ref.type.qualified_name(), ref.name, why));
}

tl::unexpected<Status> forbidden(const Ref& ref, std::string_view why) {
  const std::string which = ref.name.empty() ? "" : fmt::format(R"( "{}")", ref.name);
  return refuse(Reason::forbidden, ref,
                fmt::format("{}{} is forbidden: {}", ref.type.qualified_name(), which, why));
}

tl::unexpected<Status> invalid(std::string_view group, std::string_view kind, std::string_view name,
                               std::vector<Cause> causes) {
  Status status(Reason::invalid,
                fmt::format(R"({}{}{} "{}" is invalid: {})", kind, group.empty() ? "" : ".", group,
                            name, schema::describe(causes)));
  status.group = group;
  status.kind = kind;
  status.name = name;
  status.causes = std::move(causes);
  return fail(std::move(status));
}

}  // namespace keelson::resource
