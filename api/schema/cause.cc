#include "api/schema/cause.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "api/cel/text.h"
#include "api/schema/node.h"

namespace keelson::schema {
namespace {

std::string shown(const Json& value) {
  constexpr std::size_t max_shown_bytes = 4096;
  if (value.is_number_float()) return cel::format_real(value.get<double>());
  if (!value.is_string()) return shorten(to_text(value), max_shown_bytes);
  return cel::quote(shorten(value.get_ref<const std::string&>(), max_shown_bytes));
}

std::string with_detail(std::string start, std::string_view detail) {
  if (!detail.empty()) start.append(": ").append(detail);
  return start;
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace

Cause required(std::string field, std::string_view detail) {
  return {"FieldValueRequired", with_detail("Required value", detail), std::move(field)};
}

Cause invalid(std::string field, const Json& value, std::string_view detail) {
  return invalid_unshown(std::move(field), with_detail(shown(value), detail));
}

Cause invalid_unshown(std::string field, std::string_view detail) {
  return {"FieldValueInvalid", with_detail("Invalid value", detail), std::move(field)};
}

Cause wrong_type(std::string field, const Json& value, std::string_view detail) {
  Cause cause = invalid(std::move(field), value, detail);
  cause.reason = "FieldValueTypeInvalid";
  return cause;
}

Cause unsupported(std::string field, const Json& value, const std::vector<std::string>& supported) {
  std::string message = "Unsupported value: " + shown(value);
  std::string_view separator = ": supported values: ";
  for (const std::string& choice : supported) {
    message.append(std::exchange(separator, ", ")).append(cel::quote(choice));
  }
  return {"FieldValueNotSupported", std::move(message), std::move(field)};
}

Cause duplicate(std::string field, const Json& value) {
  return {"FieldValueDuplicate", "Duplicate value: " + shown(value), std::move(field)};
}

Cause forbidden(std::string field, std::string_view detail) {
  return {"FieldValueForbidden", with_detail("Forbidden", detail), std::move(field)};
}

Cause too_long(std::string field, std::size_t max_bytes) {
  return {"FieldValueTooLong", "Too long: may not be more than " + counted(max_bytes, "byte"),
          std::move(field)};
}

Cause too_many(std::string field, std::size_t count, std::size_t max_items) {
  return {"FieldValueTooMany",
          fmt::format("Too many: {}: must have at most {}", count, counted(max_items, "item")),
          std::move(field)};
}

std::string shorten(std::string_view text, std::size_t max_bytes) {
  if (text.size() <= max_bytes) return std::string(text);
  const std::size_t characters = cel::count_characters(text.substr(0, max_bytes + 1));
  return std::string(
             text.substr(0, std::min(max_bytes, cel::character_offset(text, characters - 1)))) +
         "...";
}

std::string describe(const Causes& causes) {
  std::set<std::string> seen;
  std::string text;
  for (const Cause& cause : causes) {
    const auto [line, is_new] = seen.insert(cause.field + ": " + cause.message);
    if (is_new) text.append(text.empty() ? "" : ", ").append(*line);
  }
  return seen.size() > 1 ? '[' + text + ']' : text;
}

}  // namespace keelson::schema
