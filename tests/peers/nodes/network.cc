#include "tests/peers/nodes/network.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>

#include <cerrno>
#include <system_error>

#include "store/result.h"
#include "tests/support/child.h"

namespace keelson::test {
namespace {

Descriptor present_network() {
  return Descriptor(::open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC));
}

void enter_network(const Descriptor& space) {
  invariant(::setns(space.get(), CLONE_NEWNET) == 0, "a test can enter its own network namespaces");
}

}  // namespace

Network::Visit::Visit(const Network& network, size_t machine) : network_(network) {
  enter_network(network.spaces_.at(machine));
}

Network::Visit::~Visit() { enter_network(network_.home_); }

Network::Network(size_t machines) : home_(present_network()) {
  spaces_.reserve(machines + 1);
  for (size_t i = 0; i <= machines; ++i) {
    if (::unshare(CLONE_NEWNET) != 0) {
      throw std::system_error(errno, std::generic_category(), "network namespaces need root");
    }
    spaces_.push_back(present_network());
    enter_network(home_);
  }
  ip(machines, "link add switch up type bridge\n");
  for (size_t i = 0; i < machines; ++i) {
    ip(machines,
       fmt::format(
           "link add port{} up master switch type veth peer name eth0 netns /proc/{}/fd/{}\n", i,
           ::getpid(), spaces_[i].get()));
    ip(i, fmt::format("link set lo up\naddress add {}/24 dev eth0\nlink set eth0 up\n",
                      address_of(i)));
  }
}

std::string Network::address_of(size_t machine) { return fmt::format("10.77.0.{}", machine + 1); }

void Network::cut(size_t machine) const {
  ip(spaces_.size() - 1, fmt::format("link set port{} nomaster\n", machine));
}

void Network::mend(size_t machine) const {
  ip(spaces_.size() - 1, fmt::format("link set port{} master switch\n", machine));
}

void Network::ip(size_t machine, const std::string& commands) const {
  const Visit visit(*this, machine);
  run_ok({.words = {"ip", "-batch", "-"}, .input = commands});
}

}  // namespace keelson::test
