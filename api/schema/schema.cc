#include "api/schema/schema.h"

#include <algorithm>

#include "api/schema/checks.h"
#include "api/schema/rules.h"

namespace keelson::schema {
namespace {

// Rules rely on types, required fields and size limits.
bool blocks_rules(const Cause& cause) {
  return cause.reason != "FieldValueInvalid" && cause.reason != "FieldValueDuplicate" &&
         cause.reason != "FieldValueForbidden";
}

bool repeats_items(const Node& root, const Json& object) {
  Causes causes;
  check_keyed_lists(root, object, {}, causes);
  return !causes.empty();
}

}  // namespace

std::vector<std::string> Schema::prune(Json& object) const {
  std::vector<std::string> unknown;
  prune_value(*root_, object, {}, unknown);
  return unknown;
}

bool Schema::apply_defaults(Json& object) const { return default_value(*root_, object); }

Causes Schema::validate(const Json& object, const Json* old) const {
  Causes causes;
  check_values(*root_, object, old, {}, causes);
  check_embedded(*root_, object, {}, causes);

  const std::size_t before_lists = causes.size();
  check_keyed_lists(*root_, object, {}, causes);
  if (causes.size() > before_lists && old != nullptr && repeats_items(*root_, *old)) {
    causes.resize(before_lists);
  }

  if (!root_->holds_rules) return causes;
  if (std::ranges::any_of(causes, blocks_rules)) {
    causes.push_back(invalid(std::string(no_field), nullptr,
                             "some validation rules were not checked because the object was "
                             "invalid; correct the existing errors to complete validation"));
  } else {
    check_rules(*root_, object, old, {}, Ratchet::on, causes);
  }
  return causes;
}

}  // namespace keelson::schema
