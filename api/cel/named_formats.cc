// api/cel/named_formats.cc: Kubernetes' `format` library: format.dns1123Label().validate(name).
#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/names.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

template <names::Rule Whole>
names::Faults as_prefix(std::string_view text) {
  return names::prefix(Whole, text);
}

template <auto Parse>
names::Faults unless_parsed(std::string_view text) {
  return Parse(text) ? names::Faults() : names::Faults{"does not match the format"};
}

constexpr std::array<std::pair<std::string_view, names::Rule>, 13> named_formats{{
    {"dns1123Label", names::dns_label},
    {"dns1123Subdomain", names::dns_subdomain},
    {"dns1035Label", names::dns_1035_label},
    {"qualifiedName", names::qualified_name},
    {"labelValue", names::label_value},
    {"dns1123LabelPrefix", as_prefix<names::dns_label>},
    {"dns1123SubdomainPrefix", as_prefix<names::dns_subdomain>},
    {"dns1035LabelPrefix", as_prefix<names::dns_1035_label>},
    {"uri", unless_parsed<parse_url>},
    {"uuid", unless_parsed<is_uuid>},
    {"byte", unless_parsed<parse_base64>},
    {"date", unless_parsed<parse_date>},
    {"datetime", unless_parsed<parse_timestamp>},
}};

names::Rule rule_named(std::string_view name) {
  for (const auto& [known, rule] : named_formats) {
    if (known == name) return rule;
  }
  return nullptr;
}

Value format_by_name(Run& run, Args args) {
  if (rule_named(args[0].text()) == nullptr) return nothing();
  return run.something(borrowed(args[0].text(), Kind::format));
}

Value validate_format(Run& run, Args args) {
  std::vector<Value> faults;
  for (const std::string& fault : rule_named(args[0].text())(args[1].text())) {
    faults.push_back(run.keep(fault));
  }
  return faults.empty() ? nothing() : run.something(run.keep(faults, Kind::list));
}

template <std::size_t... Index>
Definitions format_constants(std::index_sequence<Index...> /*indexes*/) {
  return {{"format:" + std::string(named_formats[Index].first) + "() Format",
           [](Run&, Args) { return borrowed(named_formats[Index].first, Kind::format); }}...};
}

}  // namespace

Definitions name_functions() {
  Definitions definitions = format_constants(std::make_index_sequence<named_formats.size()>());
  definitions.push_back({"format:named(string) optional<Format>", format_by_name});
  definitions.push_back({"Format.validate(string) optional<list<string>>", validate_format});
  return definitions;
}

}  // namespace keelson::cel
