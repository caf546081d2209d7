#include "controllers/process/ports.h"

#include <absl/random/random.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

#include "controllers/shim/posix.h"

namespace keelson::process {
namespace {

// Below the range from which Linux numbers outgoing connections.
constexpr int first_free_port = 20000;
constexpr int free_port_count = 12768;

template <typename Address>
bool bind_is_refused(int family, Protocol protocol, const Address& address) {
  const int type = protocol == Protocol::tcp ? SOCK_STREAM : SOCK_DGRAM;
  const shim::Fd socket(::socket(family, type | SOCK_CLOEXEC, 0));
  // Connections that linger after their server has gone do not take a port.
  const int reuse = protocol == Protocol::tcp ? 1 : 0;
  ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse);
  return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
         errno == EADDRINUSE;
}

bool is_bound(const Port& port) {
  const uint16_t number = htons(static_cast<uint16_t>(port.port));
  return bind_is_refused(AF_INET, port.protocol,
                         sockaddr_in{.sin_family = AF_INET, .sin_port = number}) ||
         bind_is_refused(AF_INET6, port.protocol,
                         sockaddr_in6{.sin6_family = AF_INET6, .sin6_port = number});
}

}  // namespace

bool includes_number(const std::vector<Port>& ports, const Port& port) {
  return std::ranges::any_of(ports, [&](const Port& one) {
    return one.port == port.port && one.protocol == port.protocol;
  });
}

const PortBook::Holder* PortBook::find_other_holder(const Key& key, const Port& port) const {
  const auto found = holders_.find({port.protocol, port.port});
  if (found == holders_.end() || found->second.key == key) return nullptr;
  const Holder& holder = found->second;
  return starting_.contains(holder.key) || is_running_(holder.key) ? &holder : nullptr;
}

std::optional<PortBook::Holder> PortBook::other_holder(const Key& key, const Port& port) const {
  const std::lock_guard lock(mutex_);
  const Holder* holder = find_other_holder(key, port);
  return holder != nullptr ? std::optional(*holder) : std::nullopt;
}

Possible<> PortBook::check_one(const Key& key, const Port& port) const {
  if (const Holder* holder = find_other_holder(key, port)) {
    return obstacle("PortInUse", "port {} ({}) belongs to Process {}", port.port, port.name,
                    holder->key.text());
  }
  if (is_bound(port)) return obstacle("PortInUse", "port {} ({}) is in use", port.port, port.name);
  return {};
}

Possible<> PortBook::check(const Key& key, const std::vector<Port>& wanted,
                           const std::vector<Port>& held) const {
  const std::lock_guard lock(mutex_);
  for (const Port& port : wanted) {
    if (port.port != 0 && !includes_number(held, port)) KEELSON_TRY(check_one(key, port));
  }
  return {};
}

// Starts from the number that `port` has, if any.
Possible<int> PortBook::pick(const Key& key, Port port, const std::vector<Port>& chosen) const {
  const auto is_free = [&] {
    const auto holder = holders_.find({port.protocol, port.port});
    return (holder == holders_.end() || holder->second.key == key) &&
           !includes_number(chosen, port) && !is_bound(port);
  };
  if (port.port != 0 && is_free()) return port.port;
  const int start = absl::Uniform(absl::BitGen(), 0, free_port_count);
  for (int step = 0; step < free_port_count; ++step) {
    port.port = first_free_port + (start + step) % free_port_count;
    if (is_free()) return port.port;
  }
  return obstacle("PortInUse", "no port is free for {}", port.name);
}

Possible<std::vector<Port>> PortBook::reserve(const Key& key, std::vector<Port> wanted,
                                              const std::vector<Port>& previous) {
  const std::lock_guard lock(mutex_);
  for (const Port& port : wanted) {
    if (port.port != 0) KEELSON_TRY(check_one(key, port));
  }
  for (Port& port : wanted) {
    if (port.port != 0) continue;
    const auto before = std::ranges::find(previous, port.name, &Port::name);
    const int preferred = before == previous.end() ? 0 : before->port;
    KEELSON_LET(number, pick(key, {port.name, preferred, port.protocol}, wanted));
    port.port = number;
  }
  assign(key, wanted);
  starting_.insert(key);
  return wanted;
}

void PortBook::settle(const Key& key) {
  const std::lock_guard lock(mutex_);
  starting_.erase(key);
}

void PortBook::record(const Key& key, const std::vector<Port>& ports) {
  const std::lock_guard lock(mutex_);
  assign(key, ports);
}

void PortBook::assign(const Key& key, const std::vector<Port>& ports) {
  if (const auto earlier = given_.extract(key)) {
    for (const Port& port : earlier.mapped()) {
      const auto holder = holders_.find({port.protocol, port.port});
      if (holder != holders_.end() && holder->second.key == key) holders_.erase(holder);
    }
  }
  for (const Port& port : ports) holders_[{port.protocol, port.port}] = {key, port};
  if (!ports.empty()) given_[key] = ports;
}

}  // namespace keelson::process
