#include "api/schema/json_path.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "api/cel/piece.h"
#include "api/schema/node.h"

namespace keelson::schema {

struct JsonPath::Step {
  enum class Kind : std::uint8_t { field, children, descendants, slice, filter };
  Kind kind = Kind::field;
  std::string name = {};  // of the field, or the filter's comparison; none tests for presence
  std::int64_t from = 0;
  std::int64_t to = std::numeric_limits<std::int64_t>::max();
  std::vector<Step> subject = {};  // what a filter looks at in each item
  Json literal = nullptr;
};

namespace {

using PathStep = JsonPath::Step;
using PathSteps = std::vector<PathStep>;

std::string unescaped(std::string text) {
  static const RE2 escape(R"(\\(.))");
  RE2::GlobalReplace(&text, escape, R"(\1)");
  return text;
}

std::optional<PathStep> read_slice(re2::StringPiece& rest) {
  static const RE2 index(R"(\[(-?\d{1,9})\])");
  static const RE2 range(R"(\[(-?\d{1,9})?:(-?\d{1,9})?\])");
  PathStep step{.kind = PathStep::Kind::slice};
  if (RE2::Consume(&rest, index, &step.from)) {
    if (step.from != -1) step.to = step.from + 1;
    return step;
  }
  std::string from;
  std::string to;
  if (!RE2::Consume(&rest, range, &from, &to)) return std::nullopt;
  if (!from.empty()) step.from = std::stoll(from);
  if (!to.empty()) step.to = std::stoll(to);
  return step;
}

std::optional<PathStep> read_plain_step(re2::StringPiece& rest) {
  static const RE2 children(R"(\.\*|\.?\[\*\])");
  static const RE2 field(R"re(\.((?:[^\s.\[\]()=!<>,\\]|\\.)+)|\.?\[(?:'([^']*)'|"([^"]*)")\])re");
  if (RE2::Consume(&rest, children)) return PathStep{.kind = PathStep::Kind::children};
  std::string bare;
  std::string single;
  std::string doubled;
  if (RE2::Consume(&rest, field, &bare, &single, &doubled)) {
    return PathStep{.name = unescaped(bare + single + doubled)};
  }
  return read_slice(rest);
}

std::optional<PathStep> read_filter(re2::StringPiece& rest) {
  static const RE2 opening(R"(\[\?\(\s*@)");
  static const RE2 comparison(
      R"re(\s*([=!<>]=|[<>])\s*(?:["']((?:[^"'\\]|\\.)*)["']|(true|false|-?[\d.]+)))re");
  static const RE2 closing(R"(\s*\)\])");
  if (!RE2::Consume(&rest, opening)) return std::nullopt;
  PathStep step{.kind = PathStep::Kind::filter};
  while (auto part = read_plain_step(rest)) step.subject.push_back(*std::move(part));
  std::string text;
  std::string bare;
  if (RE2::Consume(&rest, comparison, &step.name, &text, &bare)) {
    step.literal = bare.empty() ? Json(unescaped(text)) : Json::parse(bare, nullptr, false);
  }
  if (step.literal.is_discarded() || !RE2::Consume(&rest, closing)) return std::nullopt;
  return step;
}

// Is given each match, and says whether to go on.
using MatchSink = std::function<bool(const Json&)>;

bool follow(std::span<const PathStep> steps, const Json& value, const MatchSink& sink);

const Json* first_match(std::span<const PathStep> steps, const Json& value) {
  const Json* found = nullptr;
  follow(steps, value, [&](const Json& match) {
    found = &match;
    return false;
  });
  return found;
}

bool passes_filter(const PathStep& filter, const Json& item) {
  const Json* subject = first_match(filter.subject, item);
  if (subject == nullptr || filter.name.empty()) return subject != nullptr;
  if (filter.name == "!=") return *subject != filter.literal;
  if (filter.name.ends_with('=') && *subject == filter.literal) return true;
  const bool ordered = (subject->is_number() && filter.literal.is_number()) ||
                       (subject->is_string() && filter.literal.is_string());
  return ordered && ((filter.name[0] == '<' && *subject < filter.literal) ||
                     (filter.name[0] == '>' && filter.literal < *subject));
}

bool follow_items(std::span<const PathStep> steps, const Json& list, const MatchSink& sink) {
  const PathStep& step = steps.front();
  const auto size = static_cast<std::int64_t>(list.size());
  const auto position = [&](std::int64_t index) {
    return static_cast<std::size_t>(
        std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size));
  };
  for (std::size_t i = position(step.from); i < position(step.to); ++i) {
    if (step.kind == PathStep::Kind::filter && !passes_filter(step, list[i])) continue;
    if (!follow(steps.subspan(1), list[i], sink)) return false;
  }
  return true;
}

bool follow(std::span<const PathStep> steps, const Json& value, const MatchSink& sink) {
  if (steps.empty()) return sink(value);
  const auto each_child = [&](std::span<const PathStep> next) {
    return !value.is_structured() ||
           std::ranges::all_of(value, [&](const Json& child) { return follow(next, child, sink); });
  };
  switch (steps.front().kind) {
    case PathStep::Kind::field: {
      const Json* child = find_field(&value, steps.front().name);
      return child == nullptr || follow(steps.subspan(1), *child, sink);
    }
    case PathStep::Kind::children:
      return each_child(steps.subspan(1));
    case PathStep::Kind::descendants:
      return follow(steps.subspan(1), value, sink) && each_child(steps);
    default:
      return !value.is_array() || follow_items(steps, value, sink);
  }
}

}  // namespace

tl::expected<JsonPath, std::string> JsonPath::parse(std::string_view text) {
  constexpr std::size_t max_bytes = 1024;
  if (text.size() > max_bytes) {
    return tl::unexpected(fmt::format("a JSONPath may have at most {} bytes", max_bytes));
  }
  re2::StringPiece rest = cel::piece(text);
  if (rest.starts_with("$") || rest == ".") rest.remove_prefix(1);
  PathSteps steps;
  bool descends = false;
  while (!rest.empty()) {
    // A second `..` would make the search quadratic.
    if (rest.starts_with("..") && !std::exchange(descends, true)) {
      steps.push_back({.kind = Step::Kind::descendants});
      rest.remove_prefix(1);
    }
    const std::string_view place(rest.data(), rest.size());
    auto step = rest.starts_with("[?") ? read_filter(rest) : read_plain_step(rest);
    if (!step) return tl::unexpected(fmt::format("cannot read the JSONPath from \"{}\"", place));
    steps.push_back(*std::move(step));
  }
  return JsonPath(std::make_shared<const PathSteps>(std::move(steps)));
}

const Json* JsonPath::first(const Json& document) const { return first_match(*steps_, document); }

std::vector<const Json*> JsonPath::all(const Json& document) const {
  std::vector<const Json*> matches;
  follow(*steps_, document, [&](const Json& match) {
    matches.push_back(&match);
    return true;
  });
  return matches;
}

}  // namespace keelson::schema
