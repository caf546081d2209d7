// api/cel/type.h: the static types of CEL. A variable's type also says how to read its JSON: a
// string declared as a timestamp is parsed when an expression touches it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace keelson::cel {

enum class Kind : std::uint8_t {
  dyn,  // known only when the expression runs
  null,
  boolean,
  int64,
  uint64,
  real,
  string,
  bytes,
  duration,
  timestamp,
  list,
  map,
  object,  // a map with declared fields
  optional,
  type,
  url,
  ip,
  cidr,
  quantity,
  semver,
  format,
  parameter,  // only in the signatures of functions
  error,      // only in values
};

struct Type;
using TypePtr = std::shared_ptr<const Type>;

struct Field {
  std::string json_name;
  TypePtr type;
};

struct Type {
  Kind kind = Kind::dyn;
  TypePtr key = nullptr;                                  // of a map
  TypePtr element = nullptr;                              // of a list, a map or an optional
  std::map<std::string, Field, std::less<>> fields = {};  // of an object, by their names in CEL
  // An unordered list equals its permutations, and `+` merges into it: whole items, or those that
  // agree on `item_keys`.
  bool unordered = false;
  std::vector<std::string> item_keys = {};
  char parameter = 0;
};

[[nodiscard]] TypePtr plain(Kind kind);
[[nodiscard]] TypePtr list_of(TypePtr element);
[[nodiscard]] TypePtr map_of(TypePtr key, TypePtr element);
[[nodiscard]] TypePtr optional_of(TypePtr element);

// Declares a field of an object under Kubernetes' escapes: "a-b" is read as `a__dash__b`, and
// "namespace" as `__namespace__` too. A name that has no escape stays out of reach.
void add_field(Type& object, std::string_view json_name, const TypePtr& type);

[[nodiscard]] std::string_view kind_name(Kind kind);
[[nodiscard]] std::string type_name(const Type& type);  // "map(string, int)"

}  // namespace keelson::cel
