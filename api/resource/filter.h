// api/resource/filter.h: a Selection, compiled for one kind: the keys to read, and a test of each.
#pragma once

#include <string>
#include <vector>

#include "api/resource/client.h"
#include "api/resource/kind.h"
#include "api/resource/selector.h"

namespace keelson::resource {

// Immutable. Names, namespaces and labels are tested without parsing the object.
class Filter {
 public:
  [[nodiscard]] static Reply<Filter> compile(KindPtr kind, const Selection& selection);

  // Holds every selected object. It is one key if the selection names one object.
  [[nodiscard]] const KeyRange& keys() const { return keys_; }
  // Whether every object in keys() is selected.
  [[nodiscard]] bool selects_all_keys() const;
  [[nodiscard]] bool selects_by_label() const { return !labels_.selects_everything(); }
  [[nodiscard]] bool matches(const Entry& entry) const;
  // Takes what stored_labels() gives.
  [[nodiscard]] bool matches_labels(std::string_view labels) const;

 private:
  [[nodiscard]] bool matches_key(std::string_view key) const;
  [[nodiscard]] bool matches_content(const Entry& entry) const;

  KindPtr kind_;
  KeyRange keys_;
  std::size_t kind_prefix_size_ = 0;
  LabelSelector labels_;
  std::vector<FieldRequirement> key_fields_;
  std::vector<FieldRequirement> content_fields_;
};

// The namespace and name in a key of this kind.
[[nodiscard]] Ref ref_of_key(const Kind& kind, std::string_view key);

}  // namespace keelson::resource
