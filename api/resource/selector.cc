#include "api/resource/selector.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <charconv>

#include "api/cel/names.h"

namespace keelson::resource {
namespace {

using Requirement = LabelSelector::Requirement;

std::optional<std::int64_t> label_number(std::string_view text) {
  std::int64_t number = 0;
  const auto [stop, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (problem != std::errc{} || stop != text.end()) return std::nullopt;
  return number;
}

class LabelParser {
 public:
  explicit LabelParser(std::string_view text) : rest_(text) { skip_spaces(); }

  Reply<std::vector<Requirement>> requirements() {
    std::vector<Requirement> all;
    while (!rest_.empty()) {
      if (!all.empty() && !take(",")) return expected("',' or the end");
      KEELSON_LET(next, requirement());
      std::ranges::sort(next.values);
      all.push_back(std::move(next));
    }
    return all;
  }

 private:
  using Test = Requirement::Test;

  Reply<Requirement> requirement() {
    const bool negated = take("!");
    KEELSON_LET(key, word(names::qualified_name, "key"));
    if (negated) return Requirement{key, Test::absent};
    if (rest_.empty() || rest_.starts_with(',')) return Requirement{key, Test::exists};
    if (take("!=")) return single_value(key, Test::not_in);
    if (take("==") || take("=")) return single_value(key, Test::in);
    if (take(">")) return comparison(key, Test::greater);
    if (take("<")) return comparison(key, Test::less);
    if (take("in")) return value_set(key, Test::in);
    if (take("notin")) return value_set(key, Test::not_in);
    return expected("in, notin, =, ==, !=, > or <");
  }

  Reply<Requirement> single_value(const std::string& key, Test test) {
    KEELSON_LET(value, word(names::label_value, "value"));
    return Requirement{key, test, {value}};
  }

  Reply<Requirement> comparison(const std::string& key, Test test) {
    KEELSON_LET(value, word(names::label_value, "value"));
    const auto bound = label_number(value);
    if (!bound) return problem(fmt::format(R"(after '>' or '<', "{}" must be an integer)", value));
    return Requirement{key, test, {}, *bound};
  }

  Reply<Requirement> value_set(const std::string& key, Test test) {
    if (!take("(")) return expected("'('");
    Requirement set{key, test};
    do {
      KEELSON_LET(value, word(names::label_value, "value"));
      set.values.push_back(std::move(value));
    } while (take(","));
    if (!take(")")) return expected("',' or ')'");
    return set;
  }

  Reply<std::string> word(names::Rule rule, std::string_view what) {
    std::string text(rest_.substr(0, rest_.find_first_of("=!(),<> \t\r\n")));
    take(text);
    const names::Faults faults = rule(text);
    if (faults.empty()) return text;
    return problem(fmt::format(R"(invalid label {} "{}": {})", what, text, faults.front()));
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    skip_spaces();
    return true;
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
  }

  [[nodiscard]] tl::unexpected<Status> expected(std::string_view what) const {
    constexpr std::size_t shown = 20;
    return problem(fmt::format("found '{}', expected: {}", rest_.substr(0, shown), what));
  }

  static tl::unexpected<Status> problem(std::string_view why) {
    return refuse(Reason::bad_request,
                  fmt::format("labelSelector: unable to parse requirement: {}", why));
  }

  std::string_view rest_;
};

bool holds(const Requirement& requirement, std::optional<std::string_view> value) {
  using Test = Requirement::Test;
  const auto listed = [&] {
    return value &&
           std::binary_search(requirement.values.begin(), requirement.values.end(), *value);
  };
  const auto number = [&] { return value ? label_number(*value) : std::nullopt; };
  switch (requirement.test) {
    case Test::in:
      return listed();
    case Test::not_in:
      return !listed();
    case Test::exists:
      return value.has_value();
    case Test::absent:
      return !value;
    case Test::greater:
      return number().value_or(requirement.bound) > requirement.bound;
    case Test::less:
      return number().value_or(requirement.bound) < requirement.bound;
  }
  return false;
}

// Takes one term from the front of `text`.
Reply<FieldRequirement> take_field_term(std::string_view& text) {
  const std::size_t sign = text.find_first_of("=,");
  if (sign == std::string_view::npos || text[sign] == ',') {
    return refuse(Reason::bad_request, fmt::format("fieldSelector: can't understand '{}': a term "
                                                   "needs =, == or !=",
                                                   text.substr(0, sign)));
  }
  FieldRequirement term{.equal = sign == 0 || text[sign - 1] != '!'};
  term.field = text.substr(0, term.equal ? sign : sign - 1);
  text.remove_prefix(sign + 1);
  if (term.equal && text.starts_with('=')) text.remove_prefix(1);

  for (; !text.empty() && text.front() != ','; text.remove_prefix(1)) {
    const bool escaped = text.front() == '\\';
    if (escaped) text.remove_prefix(1);
    if (escaped ? text.find_first_of("\\,=") != 0 : text.front() == '=') {
      return refuse(Reason::bad_request,
                    fmt::format(R"(fieldSelector: in the value of {}, write \\, \, and \= for )"
                                "those three characters",
                                term.field));
    }
    term.value += text.front();
  }
  return term;
}

}  // namespace

Reply<LabelSelector> LabelSelector::parse(std::string_view text) {
  KEELSON_LET(requirements, LabelParser(text).requirements());
  LabelSelector selector;
  selector.requirements_ = std::move(requirements);
  return selector;
}

bool LabelSelector::matches(Lookup label) const {
  return std::ranges::all_of(requirements_, [&](const Requirement& requirement) {
    return holds(requirement, label(requirement.key));
  });
}

Reply<std::vector<FieldRequirement>> parse_field_selector(std::string_view text) {
  std::vector<FieldRequirement> terms;
  while (!text.empty()) {
    if (text.front() == ',') {
      text.remove_prefix(1);
      continue;
    }
    KEELSON_LET(term, take_field_term(text));
    terms.push_back(std::move(term));
  }
  return terms;
}

bool meets(const Json& value, const FieldRequirement& term) {
  const bool is_text = value.is_string() || value.is_null();
  return (is_text ? text_of(value) == term.value : value.dump() == term.value) == term.equal;
}

Reply<Matcher> Matcher::parse(const Selection& selection) {
  KEELSON_LET(labels, LabelSelector::parse(selection.labels));
  KEELSON_LET(fields, parse_field_selector(selection.fields));
  Matcher matcher;
  matcher.ns_ = selection.ns;
  matcher.labels_ = std::move(labels);
  matcher.fields_ = std::move(fields);
  return matcher;
}

bool Matcher::matches(const Json& object) const {
  const std::string_view ns = namespace_of(object);
  if (!ns_.empty() && !ns.empty() && ns != ns_) return false;
  const auto label = [&](std::string_view key) -> std::optional<std::string_view> {
    const Json& value = member(object, "metadata", "labels", key);
    if (value.is_null()) return std::nullopt;
    return text_of(value);
  };
  return labels_.matches(label) && std::ranges::all_of(fields_, [&](const FieldRequirement& term) {
           const std::vector<std::string> path = absl::StrSplit(term.field, '.');
           return meets(member_at(object, path), term);
         });
}

}  // namespace keelson::resource
