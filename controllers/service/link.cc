#include "controllers/service/link.h"

#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>

#include "controllers/service/acceptor.h"

namespace keelson::service {
namespace {

constexpr uint32_t link_events = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLPRI;
// Long enough for a lost SYN to be sent again.
constexpr std::chrono::milliseconds attempt_time(1500);
// When there is no replica, or all have refused.
constexpr std::chrono::milliseconds retry_pause(50);

Descriptor open_stream(const Address& peer) {
  Descriptor socket(::socket(peer.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const auto set = [&](int level, int option, int value) {
    ::setsockopt(socket.get(), level, option, &value, sizeof(value));
  };
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  // A peer on this machine cannot vanish unnoticed. Another is missed within two minutes.
  if (peer.is_loopback()) return socket;
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 10);
  return socket;
}

}  // namespace

void Link::open(Poller& poller, Group& group, Descriptor client, std::shared_ptr<Pool> pool) {
  const std::optional<net::Duration> patience = pool->admit();
  if (!patience) return arm_reset(client);
  Link& link = group.links.emplace_front(poller, group, std::move(client), std::move(pool),
                                         net::Clock::now() + *patience);
  link.place_ = group.links.begin();
  if (!poller.watch(link.client_.socket, link_events, link)) return link.close();
  link.connect();
}

Link::Link(Poller& poller, Group& group, Descriptor client, std::shared_ptr<Pool> pool,
           Poller::Instant deadline)
    : Handler(poller),
      group_(group),
      pool_(std::move(pool)),
      deadline_(deadline),
      client_{.socket = std::move(client)},
      requests_(client_, replica_, group.buffers),
      replies_(replica_, client_, group.buffers) {}

Link::~Link() {
  pool_->leave();
  for (Side* side : {&client_, &replica_}) {
    if (!has_ended_ && side->socket) arm_reset(side->socket);
    poller().close(side->socket);
  }
}

void Link::connect() {
  for (;;) {
    const Poller::Instant now = net::Clock::now();
    if (now >= deadline_) return close();
    if (failures_ == 0 || failures_ <= pool_->size()) choice_ = pool_->choose(now);
    if (!choice_) {
      failures_ = 0;
      return set_alarm(retry_pause);
    }
    if (dial(choice_->address)) {
      return set_alarm(std::min<net::Duration>(attempt_time, deadline_ - now));
    }
    give_up_attempt();
  }
}

bool Link::dial(const Address& address) {
  replica_ = {.socket = open_stream(address)};
  if (!replica_.socket) return false;
  if (::connect(replica_.socket.get(), address.get(), address.size()) != 0 &&
      errno != EINPROGRESS) {
    return false;
  }
  return poller().watch(replica_.socket, link_events, *this);
}

void Link::give_up_attempt() {
  poller().close(replica_.socket);
  pool_->report_failure(*choice_, net::Clock::now());
  choice_.reset();
  ++failures_;
}

void Link::on_ready(int socket, uint32_t events) {
  const bool is_client = socket == client_.socket.get();
  (is_client ? client_ : replica_).note(events);
  if (is_connected_) return pump();
  if (client_.broken) return close();
  if (is_client) return;
  // A replica that accepted, said something and was reset has still answered.
  char first = 0;
  if (replica_.broken && ::recv(socket, &first, 1, MSG_PEEK) <= 0) {
    give_up_attempt();
    return connect();
  }
  is_connected_ = true;
  cancel_alarm();
  pump();
}

void Link::on_alarm() {
  if (is_connected_) return pump();
  if (choice_) give_up_attempt();
  connect();
}

void Link::pump() {
  using State = Flow::State;
  const State requests = requests_.pump();
  const State replies = replies_.pump();
  if (requests == State::failed || replies == State::failed) return close();
  // A failed write takes the socket's error, and what follows reads as a proper end.
  if (client_.broken && requests == State::ended) return close();
  if (replica_.broken && replies == State::ended) return close();
  has_ended_ = requests == State::ended && replies == State::ended;
  if (has_ended_) return close();

  if (requests == State::ended && !std::exchange(replica_was_told_, true)) {
    ::shutdown(replica_.socket.get(), SHUT_WR);
  }
  if (replies == State::ended && !std::exchange(client_was_told_, true)) {
    ::shutdown(client_.socket.get(), SHUT_WR);
  }
  if (requests == State::busy || replies == State::busy) set_alarm({});
}

}  // namespace keelson::service
