#include "tools/drill/lab/proxy.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <list>
#include <mutex>
#include <thread>

#include "api/net/socket.h"

namespace keelson::drill {
namespace {

// One direction of a connection. It reads only when all that it has read is sent.
struct Flow {
  std::string pending;
  bool ended = false;

  [[nodiscard]] bool wants_input() const { return !ended && pending.empty(); }

  // False if the connection is broken.
  bool pump(int from, int to) {
    if (wants_input()) {
      std::array<char, 32768> buffer;
      const Result<size_t> got = net::receive_some(from, buffer);
      if (!got && got.error().code != Code::not_found) return false;
      if (got) {
        pending.assign(buffer.data(), *got);
      } else {
        ended = true;
        ::shutdown(to, SHUT_WR);
      }
    }
    if (pending.empty()) return true;
    const Result<size_t> sent = net::send_some(to, pending);
    if (sent) pending.erase(0, *sent);
    return sent.has_value();
  }
};

struct Relayed {
  Descriptor near;
  Descriptor far;
  Flow outward;
  Flow inward;
};

// A socket that is not waited for is left out, since poll would report its end without cease.
pollfd interest(const Descriptor& socket, const Flow& from_it, const Flow& to_it) {
  const auto events = static_cast<short>((from_it.wants_input() ? POLLIN : 0) |
                                         (to_it.pending.empty() ? 0 : POLLOUT));
  return {events == 0 ? -1 : socket.get(), events};
}

class ThreadProxy final : public Proxy {
 public:
  ThreadProxy(Descriptor listener, net::Endpoint endpoint, net::Endpoint target)
      : listener_(std::move(listener)),
        endpoint_(std::move(endpoint)),
        target_(std::move(target)),
        thread_([this](const std::stop_token& stop) { relay(stop); }) {}

  [[nodiscard]] const net::Endpoint& endpoint() const override { return endpoint_; }

  void set(LinkState state) override {
    const std::lock_guard lock(mutex_);
    state_ = state;
    wake();
  }

 private:
  void wake() const { ::eventfd_write(wake_.get(), 1); }

  void relay(const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { wake(); });
    while (!stop.stop_requested()) {
      std::vector<pollfd> events = work(stop);
      ::poll(events.data(), events.size(), -1);
      eventfd_t ignored = 0;
      ::eventfd_read(wake_.get(), &ignored);
    }
  }

  // Does what can be done now, and returns what to wait for.
  std::vector<pollfd> work(const std::stop_token& stop) {
    const std::lock_guard lock(mutex_);
    std::vector<pollfd> events = {{wake_.get(), POLLIN}};
    if (state_ == LinkState::silent) return events;
    if (state_ == LinkState::refusing) connections_.clear();
    accept_all(stop);
    std::erase_if(connections_, [](Relayed& each) {
      const bool whole = each.outward.pump(each.near.get(), each.far.get()) &&
                         each.inward.pump(each.far.get(), each.near.get());
      return !whole || (each.outward.ended && each.inward.ended);
    });
    events.reserve(2 * connections_.size() + 2);
    events.push_back({listener_.get(), POLLIN});
    for (const Relayed& each : connections_) {
      events.push_back(interest(each.near, each.outward, each.inward));
      events.push_back(interest(each.far, each.inward, each.outward));
    }
    return events;
  }

  void accept_all(const std::stop_token& stop) {
    while (true) {
      Result<net::Accepted> accepted = net::accept_socket(listener_.get());
      if (!accepted || !accepted->socket) return;
      if (state_ == LinkState::refusing) continue;
      // The target is on this machine, so it answers at once unless its queue is full.
      auto far = net::connect_socket(target_, net::Clock::now() + std::chrono::seconds(1), stop);
      if (far) connections_.push_back({std::move(accepted->socket), std::move(*far)});
    }
  }

  const Descriptor listener_;
  const Descriptor wake_{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  const net::Endpoint endpoint_;
  const net::Endpoint target_;
  std::mutex mutex_;  // Guards the state, and is held while bytes move.
  LinkState state_ = LinkState::open;
  std::list<Relayed> connections_;
  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Proxy>> Proxy::open(net::Endpoint listen, net::Endpoint target) {
  KEELSON_LET(listener, net::bind_socket(listen));
  KEELSON_TRY(net::start_listening(listener.get(), listen));
  return std::make_unique<ThreadProxy>(std::move(listener), std::move(listen), std::move(target));
}

}  // namespace keelson::drill
