#include "api/cel/functions.h"

#include <algorithm>
#include <map>
#include <string>
#include <utility>

namespace keelson::cel {
namespace {

bool consume(std::string_view& text, std::string_view start) {
  const bool found = text.starts_with(start);
  if (found) text.remove_prefix(start.size());
  return found;
}

std::string_view take_until(std::string_view& text, std::string_view stops) {
  const std::string_view word = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(word.size());
  return word;
}

TypePtr take_type(std::string_view& text) {
  const std::string_view name = take_until(text, "<>,.)");
  if (name.size() == 1) {
    return std::make_shared<const Type>(Type{.kind = Kind::parameter, .parameter = name[0]});
  }
  if (consume(text, "<")) {
    const TypePtr first = take_type(text);
    const TypePtr second = consume(text, ", ") ? take_type(text) : nullptr;
    consume(text, ">");
    if (second) return map_of(first, second);
    return name == "list" ? list_of(first) : optional_of(first);
  }
  int kind = 0;
  while (kind_name(static_cast<Kind>(kind)) != name) ++kind;
  return plain(static_cast<Kind>(kind));
}

std::pair<std::string, Overload> read_definition(const Definition& definition) {
  std::string_view text = definition.signature;
  Overload overload;
  overload.implementation = definition.implementation;
  overload.is_method = text.find('.') < text.find('(');
  if (overload.is_method) overload.parameters.push_back(take_type(text));
  consume(text, ".");
  std::string name(take_until(text, "("));
  std::ranges::replace(name, ':', '.');
  consume(text, "(");
  while (!consume(text, ") ")) {
    overload.parameters.push_back(take_type(text));
    consume(text, ", ");
  }
  overload.result = take_type(text);
  return {std::move(name), std::move(overload)};
}

}  // namespace

std::span<const Overload> find_overloads(std::string_view name) {
  static const auto by_name = [] {
    std::map<std::string, std::vector<Overload>, std::less<>> all;
    for (const auto library :
         {operator_functions, conversion_functions, string_functions, list_functions,
          time_functions, network_functions, quantity_functions, name_functions}) {
      for (const Definition& definition : library()) {
        auto [function, overload] = read_definition(definition);
        all[function].push_back(std::move(overload));
      }
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? std::span<const Overload>() : found->second;
}

}  // namespace keelson::cel
