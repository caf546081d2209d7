// api/cel/functions.h: the operators and functions that expressions may call.
//
// A signature reads "RECEIVER.name(PARAMETERS) RESULT" or "name(PARAMETERS) RESULT". `A` and `B`
// stand for any type, and a dotted name is written with a colon: "sets:contains". An
// implementation is given arguments of the kinds that it declares, none of them an error, and
// their text is already charged for. The items of a list may still be of any kind.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/cel/value.h"

namespace keelson::cel {

using Args = std::span<const Value>;
using Implementation = Value (*)(Run&, Args);

struct Definition {
  std::string signature;
  Implementation implementation;
};
using Definitions = std::vector<Definition>;

[[nodiscard]] Definitions operator_functions();
[[nodiscard]] Definitions conversion_functions();
[[nodiscard]] Definitions string_functions();
[[nodiscard]] Definitions list_functions();
[[nodiscard]] Definitions time_functions();
[[nodiscard]] Definitions network_functions();
[[nodiscard]] Definitions quantity_functions();
[[nodiscard]] Definitions name_functions();

struct Overload {
  bool is_method = false;
  std::vector<TypePtr> parameters;  // a method's receiver first
  TypePtr result;
  Implementation implementation = nullptr;
};

[[nodiscard]] std::span<const Overload> find_overloads(std::string_view name);

// What several libraries share.
[[nodiscard]] Value add(Run& run, const Value& a, const Value& b);
[[nodiscard]] Value to_string(Run& run, const Value& value);
// `pairs` holds items and their keys in turn. Returns the items in the order of their keys.
[[nodiscard]] Value sorted_pairs(Run& run, Args pairs);

}  // namespace keelson::cel
