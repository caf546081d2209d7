// api/schema/read_rules.cc: compiles a node's rules against the CEL type of its schema.
#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <utility>

#include "api/cel/piece.h"
#include "api/schema/checks.h"
#include "api/schema/rules.h"

namespace keelson::schema {
namespace {

using cel::Kind;

cel::TypePtr cel_type_of(const Node& node);

Kind string_kind(const Node& node) {
  const std::string_view format = node.checks ? std::string_view(node.checks->format) : "";
  if (format == "byte") return Kind::bytes;
  if (format == "duration") return Kind::duration;
  return format == "date" || format == "date-time" ? Kind::timestamp : Kind::string;
}

cel::TypePtr cel_list_type(const Node& node) {
  cel::TypePtr element = cel_type_of(*node.items);
  if (!element) return nullptr;
  return std::make_shared<const cel::Type>(
      cel::Type{.kind = Kind::list,
                .element = std::move(element),
                .unordered = node.list_type != ListType::atomic,
                .item_keys = node.list_keys});
}

cel::TypePtr cel_object_type(const Node& node) {
  if (node.additional && node.properties.empty()) {
    if (auto element = cel_type_of(*node.additional)) {
      return cel::map_of(cel::plain(Kind::string), std::move(element));
    }
  }
  cel::Type object{.kind = Kind::object};
  for (const auto& [name, property] : node.properties) {
    if (const auto type = cel_type_of(*property)) cel::add_field(object, name, type);
  }
  if (node.resource) {
    const cel::TypePtr text = cel::plain(Kind::string);
    cel::Type metadata{.kind = Kind::object};
    for (const char* name : {"name", "generateName"}) cel::add_field(metadata, name, text);
    for (const char* name : {"apiVersion", "kind"}) cel::add_field(object, name, text);
    cel::add_field(object, "metadata", std::make_shared<const cel::Type>(std::move(metadata)));
  }
  return std::make_shared<const cel::Type>(std::move(object));
}

// Null for a value without a type, which rules cannot reach.
cel::TypePtr cel_type_of(const Node& node) {
  if (node.int_or_string) return cel::plain(Kind::dyn);
  switch (node.type) {
    case Type::object:
      return cel_object_type(node);
    case Type::array:
      return cel_list_type(node);
    case Type::string:
      return cel::plain(string_kind(node));
    case Type::integer:
      return cel::plain(Kind::int64);
    case Type::number:
      return cel::plain(Kind::real);
    case Type::boolean:
      return cel::plain(Kind::boolean);
    case Type::any:
      break;
  }
  return nullptr;
}

// Follows `.name` and `['name']` through the schema.
std::optional<std::string> resolve_field_path(const Node& start, const std::string& path) {
  static const RE2 step(R"(\.([^.\[\]]+)|\['((?:[^'\\]|\\.)*)'\])");
  static const RE2 escape(R"(\\(.))");
  re2::StringPiece rest = cel::piece(path);
  const Node* node = &start;
  std::string resolved;
  while (!rest.empty()) {
    std::string name;
    std::string quoted;
    if (!RE2::Consume(&rest, step, &name, &quoted)) return std::nullopt;
    RE2::GlobalReplace(&quoted, escape, R"(\1)");
    name += quoted;
    resolved += node->properties.contains(name) ? "." + name : "[" + name + "]";
    node = node->written_field(name);
    if (node == nullptr) return std::nullopt;
  }
  return resolved;
}

std::string trimmed(const std::string& text) {
  return std::string(absl::StripAsciiWhitespace(text));
}

std::optional<cel::Program> compile_expression(const Keywords& keywords, std::string_view keyword,
                                               const std::vector<cel::Variable>& variables) {
  const bool is_rule = keyword == "rule";
  const std::string source = keywords.text(keyword);
  auto program = cel::Program::compile(source, variables);
  std::string fault;
  if (!program) {
    fault = (is_rule ? "" : "messageExpression ") + ("compilation failed: " + program.error());
  } else if (program->result_type().kind != (is_rule ? Kind::boolean : Kind::string)) {
    fault = is_rule ? "cel expression must evaluate to a bool"
                    : "messageExpression must evaluate to a string";
  } else {
    return *std::move(program);
  }
  keywords.report(invalid(keywords.field(keyword), source, fault));
  return std::nullopt;
}

void read_wording(const Keywords& keywords, const Node& node, Rule& rule) {
  rule.message = trimmed(keywords.text("message"));
  if (rule.message.find_first_of("\r\n") != std::string::npos) {
    keywords.report(
        invalid(keywords.field("message"), rule.message, "must not contain line breaks"));
  }
  rule.reason = keywords.choice("reason", {"FieldValueDuplicate", "FieldValueForbidden",
                                           "FieldValueInvalid", "FieldValueRequired"});
  const std::string path = keywords.text("fieldPath");
  if (auto resolved = resolve_field_path(node, path)) {
    rule.field_path = *std::move(resolved);
  } else {
    keywords.report(invalid(keywords.field("fieldPath"), path, "must be a valid path"));
  }
}

std::optional<Rule> read_rule(const Keywords& keywords, const Node& node, const cel::TypePtr& self,
                              std::string_view unmatched_list) {
  const std::string text = trimmed(keywords.text("rule"));
  if (text.empty()) {
    keywords.report(required(keywords.field("rule"), "rule is not specified"));
    return std::nullopt;
  }
  const bool optional_old = keywords.flag("optionalOldSelf");
  const std::vector<cel::Variable> variables{
      {"self", self}, {"oldSelf", optional_old ? cel::optional_of(self) : self}};
  const auto condition = compile_expression(keywords, "rule", variables);
  if (!condition) return std::nullopt;

  Rule rule{*condition, std::nullopt, text, "", "", "", condition->reads(1), optional_old};
  if (!keywords.text("messageExpression").empty()) {
    rule.message_expression = compile_expression(keywords, "messageExpression", variables);
  }
  read_wording(keywords, node, rule);
  if (rule.transition && !unmatched_list.empty()) {
    keywords.report(invalid(
        keywords.field("rule"), text,
        fmt::format("oldSelf cannot be used on the uncorrelatable portion of the schema within {}",
                    unmatched_list)));
  }
  if (!rule.transition && keywords.has("optionalOldSelf")) {
    keywords.report(invalid(keywords.field("optionalOldSelf"), optional_old,
                            "may not be set if oldSelf is not used in rule"));
  }
  return rule;
}

}  // namespace

std::vector<std::shared_ptr<const Rule>> read_rules(const Keywords& keywords, const Node& node,
                                                    std::string_view unmatched_list) {
  constexpr std::string_view keyword = "x-kubernetes-validations";
  const Json* sources = keywords.find(keyword, Type::array);
  if (sources == nullptr || sources->empty()) return {};
  const cel::TypePtr self = cel_type_of(node);
  if (!self) {
    keywords.report(forbidden(keywords.field(keyword), "rules need a value that has a type"));
    return {};
  }
  std::vector<std::shared_ptr<const Rule>> rules;
  for (std::size_t i = 0; i < sources->size(); ++i) {
    const Keywords source = keywords.below((*sources)[i], fmt::format("{}[{}]", keyword, i));
    if (auto rule = read_rule(source, node, self, unmatched_list)) {
      rules.push_back(std::make_shared<const Rule>(*std::move(rule)));
    }
  }
  return rules;
}

}  // namespace keelson::schema
