// api/resource/rules.h: what sets the core kinds apart, beyond their schemas. Custom kinds, and the
// kinds that a program builds in, have the default Rules.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "api/cel/names.h"
#include "api/resource/kind.h"
#include "api/resource/write.h"

namespace keelson::resource {

// The functions are pure, may be null, and run in this order. All but `validate` get objects whose
// fields, apart from metadata, may have any type.
struct Rules {
  names::Rule name_rule = names::dns_subdomain;
  bool typed = false;  // a value of the wrong type is undecodable (400), not invalid (422)
  bool has_generation = true;
  bool put_needs_version = true;
  bool update_creates = false;
  bool expires = false;
  std::pair<std::string_view, std::string_view> field_alias = {};  // in field selectors
  std::string_view blank = {};  // JSON: the fields that are there before a create, and not owned

  // Rewrites what the client sent, before anything else reads it.
  Reply<> (*convert)(Json& sent) = nullptr;
  // Defaults that a schema cannot express. The writer comes to own them.
  void (*set_defaults)(Json& object) = nullptr;
  // Sets what only the server may set. `old` is null for a new object.
  void (*prepare)(Json& object, const Json* old, Subresource part, std::string_view now) = nullptr;
  std::vector<Cause> (*validate)(const Json& object, const Json* old) = nullptr;
  // For a kind whose content must go first: called in place of a removal, once.
  Reply<> (*begin_deletion)(Json& object, std::string_view now) = nullptr;
  // Whether something other than `metadata.finalizers` holds up its removal.
  bool (*is_held)(const Json& object) = nullptr;

  std::vector<Column> (*columns)() = nullptr;
};

[[nodiscard]] const Rules& rules_of(const Type& type);
[[nodiscard]] const Rules& definition_rules();

// The definitions of the kinds in `types`.
[[nodiscard]] std::vector<Json> core_definitions();

}  // namespace keelson::resource
