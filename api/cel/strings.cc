// api/cel/strings.cc: the functions of strings and regular expressions. Positions count characters.
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/piece.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

constexpr auto absent = std::string_view::npos;

// Unlike string_view::find(), memmem() takes linear time whatever the input.
std::size_t search(std::string_view text, std::string_view part, std::size_t from = 0) {
  if (part.empty()) return from;
  const void* found = memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found == nullptr ? absent
                          : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

Value length_of(std::string_view text) {
  return integer(static_cast<std::int64_t>(count_characters(text)));
}

// The offset of a position, which may be the end.
std::optional<std::size_t> offset_of(std::string_view text, const Value& position) {
  if (position.integer() < 0 || std::cmp_greater(position.integer(), count_characters(text))) {
    return std::nullopt;
  }
  return character_offset(text, static_cast<std::size_t>(position.integer()));
}

Value out_of_range(Run& run, const Value& position) {
  return run.fail(fmt::format("index out of range: {}", position.integer()));
}

// An optional last argument that limits how often something is done. Negative means no limit.
std::size_t limit_at(Args args, std::size_t index) {
  if (args.size() <= index || args[index].integer() < 0)
    return std::numeric_limits<std::size_t>::max();
  return static_cast<std::size_t>(args[index].integer());
}

Value char_at(Run& run, Args args) {
  const auto offset = offset_of(args[0].text(), args[1]);
  if (!offset) return out_of_range(run, args[1]);
  const std::string_view rest = args[0].text().substr(*offset);
  return borrowed(rest.substr(0, character_offset(rest, 1)));
}

template <bool Last>
Value position_in_text(Run& run, Args args) {
  const std::string_view text = args[0].text();
  const std::string_view part = args[1].text();
  const auto from = args.size() == 3 ? offset_of(text, args[2]) : (Last ? text.size() : 0);
  if (!from) return out_of_range(run, args[2]);
  if (Last && !run.charge_text(text.size() * (part.size() / 10))) return too_costly();
  const std::size_t found = Last ? text.rfind(part, *from) : search(text, part, *from);
  return found == absent ? integer(-1) : length_of(text.substr(0, found));
}

Value substring(Run& run, Args args) {
  const std::string_view text = args[0].text();
  if (args.size() == 3 && args[1].integer() > args[2].integer()) {
    return run.fail(fmt::format("invalid substring range. start: {}, end: {}", args[1].integer(),
                                args[2].integer()));
  }
  const auto from = offset_of(text, args[1]);
  const auto to = args.size() == 3 ? offset_of(text, args[2]) : text.size();
  if (!from || !to) return out_of_range(run, args[from ? 2 : 1]);
  return borrowed(text.substr(*from, *to - *from));
}

Value replace(Run& run, Args args) {
  std::string_view rest = args[0].text();
  const std::string_view part = args[1].text();
  std::string text;
  for (std::size_t left = limit_at(args, 3); left > 0; --left) {
    const std::size_t found = search(rest, part);
    if (found == absent) break;
    if (!run.charge_text(args[2].text().size())) return too_costly();
    text.append(rest.substr(0, found)).append(args[2].text());
    rest.remove_prefix(found + part.size());
    if (!part.empty()) continue;
    // The empty string is found before each character, and at the end.
    if (rest.empty()) break;
    const std::size_t width = character_offset(rest, 1);
    text.append(rest.substr(0, width));
    rest.remove_prefix(width);
  }
  return run.keep(text.append(rest));
}

Value split(Run& run, Args args) {
  std::string_view rest = args[0].text();
  const std::string_view separator = args[1].text();
  const std::size_t limit = limit_at(args, 2);
  std::vector<Value> parts;
  while (parts.size() + 1 < limit && std::cmp_less_equal(parts.size(), run.left())) {
    const std::size_t end = separator.empty() ? character_offset(rest, 1) : search(rest, separator);
    if (end >= rest.size()) break;
    parts.push_back(borrowed(rest.substr(0, end)));
    rest.remove_prefix(end + separator.size());
  }
  if (limit > 0 && !(separator.empty() && rest.empty())) parts.push_back(borrowed(rest));
  return run.keep(parts, Kind::list);
}

Value join(Run& run, Args args) {
  const std::string_view separator = args.size() == 2 ? args[1].text() : "";
  std::string text;
  const bool all_strings = each_entry(run, args[0], [&](const Value& index, const Value& item) {
    if (item.kind != Kind::string || !run.charge_text(item.text().size() + separator.size())) {
      return false;
    }
    text.append(index.integer() > 0 ? separator : "").append(item.text());
    return true;
  });
  return all_strings ? run.keep(text) : no_overload();
}

Value trim(Run& /*run*/, Args args) {
  static const RE2 padded(R"((?s)[\pZ\t-\r\x85]*(.*?)[\pZ\t-\r\x85]*)");
  re2::StringPiece core;
  return RE2::FullMatch(piece(args[0].text()), padded, &core) ? borrowed({core.data(), core.size()})
                                                              : args[0];
}

// Calls `use` with the pattern that is the second argument. A literal one is already compiled.
template <Value (*Use)(Run&, Args, const RE2&)>
Value with_pattern(Run& run, Args args) {
  std::optional<RE2> fresh;
  const auto* compiled = std::get_if<const RE2*>(&args[1].data);
  const RE2& pattern =
      compiled != nullptr ? **compiled : fresh.emplace(piece(args[1].text()), RE2::Quiet);
  constexpr std::size_t failed_compilation_cost = 100'000;
  if (!pattern.ok()) {
    run.charge(failed_compilation_cost);
    return run.fail("error parsing regexp: " + pattern.error());
  }
  if (fresh) run.charge(100 + (10 * static_cast<std::size_t>(pattern.ProgramSize())));
  if (!run.charge((1 + (args[0].text().size() / 10)) * (pattern.pattern().size() / 4))) {
    return too_costly();
  }
  return Use(run, args, pattern);
}

Value matches(Run& /*run*/, Args args, const RE2& pattern) {
  return boolean(RE2::PartialMatch(piece(args[0].text()), pattern));
}

Value find_first(Run& /*run*/, Args args, const RE2& pattern) {
  const std::string_view text = args[0].text();
  re2::StringPiece match;
  const bool found = pattern.Match(piece(text), 0, text.size(), RE2::UNANCHORED, &match, 1);
  return borrowed(found ? std::string_view(match.data(), match.size()) : "");
}

Value find_all(Run& run, Args args, const RE2& pattern) {
  const std::string_view text = args[0].text();
  std::vector<Value> found;
  std::size_t last_end = absent;
  re2::StringPiece match;
  // One search may read to the end of the text, however short its match.
  for (std::size_t from = 0;
       found.size() < limit_at(args, 2) && from <= text.size() &&
       run.charge(1 + ((text.size() - from) / 1000)) &&
       pattern.Match(piece(text), from, text.size(), RE2::UNANCHORED, &match, 1);) {
    const auto end = static_cast<std::size_t>(match.data() - text.data()) + match.size();
    if (end != last_end) found.push_back(borrowed({match.data(), match.size()}));
    last_end = end;
    from =
        match.empty() ? end + std::max<std::size_t>(character_offset(text.substr(end), 1), 1) : end;
  }
  return run.keep(found, Kind::list);
}

}  // namespace

