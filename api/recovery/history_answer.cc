#include <deque>
#include <nlohmann/json.hpp>

#include "api/recovery/answers.h"
#include "api/recovery/lines.h"

namespace keelson::recovery {
namespace {

template <typename Kind>
Kind bound_or(const std::optional<Moment>& moment, Kind otherwise) {
  return moment && std::holds_alternative<Kind>(*moment) ? std::get<Kind>(*moment) : otherwise;
}

Line line_of(const Event& event, bool show_secrets) {
  const Entry& entry = event.entry;
  const bool is_put = event.type == Event::Type::put;
  const char* put_action = entry.version == 1 ? "create" : "update";
  Line line = {{"type", "change"},
               {"revision", entry.mod_revision.value},
               {"time", format_time(event.time)},
               {"action", is_put ? put_action : "delete"}};
  put_bytes(line, "key", entry.key);
  if (!is_put) return line;
  put_value(line, "value", entry.key, entry.value, show_secrets);
  line["version"] = entry.version;
  if (entry.lease) line["lease"] = fmt::format("{:016x}", entry.lease.value);
  return line;
}

}  // namespace

Result<> answer_history(const HistoryRequest& request, HistoryReader read, const LineSink& sink) {
  const HistoryQuery query{request.keys, bound_or(request.from, Revision()),
                           bound_or(request.to, Revision())};
  const Time earliest = bound_or(request.from, Time::min());
  const Time latest = bound_or(request.to, Time::max());
  std::deque<Event> newest;
  size_t omitted = 0;
  KEELSON_TRY(read(query, [&](Event&& event) -> Result<> {
    if (event.time < earliest || event.time > latest) return {};
    if (request.limit == 0) return sink(line_of(event, request.show_secrets));
    if (newest.size() == request.limit) {
      newest.pop_front();
      ++omitted;
    }
    newest.push_back(std::move(event));
    return {};
  }));
  for (const Event& event : newest) KEELSON_TRY(sink(line_of(event, request.show_secrets)));
  return sink({{"type", "summary"}, {"omitted", omitted}});
}

}  // namespace keelson::recovery
