#include "api/cel/type.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

namespace keelson::cel {
namespace {

constexpr std::size_t kind_count = static_cast<std::size_t>(Kind::error) + 1;

bool is_reserved_word(std::string_view name) {
  static constexpr std::array<std::string_view, 21> words{
      "true", "false",     "null",    "in",     "as",       "break", "const",
      "else", "continue",  "for",     "if",     "function", "let",   "import",
      "loop", "namespace", "package", "return", "var",      "void",  "while"};
  return std::ranges::find(words, name) != words.end();
}

}  // namespace

TypePtr plain(Kind kind) {
  static const auto types = [] {
    std::array<TypePtr, kind_count> all;
    for (std::size_t i = 0; i < all.size(); ++i) {
      all.at(i) = std::make_shared<const Type>(Type{.kind = static_cast<Kind>(i)});
    }
    return all;
  }();
  const TypePtr& dyn = types.front();
  if (kind == Kind::list) return list_of(dyn);
  if (kind == Kind::map) return map_of(dyn, dyn);
  if (kind == Kind::optional) return optional_of(dyn);
  return types.at(static_cast<std::size_t>(kind));
}

TypePtr list_of(TypePtr element) {
  return std::make_shared<const Type>(Type{.kind = Kind::list, .element = std::move(element)});
}

TypePtr map_of(TypePtr key, TypePtr element) {
  return std::make_shared<const Type>(
      Type{.kind = Kind::map, .key = std::move(key), .element = std::move(element)});
}

TypePtr optional_of(TypePtr element) {
  return std::make_shared<const Type>(Type{.kind = Kind::optional, .element = std::move(element)});
}

void add_field(Type& object, std::string_view json_name, const TypePtr& type) {
  const Field field{std::string(json_name), type};
  if (is_reserved_word(json_name)) object.fields.emplace(fmt::format("__{}__", json_name), field);
  std::string name = absl::StrReplaceAll(
      field.json_name,
      {{"__", "__underscores__"}, {".", "__dot__"}, {"-", "__dash__"}, {"/", "__slash__"}});
  const bool identifier =
      !name.empty() && !absl::ascii_isdigit(name[0]) &&
      std::ranges::all_of(name, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
  if (identifier) object.fields.insert_or_assign(std::move(name), field);
}

std::string_view kind_name(Kind kind) {
  static constexpr std::array<std::string_view, kind_count> names{
      "dyn",      "null_type", "bool",     "int",    "uint",   "double",        "string", "bytes",
      "duration", "timestamp", "list",     "map",    "object", "optional_type", "type",   "URL",
      "IP",       "CIDR",      "Quantity", "Semver", "Format", "parameter",     "error"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string type_name(const Type& type) {
  if (type.kind == Kind::null) return "null";
  if (!type.element) return std::string(kind_name(type.kind));
  const std::string key = type.key ? type_name(*type.key) + ", " : "";
  return fmt::format("{}({}{})", kind_name(type.kind), key, type_name(*type.element));
}

}  // namespace keelson::cel