Definitions string_functions() {
  constexpr Implementation characters = [](Run&, Args a) { return length_of(a[0].text()); };
  constexpr Implementation bytes = [](Run&, Args a) {
    return integer(static_cast<std::int64_t>(a[0].text().size()));
  };
  return {
      {"size(string) int", characters},
      {"string.size() int", characters},
      {"size(bytes) int", bytes},
      {"bytes.size() int", bytes},
      {"string.contains(string) bool",
       [](Run&, Args a) { return boolean(search(a[0].text(), a[1].text()) != absent); }},
      {"string.startsWith(string) bool",
       [](Run&, Args a) { return boolean(a[0].text().starts_with(a[1].text())); }},
      {"string.endsWith(string) bool",
       [](Run&, Args a) { return boolean(a[0].text().ends_with(a[1].text())); }},
      {"string.charAt(int) string", char_at},
      {"string.indexOf(string) int", position_in_text<false>},
      {"string.indexOf(string, int) int", position_in_text<false>},
      {"string.lastIndexOf(string) int", position_in_text<true>},
      {"string.lastIndexOf(string, int) int", position_in_text<true>},
      {"string.lowerAscii() string",
       [](Run& run, Args a) { return run.keep(absl::AsciiStrToLower(std::string(a[0].text()))); }},
      {"string.upperAscii() string",
       [](Run& run, Args a) { return run.keep(absl::AsciiStrToUpper(std::string(a[0].text()))); }},
      {"string.replace(string, string) string", replace},
      {"string.replace(string, string, int) string", replace},
      {"string.split(string) list<string>", split},
      {"string.split(string, int) list<string>", split},
      {"string.substring(int) string", substring},
      {"string.substring(int, int) string", substring},
      {"string.trim() string", trim},
      {"list<string>.join() string", join},
      {"list<string>.join(string) string", join},
      {"strings:quote(string) string",
       [](Run& run, Args a) { return run.keep(quote(a[0].text())); }},
      {"matches(string, string) bool", with_pattern<matches>},
      {"string.matches(string) bool", with_pattern<matches>},
      {"string.find(string) string", with_pattern<find_first>},
      {"string.findAll(string) list<string>", with_pattern<find_all>},
      {"string.findAll(string, int) list<string>", with_pattern<find_all>},
  };
}

}  // namespace keelson::cel
