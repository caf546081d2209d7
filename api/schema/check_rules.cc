// api/schema/check_rules.cc: runs the rules of a schema over an object, on one budget.
#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <array>
#include <utility>

#include "api/schema/rules.h"
#include "api/schema/walk.h"

namespace keelson::schema {
namespace {

class RuleWalk {
 public:
  RuleWalk(Ratchet ratchet, Causes& causes) : ratchet_(ratchet), causes_(causes) {}

  // The nearest value, at or above a node, that has a counterpart in the stored object.
  struct Counterparts {
    const Json* value = nullptr;
    const Json* old = nullptr;
    mutable std::optional<bool> equal = std::nullopt;
  };

  void walk(const Node& node, const Json& value, const Json* old, const Path& path,
            const Counterparts& above) {
    if (value.is_null() || stopped()) return;
    if (old != nullptr && old->is_null()) old = nullptr;
    const Counterparts own{&value, old};
    const Counterparts& nearest = old != nullptr ? own : above;
    for (const auto& rule : node.rules) {
      if (stopped()) return;
      if (rule->transition && old == nullptr && !rule->optional_old) continue;
      run(*rule, node, {&value, old}, path, nearest);
    }
    visit_children(node, value, old, path, &Node::holds_rules,
                   [&](const Node& declared, const Json& child, const Json* old_child,
                       const Path& below) { walk(declared, child, old_child, below, nearest); });
  }

 private:
  using Values = std::array<const Json*, 2>;

  [[nodiscard]] bool stopped() const { return out_of_budget_ || causes_.size() >= max_causes; }

  [[nodiscard]] bool forgives(const Rule& rule, const Counterparts& nearest) const {
    if (ratchet_ == Ratchet::off || rule.transition || nearest.old == nullptr) return false;
    if (!nearest.equal) nearest.equal = *nearest.value == *nearest.old;
    return *nearest.equal;
  }

  void run(const Rule& rule, const Node& node, const Values& values, const Path& path,
           const Counterparts& nearest) {
    const auto holds = rule.condition.test(values, budget_);
    // Kubernetes shows the type of the value, never the value.
    const std::string_view shown = node.type == Type::any ? "" : type_name(node.type);
    if (!holds) {
      causes_.push_back(invalid(path.cause_field(), shown, explain(rule, holds.error())));
    } else if (!*holds && !forgives(rule, nearest)) {
      causes_.push_back(broken(rule, values, shown, path));
    }
  }

  std::string explain(const Rule& rule, const cel::Failure& failure) {
    const std::string& name = rule.message.empty() ? rule.text : rule.message;
    out_of_budget_ = failure.too_costly;
    if (failure.too_costly && budget_.left <= 0) {
      return "validation failed due to running out of cost budget, no further validation rules "
             "will be run";
    }
    if (failure.too_costly) {
      return fmt::format(
          "'{}': no further validation rules will be run due to call cost exceeds "
          "limit for rule: {}",
          failure.message, name);
    }
    if (failure.message.starts_with("no such overload")) {
      return fmt::format(
          "'{}': call arguments did not match a supported operator, function or "
          "macro signature for rule: {}",
          failure.message, name);
    }
    return fmt::format("{} evaluating rule: {}", failure.message, name);
  }

  // A message expression that fails, or gives an unusable text, yields to the plain message.
  std::string message_of(const Rule& rule, const Values& values) {
    constexpr std::size_t max_message_bytes = 5120;
    if (rule.message_expression) {
      const auto result = rule.message_expression->evaluate(values, budget_);
      if (result && result->is_string()) {
        std::string text(absl::StripAsciiWhitespace(result->get_ref<const std::string&>()));
        if (!text.empty() && text.size() <= max_message_bytes &&
            text.find('\n') == std::string::npos) {
          return text;
        }
      }
    }
    return rule.message.empty() ? "failed rule: " + rule.text : rule.message;
  }

  Cause broken(const Rule& rule, const Values& values, std::string_view shown, const Path& path) {
    std::string field = path.text() + rule.field_path;
    if (field.starts_with('.')) field.erase(0, 1);
    if (field.empty()) field = no_field;
    if (rule.reason == "FieldValueDuplicate") return duplicate(std::move(field), shown);
    const std::string message = message_of(rule, values);
    if (rule.reason == "FieldValueForbidden") return forbidden(std::move(field), message);
    if (rule.reason == "FieldValueRequired") return required(std::move(field), message);
    return invalid(std::move(field), shown, message);
  }

  Ratchet ratchet_;
  Causes& causes_;
  cel::Budget budget_{max_object_cost};
  bool out_of_budget_ = false;
};

}  // namespace

void check_rules(const Node& node, const Json& value, const Json* old, const Path& path,
                 Ratchet ratchet, Causes& causes) {
  RuleWalk(ratchet, causes).walk(node, value, old, path, {});
}

}  // namespace keelson::schema
