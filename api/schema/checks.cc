#include "api/schema/checks.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "api/cel/piece.h"
#include "api/cel/text.h"
#include "api/schema/walk.h"

namespace keelson::schema {
namespace {

// A long double holds every 64-bit integer and every double exactly.
long double exact_number(const Json& number) { return number.get<long double>(); }

bool same_value(const Json& a, const Json& b) {
  return a.is_number() && b.is_number() ? exact_number(a) == exact_number(b) : a == b;
}

std::string number_text(const Json& number) {
  return type_of(number) == Type::integer ? std::to_string(number.get<std::int64_t>())
                                          : cel::format_real(number.get<double>());
}

bool is_multiple(const Json& value, double factor) {
  if (value.is_number_integer() && std::trunc(factor) == factor) {
    return std::fmod(exact_number(value), static_cast<long double>(factor)) == 0;
  }
  constexpr double tolerance = 1e-9;
  const double quotient = value.get<double>() / factor;
  return std::abs(quotient - std::round(quotient)) <= tolerance * std::abs(quotient);
}

// The constraints of one node on one value.
class ValueCheck {
 public:
  ValueCheck(const Node& node, const Json& value, const Path& path, Causes& causes)
      : node_(node), value_(value), path_(path), causes_(causes) {}

  void run() {
    if (!(value_.is_null() && node_.nullable) && !has_type(value_, node_)) report_type();
    if (!node_.checks) return;
    const Checks& checks = *node_.checks;
    if (!value_.is_null()) check_alternatives(checks);
    if (value_.is_string()) check_string(checks);
    if (value_.is_number()) check_number(checks);
    if (value_.is_array()) check_size(checks.items, "items");
    check_choices(checks);
    if (value_.is_object()) check_object(checks);
  }

 private:
  void report(const Json& shown, std::string_view complaint) {
    causes_.push_back(
        invalid(path_.cause_field(), shown, fmt::format("{} in body {}", path_.text(), complaint)));
  }

  void report_unplaced(std::string_view complaint) {
    causes_.push_back(invalid(std::string(no_field), "", complaint));
  }

  void report_not_of_type(std::string_view wanted, const std::string& found) {
    constexpr std::size_t max_shown_bytes = 4096;
    causes_.push_back(wrong_type(path_.cause_field(), found,
                                 fmt::format("{} in body must be of type {}: {}", path_.text(),
                                             wanted, cel::quote(shorten(found, max_shown_bytes)))));
  }

  void report_type() {
    const bool has_format = node_.checks && !node_.checks->format.empty();
    if (has_format && !value_.is_string() && !value_.is_array() && !value_.is_null()) {
      // Kubernetes names the formats here, and those of numbers after Go's types.
      const char* number = type_of(value_) == Type::integer ? "int64" : "float64";
      report_not_of_type(node_.checks->format, value_.is_number() ? number : "");
      return;
    }
    report_not_of_type(node_.int_or_string ? "integer,string" : type_name(node_.type),
                       std::string(type_name(type_of(value_))));
  }

  void check_choices(const Checks& checks) {
    const auto matches = [&](const Json& choice) { return same_value(choice, value_); };
    if (checks.choices.empty() || std::ranges::any_of(checks.choices, matches)) return;
    std::vector<std::string> supported;
    supported.reserve(checks.choices.size());
    for (const Json& choice : checks.choices) {
      supported.push_back(choice.is_string() ? choice.get<std::string>() : to_text(choice));
    }
    causes_.push_back(unsupported(path_.cause_field(), value_, supported));
  }

  void check_string(const Checks& checks) {
    const auto& text = value_.get_ref<const std::string&>();
    const auto& [least, most] = checks.length;
    if (most && text.size() > *most && cel::count_characters(text) > *most) {
      causes_.push_back(too_long(path_.cause_field(), *most));
    } else if (least && cel::count_characters(text) < *least) {
      report(value_, fmt::format("should be at least {} chars long", *least));
    } else if (checks.pattern && !RE2::PartialMatch(cel::piece(text), *checks.pattern)) {
      report(value_, fmt::format("should match '{}'", checks.pattern->pattern()));
    }
    if (checks.format_test != nullptr && !checks.format_test(text)) {
      report_not_of_type(checks.format, text);
    }
  }

  void check_number(const Checks& checks) {
    const long double number = exact_number(value_);
    if (checks.multiple_of && !is_multiple(value_, *checks.multiple_of)) {
      report(value_, "should be a multiple of " + number_text(*checks.multiple_of));
    }
    if (checks.minimum) {
      check_bound(*checks.minimum, number - exact_number(checks.minimum->limit), "greater");
    }
    if (checks.maximum) {
      check_bound(*checks.maximum, exact_number(checks.maximum->limit) - number, "less");
    }
  }

  void check_bound(const Checks::Bound& bound, long double margin, std::string_view side) {
    if (margin > 0 || (margin == 0 && !bound.exclusive)) return;
    report(value_, fmt::format("should be {} than {}{}", side,
                               bound.exclusive ? "" : "or equal to ", number_text(bound.limit)));
  }

