#include "api/resource/filter.h"

#include <algorithm>

#include "api/resource/codec.h"
#include "api/resource/keys.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

constexpr std::string_view name_field = "metadata.name";
constexpr std::string_view namespace_field = "metadata.namespace";

// Splits "namespace/name" or "name".
std::pair<std::string_view, std::string_view> split_key_tail(std::string_view tail) {
  const std::size_t slash = tail.find('/');
  if (slash == std::string_view::npos) return {{}, tail};
  return {tail.substr(0, slash), tail.substr(slash + 1)};
}

std::string demanded_value(const std::vector<FieldRequirement>& terms, std::string_view field) {
  for (const FieldRequirement& term : terms) {
    if (term.equal && term.field == field) return term.value;
  }
  return {};
}

}  // namespace

Reply<Filter> Filter::compile(KindPtr kind, const Selection& selection) {
  KEELSON_LET(labels, LabelSelector::parse(selection.labels));
  KEELSON_LET(fields, parse_field_selector(selection.fields));
  if (selection.ns.find('/') != std::string::npos) {
    return refuse(Reason::bad_request, "the name of a namespace may not contain '/'");
  }
  Filter filter;
  filter.labels_ = std::move(labels);
  for (FieldRequirement& term : fields) {
    if (term.field == name_field || term.field == namespace_field) {
      filter.key_fields_.push_back(std::move(term));
      continue;
    }
    if (term.field == kind->rules->field_alias.first) term.field = kind->rules->field_alias.second;
    if (!kind->selectable_fields.contains(term.field)) {
      return refuse(Reason::bad_request, fmt::format("field label not supported: {}", term.field));
    }
    filter.content_fields_.push_back(std::move(term));
  }

  const bool namespaced = kind->info.namespaced;
  std::string ns = namespaced ? selection.ns : "";
  if (namespaced && ns.empty()) ns = demanded_value(filter.key_fields_, namespace_field);
  const std::string name = demanded_value(filter.key_fields_, name_field);
  const std::string prefix = keys::prefix(kind->info.type, ns);
  const bool one_object = !name.empty() && (!namespaced || !ns.empty());
  filter.keys_ = one_object ? KeyRange{prefix + name, {}} : KeyRange::prefix(prefix);
  filter.kind_prefix_size_ = keys::prefix(kind->info.type).size();
  filter.kind_ = std::move(kind);
  return filter;
}

bool Filter::selects_all_keys() const {
  return labels_.selects_everything() && key_fields_.empty() && content_fields_.empty();
}

bool Filter::matches(const Entry& entry) const {
  return matches_key(entry.key) &&
         (!selects_by_label() || matches_labels(stored_labels(entry.value))) &&
         matches_content(entry);
}

bool Filter::matches_labels(std::string_view labels) const {
  return labels_.matches([&](std::string_view key) { return find_label(labels, key); });
}

bool Filter::matches_key(std::string_view key) const {
  return std::ranges::all_of(key_fields_, [&](const FieldRequirement& term) {
    const auto [ns, name] = split_key_tail(key.substr(kind_prefix_size_));
    return ((term.field == name_field ? name : ns) == term.value) == term.equal;
  });
}

bool Filter::matches_content(const Entry& entry) const {
  if (content_fields_.empty()) return true;
  const Reply<Json> object = decode_stored(*kind_, entry.value, entry.mod_revision);
  if (!object) return true;  // So that the damage is reported when the object is served.
  return std::ranges::all_of(content_fields_, [&](const FieldRequirement& term) {
    const Json* const value = kind_->selectable_fields.find(term.field)->second.first(*object);
    return value ? meets(*value, term) : meets({}, term);
  });
}

Ref ref_of_key(const Kind& kind, std::string_view key) {
  const auto [ns, name] = split_key_tail(key.substr(keys::prefix(kind.info.type).size()));
  return {kind.info.type, std::string(ns), std::string(name)};
}

}  // namespace keelson::resource
