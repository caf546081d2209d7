#include "api/schema/keywords.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace keelson::schema {

const Json* Keywords::find(std::string_view keyword, Type type) const {
  const Json* value = find_field(&source_, keyword);
  if (value == nullptr || value->is_null()) return nullptr;
  if (has_type(*value, Node{.type = type})) return value;
  report(wrong_type(field(keyword), *value, fmt::format("must be of type {}", type_name(type))));
  return nullptr;
}

bool Keywords::flag(std::string_view keyword) const {
  const Json* value = find(keyword, Type::boolean);
  return value != nullptr && value->get<bool>();
}

std::string Keywords::text(std::string_view keyword) const {
  const Json* value = find(keyword, Type::string);
  return value != nullptr ? value->get<std::string>() : "";
}

std::vector<std::string> Keywords::texts(std::string_view keyword) const {
  const Json* list = find(keyword, Type::array);
  if (list == nullptr) return {};
  if (std::ranges::all_of(*list, &Json::is_string)) return list->get<std::vector<std::string>>();
  report(wrong_type(field(keyword), *list, "must be a list of strings"));
  return {};
}

std::optional<std::size_t> Keywords::count(std::string_view keyword) const {
  const Json* value = find(keyword, Type::integer);
  if (value == nullptr) return std::nullopt;
  if (*value >= 0) return value->get<std::size_t>();
  report(invalid(field(keyword), *value, "must not be negative"));
  return std::nullopt;
}

std::string Keywords::choice(std::string_view keyword,
                             const std::vector<std::string>& choices) const {
  std::string chosen = text(keyword);
  if (chosen.empty() || std::ranges::find(choices, chosen) != choices.end()) return chosen;
  report(unsupported(field(keyword), chosen, choices));
  return "";
}

std::string Keywords::field(std::string_view keyword) const {
  return field_.empty() ? std::string(keyword) : fmt::format("{}.{}", field_, keyword);
}

Keywords Keywords::below(const Json& source, std::string_view place) const {
  if (!source.is_object()) report(wrong_type(field(place), source, "must be of type object"));
  return {source, field(place), causes_};
}

void Keywords::report(Cause cause) const {
  if (causes_.size() < max_causes) causes_.push_back(std::move(cause));
}

}  // namespace keelson::schema