  void check_size(const Checks::Range& range, std::string_view noun) {
    const std::size_t size = value_.size();
    if (range.least && size < *range.least) {
      report(size, fmt::format("should have at least {} {}", *range.least, noun));
    }
    if (range.most && size > *range.most) {
      causes_.push_back(too_many(path_.cause_field(), size, *range.most));
    }
  }

  void check_object(const Checks& checks) {
    check_size(checks.properties, "properties");
    for (const std::string& name : checks.required) {
      if (!value_.contains(name)) causes_.push_back(required(path_.field(name).text()));
    }
    if (checks.closed && !value_.empty()) {
      const std::string& name = value_.begin().key();
      causes_.push_back(invalid(path_.cause_field(), name,
                                path_.field(name).text() + " in body is a forbidden property"));
    }
  }

  struct Trial {
    std::size_t passed = 0;
    Causes closest;  // the faults of the first alternative that speaks of the most fields
  };

  [[nodiscard]] Causes faults_under(const Node& alternative) const {
    Causes faults;
    check_values(alternative, value_, nullptr, path_, faults);
    return faults;
  }

  [[nodiscard]] Trial try_each(const std::vector<NodePtr>& alternatives) const {
    Trial trial;
    std::ptrdiff_t most_fields = -1;
    for (const NodePtr& alternative : alternatives) {
      Causes faults = faults_under(*alternative);
      const std::ptrdiff_t fields = std::ranges::count_if(
          alternative->properties, [&](const auto& field) { return value_.contains(field.first); });
      if (faults.empty()) {
        ++trial.passed;
      } else if (fields > most_fields) {
        most_fields = fields;
        trial.closest = std::move(faults);
      }
    }
    if (trial.passed > 0) trial.closest.clear();
    return trial;
  }

  void report_alternatives(std::string_view complaint, Causes faults = {}) {
    report_unplaced(fmt::format("{} must {}", cel::quote(path_.text()), complaint));
    std::ranges::move(faults, std::back_inserter(causes_));
  }

  void check_alternatives(const Checks& checks) {
    if (!checks.any_of.empty() && !(checks.any_of_restates_type && has_type(value_, node_))) {
      if (Trial trial = try_each(checks.any_of); trial.passed == 0) {
        report_alternatives("validate at least one schema (anyOf)", std::move(trial.closest));
      }
    }
    if (Trial trial = try_each(checks.one_of); !checks.one_of.empty() && trial.passed != 1) {
      const std::string found =
          trial.passed == 0 ? "none valid" : fmt::format("{} valid alternatives", trial.passed);
      report_alternatives("validate one and only one schema (oneOf). Found " + found,
                          std::move(trial.closest));
    }
    std::size_t failed = 0;
    for (const NodePtr& part : checks.all_of) {
      Causes faults = faults_under(*part);
      failed += faults.empty() ? 0U : 1U;
      std::ranges::move(faults, std::back_inserter(causes_));
    }
    if (failed > 0) {
      report_alternatives(fmt::format("validate all the schemas (allOf){}",
                                      failed == checks.all_of.size() ? ". None validated" : ""));
    }
    if (checks.negated && faults_under(*checks.negated).empty()) {
      report_alternatives("not validate the schema (not)");
    }
  }

  const Node& node_;
  const Json& value_;
  const Path& path_;
  Causes& causes_;
};

void report_repeated_items(const Node& list, const Json& items, const Path& path, Causes& causes) {
  absl::flat_hash_map<std::string, int> seen;
  for (std::size_t i = 0; i < items.size() && causes.size() < max_causes; ++i) {
    const auto entry = seen.try_emplace(item_identity(list, items[i]), 0).first;
    if (++entry->second == 2) {
      causes.push_back(duplicate(path.item(i).text(), Json::parse(entry->first, nullptr, false)));
    }
  }
}

}  // namespace

void check_values(const Node& node, const Json& value, const Json* old, const Path& path,
                  Causes& causes) {
  const std::size_t before = causes.size();
  if (before >= max_causes) return;
  ValueCheck(node, value, path, causes).run();
  if (value.is_object()) {
    for (const auto& [name, child] : value.get_ref<const Json::object_t&>()) {
      if (const Node* declared = node.written_field(name)) {
        check_values(*declared, child, find_field(old, name), path.field(name), causes);
      }
    }
  } else if (value.is_array() && node.items) {
    const OldItems old_items(node, old);
    for (std::size_t i = 0; i < value.size(); ++i) {
      check_values(*node.items, value[i], old_items.find(value[i]), path.item(i), causes);
    }
  }
  if (causes.size() > before && old != nullptr && *old == value) causes.resize(before);
}

void check_keyed_lists(const Node& node, const Json& value, const Path& path, Causes& causes) {
  if (node.list_type != ListType::atomic && value.is_array() && value.size() > 1) {
    report_repeated_items(node, value, path, causes);
  }
  visit_children(node, value, nullptr, path, &Node::holds_keyed_lists,
                 [&](const Node& declared, const Json& child, const Json*, const Path& below) {
                   check_keyed_lists(declared, child, below, causes);
                 });
}

}  // namespace keelson::schema
