#include "api/recovery/moment.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/time/time.h>

#include <algorithm>

namespace keelson::recovery {
namespace {

std::optional<Time> parse_date(const std::string& text) {
  for (const char* date : {"%Y-%m-%d%ET", "%Y-%m-%d "}) {
    for (const char* rest : {"%H:%M:%E*S%Ez", "%H:%M:%E*S", "%H:%M%Ez", "%H:%M"}) {
      absl::Time time;
      if (absl::ParseTime(std::string(date) + rest, text, absl::LocalTimeZone(), &time, nullptr) &&
          time != absl::InfinitePast() && time != absl::InfiniteFuture()) {
        return Time(std::chrono::microseconds(absl::ToUnixMicros(time)));
      }
    }
  }
  return std::nullopt;
}

std::optional<Time> parse_age(std::string text, Time now) {
  constexpr std::string_view ago = "ago";
  if (text.ends_with(ago)) text.resize(text.size() - ago.size());
  absl::StripAsciiWhitespace(&text);
  absl::Duration age;
  if (!absl::ParseDuration(text, &age) || age <= absl::ZeroDuration() ||
      age == absl::InfiniteDuration()) {
    return std::nullopt;
  }
  return now - absl::ToChronoMicroseconds(age);
}

}  // namespace

Result<Moment> parse_moment(std::string text, Time now) {
  absl::StripAsciiWhitespace(&text);
  if (Revision revision; std::ranges::all_of(text, absl::ascii_isdigit) &&
                         absl::SimpleAtoi(text, &revision.value) && revision) {
    return revision;
  }
  if (const auto time = parse_date(text)) return *time;
  if (const auto time = parse_age(text, now)) return *time;
  return fail(Code::invalid_argument,
              "\"{}\" is neither a revision nor a time; write a time as 2027-01-31T14:30:00Z, as "
              "\"2027-01-31 14:30\" in the local zone, or as \"1h30m ago\"",
              text);
}

Result<Moment> parse_past_moment(const std::string& text, Time now) {
  constexpr std::chrono::seconds clock_slack{5};
  KEELSON_LET(moment, parse_moment(text, now));
  const Time* time = std::get_if<Time>(&moment);
  if (time == nullptr || *time <= now + clock_slack) return moment;
  return fail(Code::invalid_argument,
              "{} is in the future: it is now {}. Check the date and the zone, or give a revision",
              format_time(*time), format_time(now));
}

}  // namespace keelson::recovery
