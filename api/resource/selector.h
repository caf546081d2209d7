// api/resource/selector.h: label and field selectors, in Kubernetes' grammar. Pure values.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "api/resource/client.h"

namespace keelson::resource {

// "app=web,tier in (a,b),!canary,rank>3". Empty text selects everything.
class LabelSelector {
 public:
  using Lookup = absl::FunctionRef<std::optional<std::string_view>(std::string_view key)>;

  struct Requirement {
    enum class Test { in, not_in, exists, absent, greater, less };
    std::string key;
    Test test = Test::exists;
    std::vector<std::string> values = {};  // sorted
    std::int64_t bound = 0;
  };

  [[nodiscard]] static Reply<LabelSelector> parse(std::string_view text);

  [[nodiscard]] bool selects_everything() const { return requirements_.empty(); }
  [[nodiscard]] bool matches(Lookup label) const;

 private:
  std::vector<Requirement> requirements_;
};

struct FieldRequirement {
  std::string field;
  std::string value;
  bool equal = true;

  bool operator==(const FieldRequirement&) const = default;
};

// "metadata.name=web,type!=Opaque". In a value, a backslash escapes '\', ',' and '='.
[[nodiscard]] Reply<std::vector<FieldRequirement>> parse_field_selector(std::string_view text);

// A Selection as a test of parsed objects, for caches. It takes a field's name as a path of
// members.
class Matcher {
 public:
  [[nodiscard]] static Reply<Matcher> parse(const Selection& selection);
  [[nodiscard]] bool matches(const Json& object) const;

 private:
  std::string ns_;
  LabelSelector labels_;
  std::vector<FieldRequirement> fields_;
};

// Whether a field with this value, which is null if it is absent, meets `term`.
[[nodiscard]] bool meets(const Json& value, const FieldRequirement& term);

}  // namespace keelson::resource
