#include "controllers/service/zone.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace keelson::service {
namespace {

constexpr size_t max_dns_label_bytes = 63;
constexpr size_t max_dns_name_bytes = 253;

std::vector<std::string> labels_in(std::string_view dotted) {
  return absl::StrSplit(std::string(dotted), '.');
}

}  // namespace

std::string top_down(std::string_view dotted) {
  std::string name;
  for (const std::string& label : labels_in(dotted)) name.insert(0, label + '.');
  return absl::AsciiStrToLower(name);
}

bool is_dns_name(std::string_view dotted) {
  const auto is_plain = [](unsigned char byte) {
    return absl::ascii_isalnum(byte) || byte == '-' || byte == '_';
  };
  return dotted.size() <= max_dns_name_bytes &&
         std::ranges::all_of(labels_in(dotted), [&](const std::string& label) {
           return !label.empty() && label.size() <= max_dns_label_bytes &&
                  std::ranges::all_of(label, is_plain);
         });
}

Zone::Zone(std::string domain) : domain_(std::move(domain)), apex_(top_down(domain_)) {}

void Zone::replace(std::string_view top, Names names) {
  decltype(names_) fresh;
  for (auto& [name, records] : names) {
    std::erase_if(records.servers, [](const auto& server) { return !is_dns_name(server.name); });
    if (!is_dns_name(name)) continue;
    fresh[top_down(name)] = std::make_shared<const Records>(std::move(records));
  }
  const std::string prefix = top_down(top);
  const std::lock_guard lock(mutex_);
  auto old = names_.lower_bound(prefix);
  while (old != names_.end() && old->first.starts_with(prefix)) old = names_.erase(old);
  names_.merge(fresh);
}

std::shared_ptr<const Records> Zone::find(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  const auto found = names_.lower_bound(name);
  if (found == names_.end() || !found->first.starts_with(name)) {
    return name == apex_ ? no_records_ : nullptr;
  }
  return found->first == name ? found->second : no_records_;
}

}  // namespace keelson::service
