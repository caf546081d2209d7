#include "api/resource/columns.h"

#include <absl/strings/ascii.h>
#include <absl/time/time.h>

#include <algorithm>
#include <array>

namespace keelson::resource {
namespace {

struct AgeUnit {
  std::int64_t seconds;
  char letter;
};
constexpr AgeUnit age_second{1, 's'};
constexpr AgeUnit age_minute{60, 'm'};
constexpr AgeUnit age_hour{3600, 'h'};
constexpr AgeUnit age_day{86'400, 'd'};
constexpr AgeUnit age_year{365 * age_day.seconds, 'y'};

// Ages below `limit` are written in `large` units, and what remains in `small` ones.
struct AgeStyle {
  std::int64_t limit;
  AgeUnit large;
  AgeUnit small;
};
constexpr auto age_styles = std::to_array<AgeStyle>({
    {2 * age_minute.seconds, age_second, age_second},
    {10 * age_minute.seconds, age_minute, age_second},
    {3 * age_hour.seconds, age_minute, age_minute},
    {8 * age_hour.seconds, age_hour, age_minute},
    {2 * age_day.seconds, age_hour, age_hour},
    {8 * age_day.seconds, age_day, age_hour},
    {2 * age_year.seconds, age_day, age_day},
    {8 * age_year.seconds, age_year, age_day},
    {INT64_MAX, age_year, age_year},
});

Json cell_of_type(std::string_view type, const Json& value, WallTime now) {
  if (value.is_null()) return {};
  if (type == "string") return value.is_string() ? value : Json(value.dump());
  if (type == "date" && value.is_string()) return age_of(value, now);
  const bool fits = (type == "integer" && value.is_number_integer()) ||
                    (type == "number" && value.is_number()) ||
                    (type == "boolean" && value.is_boolean());
  return fits ? value : Json();
}

Json last_seen(const Json& event, WallTime now) {
  for (const Json* time :
       {&member(event, "series", "lastObservedTime"), &member(event, "lastTimestamp"),
        &member(event, "firstTimestamp"), &member(event, "eventTime")}) {
    if (!time->is_null()) return age_of(*time, now);
  }
  return "<unknown>";
}

Json event_subject(const Json& event, WallTime) {
  const Json& subject = member(event, "involvedObject");
  return fmt::format("{}/{}", absl::AsciiStrToLower(std::string(text_of(member(subject, "kind")))),
                     text_of(member(subject, "name")));
}

template <typename... Names>
Column text_column(const char* title, int priority, Names... path) {
  return {title, "string",
          [=](const Json& object, WallTime) { return Json(text_of(member(object, path...))); },
          priority};
}

Column data_column() {
  return {"Data", "integer", [](const Json& object, WallTime) {
            return Json(member(object, "data").size() + member(object, "binaryData").size());
          }};
}

}  // namespace

std::string age_of(const Json& timestamp, WallTime now) {
  if (!timestamp.is_string()) return "<unknown>";
  absl::Time then;
  if (!absl::ParseTime(absl::RFC3339_full, timestamp.get<std::string>(), &then, nullptr)) {
    return "<invalid>";
  }
  const std::int64_t elapsed = absl::ToInt64Seconds(absl::FromChrono(now) - then);
  if (elapsed < -1 || elapsed == INT64_MAX) return "<invalid>";
  const std::int64_t seconds = std::max<std::int64_t>(elapsed, 0);
  const AgeStyle& style =
      *std::ranges::find_if(age_styles, [&](const AgeStyle& s) { return seconds < s.limit; });
  std::string text = fmt::format("{}{}", seconds / style.large.seconds, style.large.letter);
  const std::int64_t rest = seconds % style.large.seconds / style.small.seconds;
  return rest == 0 ? text : fmt::format("{}{}{}", text, rest, style.small.letter);
}

Column name_column() {
  return {.name = "Name",
          .type = "string",
          .cell = [](const Json& object, WallTime) { return Json(name_of(object)); },
          .format = "name",
          .description = "The object's name, unique in its namespace."};
}

Column age_column() {
  return {.name = "Age",
          .type = "date",
          .cell =
              [](const Json& object, WallTime now) {
                return Json(age_of(member(object, "metadata", "creationTimestamp"), now));
              },
          .description = "The time since the object was created."};
}

Column declared_column(const Json& declaration, schema::JsonPath path) {
  const std::string type(text_of(member(declaration, "type")));
  return {.name = std::string(text_of(member(declaration, "name"))),
          .type = type,
          .cell =
              [type, path = std::move(path)](const Json& object, WallTime now) {
                const Json* const value = path.first(object);
                return value ? cell_of_type(type, *value, now) : Json();
              },
          .priority = declaration.value("priority", 0),
          .format = std::string(text_of(member(declaration, "format"))),
          .description = std::string(text_of(member(declaration, "description")))};
}

std::vector<Column> config_map_columns() { return {name_column(), data_column(), age_column()}; }

std::vector<Column> secret_columns() {
  return {name_column(), text_column("Type", 0, "type"), data_column(), age_column()};
}

std::vector<Column> event_columns() {
  Column name = name_column();
  name.priority = 1;
  return {{"Last Seen", "string", last_seen},
          text_column("Type", 0, "type"),
          text_column("Reason", 0, "reason"),
          {"Object", "string", event_subject},
          text_column("Source", 1, "source", "component"),
          text_column("Message", 0, "message"),
          {"Count", "integer",
           [](const Json& event, WallTime) { return Json(event.value("count", 1)); }, 1},
          name};
}

}  // namespace keelson::resource
