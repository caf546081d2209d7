#include "controllers/service/acceptor.h"

#include <sys/epoll.h>
#include <sys/resource.h>

#include <cerrno>

#include "api/net/socket.h"

namespace keelson::service {
namespace {

constexpr int accepts_in_a_turn = 64;
constexpr std::chrono::milliseconds starved_pause(100);

uint64_t half_of_the_descriptors() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 2;
}

}  // namespace

Result<Descriptor> listen_on(Address& address) {
  net::Endpoint endpoint = address.endpoint();
  auto socket = net::bind_socket(endpoint);
  const Result<> listening =
      socket ? net::start_listening(socket->get(), endpoint) : Result<>(fail(socket.error()));
  if (!listening) {
    // The network layer names its listeners by URL, and this one need not speak HTTP.
    Error error = listening.error();
    const std::string url = endpoint.url();
    const size_t place = error.message.find(url);
    if (place != std::string::npos) error.message.replace(place, url.size(), endpoint.authority());
    return fail(std::move(error));
  }
  address = address.with_port(endpoint.port);
  return socket;
}

void arm_reset(const Descriptor& socket) {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

Acceptor::Acceptor(Poller& poller, Descriptor listener, std::function<void(Descriptor)> take)
    : Handler(poller),
      listener_(std::move(listener)),
      take_(std::move(take)),
      descriptor_limit_(half_of_the_descriptors()) {
  set_alarm({});
}

Acceptor::~Acceptor() {
  // Frees the port even while a child that is being spawned holds the descriptor.
  ::shutdown(listener_.get(), SHUT_RDWR);
  poller().close(listener_);
}

void Acceptor::on_ready(int /*socket*/, uint32_t /*events*/) {
  for (int i = 0; i < accepts_in_a_turn; ++i) {
    Descriptor socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket && errno == EAGAIN) return;
    if (!socket && errno == ECONNABORTED) continue;
    if (!socket) return set_alarm(starved_pause);
    // The kernel gives out the lowest free number, so this one says how many are taken.
    if (static_cast<uint64_t>(socket.get()) >= descriptor_limit_) {
      arm_reset(socket);
    } else {
      take_(std::move(socket));
    }
  }
  set_alarm({});
}

void Acceptor::on_alarm() {
  is_watched_ = is_watched_ || poller().watch(listener_, EPOLLIN, *this);
  if (!is_watched_) return set_alarm(starved_pause);
  on_ready(listener_.get(), EPOLLIN);
}

}  // namespace keelson::service
