// api/cel/times.cc: the functions of timestamps and durations.
#include <absl/time/civil_time.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <filesystem>
#include <optional>
#include <string>

#include "api/cel/functions.h"
#include "api/cel/piece.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

// The time on the clocks of a zone: "Europe/Oslo" or "+01:00".
std::optional<absl::CivilSecond> local_time(absl::Time time, std::string_view zone_name) {
  static const RE2 offset(R"(([-+]?)(\d\d?):(\d\d))");
  static const RE2 place(R"([A-Z][-+\w]*(?:/[A-Z][-+\w]*)*)");
  std::string sign;
  int hours = 0;
  int minutes = 0;
  if (zone_name == "UTC" || RE2::FullMatch(piece(zone_name), offset, &sign, &hours, &minutes)) {
    const absl::Duration shift = absl::Hours(hours) + absl::Minutes(minutes);
    return absl::ToCivilSecond(time + (sign == "-" ? -shift : shift), absl::UTCTimeZone());
  }
  // Abseil takes any path as a name, and remembers every name that it was asked for.
  const std::string name(zone_name);
  std::error_code ignored;
  absl::TimeZone zone;
  if (!RE2::FullMatch(name, place) ||
      !std::filesystem::is_regular_file("/usr/share/zoneinfo/" + name, ignored) ||
      !absl::LoadTimeZone(name, &zone)) {
    return std::nullopt;
  }
  return absl::ToCivilSecond(time, zone);
}

enum class Part {
  year,
  month,
  day_of_year,
  day_of_month,
  date,
  weekday,
  hour,
  minute,
  second,
  millisecond
};

template <Part Wanted>
Value part_of_time(Run& run, Args args) {
  constexpr std::size_t zone_cost = 20;
  const std::string_view zone = args.size() == 2 && run.charge(zone_cost) ? args[1].text() : "UTC";
  const auto local = local_time(args[0].time(), zone);
  if (!local) return run.fail(fmt::format("unknown time zone {}", zone));
  switch (Wanted) {
    case Part::year:
      return integer(local->year());
    case Part::month:
      return integer(local->month() - 1);
    case Part::day_of_year:
      return integer(absl::GetYearDay(*local) - 1);
    case Part::day_of_month:
      return integer(local->day() - 1);
    case Part::date:
      return integer(local->day());
    case Part::weekday:  // from Sunday
      return integer((static_cast<int>(absl::GetWeekday(*local)) + 1) % 7);
    case Part::hour:
      return integer(local->hour());
    case Part::minute:
      return integer(local->minute());
    case Part::second:
      return integer(local->second());
    case Part::millisecond:
      break;
  }
  return integer(absl::ToInt64Milliseconds(absl::UTCTimeZone().At(args[0].time()).subsecond));
}

template <std::int64_t Nanoseconds>
Value whole_units(Run& /*run*/, Args args) {
  return integer(args[0].integer() / Nanoseconds);
}

Value time_between(Run& /*run*/, Args args) {
  const absl::Duration span = args[0].time() - args[1].time();
  const std::int64_t nanoseconds = absl::ToInt64Nanoseconds(span);
  return absl::Nanoseconds(nanoseconds) == span ? duration(nanoseconds) : error("integer overflow");
}

Value parsed_duration(Run& /*run*/, Args args) {
  const auto nanoseconds = parse_duration(args[0].text());
  return nanoseconds ? duration(*nanoseconds)
                     : error("type conversion error from 'string' to 'google.protobuf.Duration'");
}

Value parsed_timestamp(Run& /*run*/, Args args) {
  const auto time = parse_timestamp(args[0].text());
  return time ? timestamp(*time)
              : error("type conversion error from 'string' to 'google.protobuf.Timestamp'");
}

}  // namespace

Definitions time_functions() {
  Definitions definitions{
      {"duration(string) duration", parsed_duration},
      {"timestamp(string) timestamp", parsed_timestamp},
      {"timestamp(int) timestamp",
       [](Run&, Args a) { return timestamp(absl::FromUnixSeconds(a[0].integer())); }},
      {"_+_(timestamp, duration) timestamp",
       [](Run&, Args a) { return timestamp(a[0].time() + absl::Nanoseconds(a[1].integer())); }},
      {"_+_(duration, timestamp) timestamp",
       [](Run&, Args a) { return timestamp(a[1].time() + absl::Nanoseconds(a[0].integer())); }},
      {"_-_(timestamp, duration) timestamp",
       [](Run&, Args a) { return timestamp(a[0].time() - absl::Nanoseconds(a[1].integer())); }},
      {"_-_(timestamp, timestamp) duration", time_between},
      {"duration.getHours() int", whole_units<3'600'000'000'000>},
      {"duration.getMinutes() int", whole_units<60'000'000'000>},
      {"duration.getSeconds() int", whole_units<1'000'000'000>},
      {"duration.getMilliseconds() int", whole_units<1'000'000>},
  };
  const Definitions parts{{"getFullYear", part_of_time<Part::year>},
                          {"getMonth", part_of_time<Part::month>},
                          {"getDayOfYear", part_of_time<Part::day_of_year>},
                          {"getDayOfMonth", part_of_time<Part::day_of_month>},
                          {"getDate", part_of_time<Part::date>},
                          {"getDayOfWeek", part_of_time<Part::weekday>},
                          {"getHours", part_of_time<Part::hour>},
                          {"getMinutes", part_of_time<Part::minute>},
                          {"getSeconds", part_of_time<Part::second>},
                          {"getMilliseconds", part_of_time<Part::millisecond>}};
  for (const auto& [name, implementation] : parts) {
    definitions.push_back({fmt::format("timestamp.{}() int", name), implementation});
    definitions.push_back({fmt::format("timestamp.{}(string) int", name), implementation});
  }
  return definitions;
}

}  // namespace keelson::cel
