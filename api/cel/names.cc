#include "api/cel/names.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "api/cel/text.h"

namespace keelson::names {
namespace {

constexpr std::size_t max_label_length = 63;
constexpr std::size_t max_subdomain_length = 253;

constexpr std::string_view qualified_rule =
    "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an "
    "alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for "
    "validation is '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";

bool is_lower_or_digit(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }

bool is_dns_word(std::string_view word) {
  return !word.empty() && word.front() != '-' && word.back() != '-' &&
         std::ranges::all_of(word, [](char c) { return is_lower_or_digit(c) || c == '-'; });
}

bool is_dotted_dns_words(std::string_view name) {
  for (auto dot = name.find('.'); dot != std::string_view::npos; dot = name.find('.')) {
    if (!is_dns_word(name.substr(0, dot))) return false;
    name.remove_prefix(dot + 1);
  }
  return is_dns_word(name);
}

bool is_label_word(std::string_view word) {
  return !word.empty() && absl::ascii_isalnum(word.front()) && absl::ascii_isalnum(word.back()) &&
         std::ranges::all_of(word, [](char c) {
           return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
         });
}

Faults length_faults(std::string_view name, std::size_t most) {
  if (name.size() <= most) return {};
  return {fmt::format("must be no more than {} characters", most)};
}

}  // namespace

Faults dns_subdomain(std::string_view name) {
  Faults faults = length_faults(name, max_subdomain_length);
  if (!is_dotted_dns_words(name)) {
    faults.emplace_back(
        "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or "
        "'.', and must start and end with an alphanumeric character (e.g. 'example.com', regex "
        "used for validation is "
        R"('[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*'))");
  }
  return faults;
}

Faults dns_label(std::string_view name) {
  Faults faults = length_faults(name, max_label_length);
  if (is_dns_word(name)) return faults;
  faults.emplace_back(
      is_dotted_dns_words(name)
          ? "must not contain dots"
          : "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', "
            "and must start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', "
            "regex used for validation is '[a-z0-9]([-a-z0-9]*[a-z0-9])?')");
  return faults;
}

Faults dns_1035_label(std::string_view name) {
  Faults faults = length_faults(name, max_label_length);
  if (!is_dns_word(name) || absl::ascii_isdigit(name.front())) {
    faults.emplace_back(
        "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an "
        "alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or "
        "'abc-123', regex used for validation is '[a-z]([-a-z0-9]*[a-z0-9])?')");
  }
  return faults;
}

Faults path_segment(std::string_view name) {
  if (name == "." || name == "..") return {fmt::format("may not be '{}'", name)};
  Faults faults;
  if (!cel::is_utf8(name)) faults.emplace_back("must be valid UTF-8");
  for (const char c : {'/', '%'}) {
    if (name.find(c) != std::string_view::npos) {
      faults.push_back(fmt::format("may not contain '{}'", c));
    }
  }
  return faults;
}

Faults qualified_name(std::string_view name) {
  Faults faults;
  if (const auto slash = name.find('/'); slash != std::string_view::npos) {
    if (name.rfind('/') != slash) {
      return {
          fmt::format("a qualified name {} with an optional DNS subdomain prefix and '/' "
                      "(e.g. 'example.com/MyName')",
                      qualified_rule)};
    }
    faults = slash == 0 ? Faults{"must be non-empty"} : dns_subdomain(name.substr(0, slash));
    for (std::string& fault : faults) fault.insert(0, "prefix part ");
    name.remove_prefix(slash + 1);
  }
  if (name.empty()) faults.emplace_back("name part must be non-empty");
  for (const std::string& fault : length_faults(name, max_label_length)) {
    faults.push_back("name part " + fault);
  }
  if (!is_label_word(name)) faults.push_back(fmt::format("name part {}", qualified_rule));
  return faults;
}

Faults label_value(std::string_view value) {
  Faults faults = length_faults(value, max_label_length);
  if (!value.empty() && !is_label_word(value)) {
    faults.emplace_back(
        "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or "
        "'.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or "
        "'my_value',  or '12345', regex used for validation is "
        "'(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')");
  }
  return faults;
}

Faults prefix(Rule rule, std::string_view start) {
  std::string name(start);
  if (name.size() > 1 && name.back() == '-') name.back() = 'a';
  return rule(name);
}

}  // namespace keelson::names
