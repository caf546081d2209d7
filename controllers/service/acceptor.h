// controllers/service/acceptor.h: takes the connections of a listening socket.
#pragma once
#include <functional>

#include "controllers/service/address.h"
#include "controllers/service/poller.h"

namespace keelson::service {

// Sets the port of `address` to the one that it got.
[[nodiscard]] Result<Descriptor> listen_on(Address& address);

// Makes closing the socket a reset, so that its peer cannot mistake a failure for the end.
void arm_reset(const Descriptor& socket);

// For the poller's thread. It resets new connections while half of the process's descriptors are
// taken, which leaves the rest to the API and the store.
class Acceptor final : private Poller::Handler {
 public:
  Acceptor(Poller& poller, Descriptor listener, std::function<void(Descriptor)> take);
  ~Acceptor() override;

 private:
  void on_ready(int socket, uint32_t events) override;
  void on_alarm() override;

  Descriptor listener_;
  const std::function<void(Descriptor)> take_;
  const uint64_t descriptor_limit_;
  bool is_watched_ = false;
};

}  // namespace keelson::service
