// api/cel/names.h: Kubernetes' rules for names. Metadata, selectors, schema formats and CEL's
// `format` library all use these.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace keelson::names {

// Each rule lists what is wrong with a name: nothing, for a good one.
using Faults = std::vector<std::string>;
using Rule = Faults (*)(std::string_view);

[[nodiscard]] Faults dns_subdomain(std::string_view name);   // most objects
[[nodiscard]] Faults dns_label(std::string_view name);       // namespaces
[[nodiscard]] Faults dns_1035_label(std::string_view name);  // plurals, versions
[[nodiscard]] Faults path_segment(std::string_view name);    // anything that fits in a URL
[[nodiscard]] Faults qualified_name(std::string_view name);  // label keys, finalizers
[[nodiscard]] Faults label_value(std::string_view value);

// Checks the start of a generated name, which may end in a dash.
[[nodiscard]] Faults prefix(Rule rule, std::string_view start);

}  // namespace keelson::names
