#include "controllers/node/identity.h"

#include <absl/random/random.h>
#include <absl/strings/ascii.h>
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "api/cel/names.h"
#include "controllers/shim/posix.h"
#include "store/checksum.h"
#include "store/files.h"

namespace keelson::node {
namespace {

constexpr size_t max_reported_labels = 64;
constexpr const char* loopback_address = "127.0.0.1";

Path identity_path(const Path& data_dir) { return node_directory(data_dir) / "identity"; }

bool is_ip_address(const std::string& text) {
  in6_addr parsed{};
  return text.find('\0') == std::string::npos &&
         (::inet_pton(AF_INET, text.c_str(), &parsed) == 1 ||
          ::inet_pton(AF_INET6, text.c_str(), &parsed) == 1);
}

std::string host_name() {
  utsname system{};
  ::uname(&system);
  std::string_view full = system.nodename;
  const std::string name = absl::AsciiStrToLower(std::string(shim::take_word(full, '.')));
  return is_node_name(name) ? name : "server";
}

int64_t usable_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return ::sysconf(_SC_NPROCESSORS_ONLN);
}

}  // namespace

// A name is also the value of a label, which is the shorter of the two.
bool is_node_name(std::string_view name) {
  return names::dns_subdomain(name).empty() && names::label_value(name).empty();
}

std::string address_for(const std::string& host) {
  const bool is_wildcard = host == "0.0.0.0" || host == "::";
  if (!is_wildcard && is_ip_address(host)) return host;
  ifaddrs* first = nullptr;
  if (host.empty() || host == "localhost" || ::getifaddrs(&first) != 0) return loopback_address;
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET ||
        (entry->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP) {
      continue;
    }
    std::array<char, INET_ADDRSTRLEN> text{};
    const auto* address = reinterpret_cast<const sockaddr_in*>(entry->ifa_addr);
    return ::inet_ntop(AF_INET, &address->sin_addr, text.data(), text.size());
  }
  return loopback_address;
}

Path node_directory(const Path& data_dir) { return data_dir / "node"; }

void Identity::fields(Fields& field) {
  field("name", name);
  field("secret", secret);
}

Result<Identity> Identity::find(const Path& data_dir, const std::string& name) {
  Identity identity;
  if (const auto text = shim::read_path(identity_path(data_dir))) {
    auto stored = controllers::decode_fields<Identity>(Json::parse(*text, nullptr, false));
    if (!stored || stored->secret.empty()) {
      return fail(Code::corrupt, "{} is damaged; remove it, and this machine will be a new node",
                  identity_path(data_dir).native());
    }
    identity = std::move(*stored);
  } else {
    identity = {host_name(), fmt::format("{:016x}", absl::Uniform<uint64_t>(absl::BitGen()))};
  }
  if (!name.empty()) identity.name = name;
  if (is_node_name(identity.name)) return identity;
  return fail(Code::invalid_argument,
              "'{}' cannot name a node: use up to 63 of a-z, 0-9, '-' and '.', with a letter or "
              "digit at each end",
              identity.name);
}

Result<> Identity::save(const Path& data_dir) const {
  const std::string text = controllers::encode_fields(*this).dump();
  if (shim::read_path(identity_path(data_dir)) == text) return {};
  KEELSON_TRY(Files().make_directories(node_directory(data_dir)));
  return Files().replace(identity_path(data_dir), text);
}

std::string Identity::machine() const {
  return fmt::format("{:016x}", checksum(secret + shim::read_path("/etc/machine-id").value_or("")));
}

Facts completed(Facts facts) {
  constexpr int64_t millis_in_a_core = 1000;
  Resources& capacity = facts.capacity;
  if (capacity.cpu_millis == 0) capacity.cpu_millis = usable_cores() * millis_in_a_core;
  if (capacity.memory_bytes == 0) {
    capacity.memory_bytes = int64_t{::sysconf(_SC_PHYS_PAGES)} * ::sysconf(_SC_PAGESIZE);
  }
  if (facts.address.empty()) facts.address = loopback_address;
  return facts;
}

Result<> check_facts(const Facts& facts) {
  if (!is_ip_address(facts.address)) {
    return fail(Code::invalid_argument, "a node's address must be an IP address, not '{}'",
                facts.address);
  }
  if (std::min(facts.capacity.cpu_millis, facts.capacity.memory_bytes) < 0) {
    return fail(Code::invalid_argument, "a node's capacity cannot be negative");
  }
  if (facts.labels.size() > max_reported_labels) {
    return fail(Code::invalid_argument, "a node can report at most {} labels", max_reported_labels);
  }
  for (const auto& [key, value] : facts.labels) {
    names::Faults faults = names::qualified_name(key);
    if (faults.empty()) faults = names::label_value(value);
    if (key == name_label) faults = {"Keelson sets it to the node's name"};
    if (faults.empty()) continue;
    return fail(Code::invalid_argument, "the label {}={} is refused: {}", key, value, faults[0]);
  }
  return {};
}

}  // namespace keelson::node
