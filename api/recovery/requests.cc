#include "api/recovery/requests.h"

#include <absl/strings/numbers.h>

namespace keelson::recovery {
namespace {

std::string parameter(std::string_view name, std::string_view value) {
  return fmt::format("&{}={}", name, net::percent_encode(value));
}

std::string parameter(std::string_view name, const std::optional<Moment>& moment) {
  if (!moment) return "";
  if (const auto* revision = std::get_if<Revision>(&*moment)) {
    return fmt::format("&{}_revision={}", name, *revision);
  }
  return fmt::format("&{}_micros={}", name, std::get<Time>(*moment).time_since_epoch().count());
}

// Sets what the history and rewind requests have in common. A name that is not known is an error:
// a misspelt `dry_run` must not rewind.
template <typename Request>
Result<> parse_shared(const std::string& name, const std::string& value, Request& request,
                      std::optional<Moment>* from, std::optional<Moment>& to) {
  if (name == "show_secrets" && absl::SimpleAtob(value, &request.show_secrets)) return {};
  if (name == "limit" && absl::SimpleAtoi(value, &request.limit)) return {};
  if (int64_t number = 0; absl::SimpleAtoi(value, &number)) {
    const Time time{std::chrono::microseconds(number)};
    std::optional<Moment>* end = name.starts_with("to_") ? &to : from;
    const bool is_revision = (name == "to_revision" || name == "from_revision") && number > 0;
    if (end != nullptr && (is_revision || name == "to_micros" || name == "from_micros")) {
      *end = is_revision ? Moment(Revision{number}) : Moment(time);
      return {};
    }
  }
  return fail(Code::invalid_argument, "cannot understand the parameter {}={}",
              net::percent_encode(name), net::percent_encode(value));
}

}  // namespace

std::string query_of(const HistoryRequest& request) {
  return fmt::format("?limit={}&show_secrets={}", request.limit, request.show_secrets) +
         parameter("key", request.keys.key) + parameter("end", request.keys.end) +
         parameter("from", request.from) + parameter("to", request.to);
}

std::string query_of(const RewindRequest& request) {
  std::string query = fmt::format("?limit={}&show_secrets={}&dry_run={}", request.limit,
                                  request.show_secrets, request.dry_run) +
                      parameter("prefix", request.prefix) + parameter("to", request.to);
  for (const std::string& prefix : request.keep) query += parameter("keep", prefix);
  return query;
}

Result<HistoryRequest> parse_history(const net::Request& request) {
  HistoryRequest history;
  if (const auto key = request.query("key"))
    history.keys = {*key, request.query("end").value_or("")};
  for (const auto& [name, value] : request.query_parameters()) {
    if (name == "key" || name == "end") continue;
    KEELSON_TRY(parse_shared(name, value, history, &history.from, history.to));
  }
  return history;
}

Result<RewindRequest> parse_rewind(const net::Request& request) {
  RewindRequest rewind;
  std::optional<Moment> to;
  for (const auto& [name, value] : request.query_parameters()) {
    if (name == "prefix") {
      rewind.prefix = value;
    } else if (name == "keep") {
      rewind.keep.push_back(value);
    } else if (name != "dry_run" || !absl::SimpleAtob(value, &rewind.dry_run)) {
      KEELSON_TRY(parse_shared(name, value, rewind, nullptr, to));
    }
  }
  if (!to) return fail(Code::invalid_argument, "a rewind needs to_revision or to_micros");
  rewind.to = *to;
  return rewind;
}

}  // namespace keelson::recovery
