#include "controllers/service/dns_server.h"

#include <sys/epoll.h>

#include <array>
#include <cerrno>
#include <climits>
#include <list>

#include "api/net/socket.h"
#include "controllers/service/acceptor.h"
#include "controllers/service/dns_answer.h"
#include "controllers/shim/posix.h"

namespace keelson::service {
namespace {

constexpr int queries_in_a_turn = 32;
constexpr size_t length_prefix_bytes = 2;
// A port that is free for TCP may be taken for UDP.
constexpr int tries_for_any_port = 16;

struct Responder {
  const Zone& zone;
  size_t turn = 0;

  std::optional<std::string> operator()(std::string_view message, Transport transport) {
    return answer_query(zone, message, transport, turn++);
  }
};

Result<Descriptor> bind_datagrams(const Address& address) {
  Descriptor socket(::socket(address.family(), SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || ::bind(socket.get(), address.get(), address.size()) != 0) {
    return fail(Code::in_use, "cannot listen on {} (UDP): {}", address.endpoint().authority(),
                shim::errno_text());
  }
  // On a wildcard address, a reply must still come from the address that was asked.
  const int on = 1;
  const bool is_v4 = address.family() == AF_INET;
  ::setsockopt(socket.get(), is_v4 ? int{IPPROTO_IP} : int{IPPROTO_IPV6},
               is_v4 ? IP_PKTINFO : IPV6_RECVPKTINFO, &on, sizeof(on));
  return socket;
}

class DatagramPort final : private Poller::Handler {
 public:
  DatagramPort(Poller& poller, Descriptor socket, Responder& respond)
      : Handler(poller), socket_(std::move(socket)), respond_(respond) {}
  ~DatagramPort() override { poller().close(socket_); }

  [[nodiscard]] bool start() { return poller().watch(socket_, EPOLLIN, *this); }

 private:
  void on_ready(int /*socket*/, uint32_t /*events*/) override { on_alarm(); }

  void on_alarm() override {
    for (int i = 0; i < queries_in_a_turn; ++i) {
      if (!serve_one()) return;
    }
    set_alarm({});
  }

  bool serve_one() {
    sockaddr_storage client{};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(in6_pktinfo))> destination{};
    iovec bytes{query_.data(), query_.size()};
    msghdr message{.msg_name = &client,
                   .msg_namelen = sizeof(client),
                   .msg_iov = &bytes,
                   .msg_iovlen = 1,
                   .msg_control = destination.data(),
                   .msg_controllen = destination.size()};
    const ssize_t size = ::recvmsg(socket_.get(), &message, 0);
    if (size < 0) return errno != EAGAIN;
    auto reply = respond_({query_.data(), static_cast<size_t>(size)}, Transport::udp);
    if (!reply) return true;
    bytes = {reply->data(), reply->size()};
    // If there is no room for it, the client asks again.
    ::sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
    return true;
  }

  Descriptor socket_;
  Responder& respond_;
  std::array<char, max_query_bytes + 1> query_{};
};

// Answers queries in order, and reads no more while a reply is unsent.
class DnsConnection final : private Poller::Handler {
 public:
  using List = std::list<DnsConnection>;  // The one that has been idle longest comes first.

  DnsConnection(Poller& poller, Descriptor socket, Responder& respond, List& all,
                net::Duration idle_timeout)
      : Handler(poller),
        socket_(std::move(socket)),
        respond_(respond),
        all_(all),
        idle_timeout_(idle_timeout) {}
  ~DnsConnection() override { poller().close(socket_); }

  void start(List::iterator place) {
    place_ = place;
    note_progress();
    if (!poller().watch(socket_, EPOLLIN | EPOLLOUT, *this)) close();
  }

 private:
  void on_ready(int /*socket*/, uint32_t /*events*/) override { on_alarm(); }

  void on_alarm() override {
    const net::Duration left = deadline_ - net::Clock::now();
    if (left <= net::Duration()) return close();
    for (int i = 0; i < queries_in_a_turn; ++i) {
      const Result<bool> moved = step();
      if (!moved) return close();
      if (!*moved) return set_alarm(deadline_ - net::Clock::now());
    }
    set_alarm({});
  }

  // False if it must wait for the socket.
  Result<bool> step() {
    if (!unsent_.empty()) {
      KEELSON_LET(sent, net::send_some(socket_.get(), unsent_));
      unsent_.erase(0, sent);
      return sent > 0;
    }
    if (received_.size() >= length_prefix_bytes) {
      const size_t size = static_cast<size_t>(static_cast<uint8_t>(received_[0])) << CHAR_BIT |
                          static_cast<uint8_t>(received_[1]);
      if (size > max_query_bytes) return fail(Code::too_large, "the query is too long");
      if (received_.size() >= length_prefix_bytes + size) return answer(size);
    }
    std::array<char, max_query_bytes> buffer{};
    KEELSON_LET(size, net::receive_some(socket_.get(), buffer));
    received_.append(buffer.data(), size);
    return size > 0;
  }

  Result<bool> answer(size_t size) {
    const auto reply =
        respond_(std::string_view(received_).substr(length_prefix_bytes, size), Transport::tcp);
    if (!reply) return fail(Code::invalid_argument, "not a query");
    received_.erase(0, length_prefix_bytes + size);
    unsent_ = {static_cast<char>(reply->size() >> CHAR_BIT), static_cast<char>(reply->size())};
    unsent_ += *reply;
    note_progress();
    return true;
  }

  void note_progress() {
    deadline_ = net::Clock::now() + idle_timeout_;
    all_.splice(all_.end(), all_, place_);
  }

  void close() { all_.erase(place_); }

  Descriptor socket_;
  Responder& respond_;
  List& all_;
  List::iterator place_;
  const net::Duration idle_timeout_;
  Poller::Instant deadline_;
  std::string received_;
  std::string unsent_;
};

class ZoneServer final : public DnsServer {
 public:
  ZoneServer(const Zone& zone, const Address& address, DnsLimits limits,
             std::unique_ptr<Poller> poller)
      : respond_{zone}, address_(address), limits_(limits), poller_(std::move(poller)) {}

  ~ZoneServer() override {
    poller_->run_and_wait([this] {
      datagrams_.reset();
      acceptor_.reset();
      connections_.clear();
    });
  }

  Result<> serve(Descriptor datagrams, Descriptor listener) {
    bool is_serving = false;
    poller_->run_and_wait([&] {
      is_serving = datagrams_.emplace(*poller_, std::move(datagrams), respond_).start();
      acceptor_.emplace(*poller_, std::move(listener),
                        [this](Descriptor client) { take(std::move(client)); });
    });
    if (!is_serving) return fail(Code::unavailable, "cannot wait on another socket");
    return {};
  }

  [[nodiscard]] const Address& address() const override { return address_; }

 private:
  void take(Descriptor client) {
    if (connections_.size() == limits_.max_connections) connections_.pop_front();
    connections_.emplace_back(*poller_, std::move(client), respond_, connections_,
                              limits_.idle_timeout);
    connections_.back().start(std::prev(connections_.end()));
  }

  Responder respond_;
  const Address address_;
  const DnsLimits limits_;
  const std::unique_ptr<Poller> poller_;
  std::optional<DatagramPort> datagrams_;
  std::optional<Acceptor> acceptor_;
  DnsConnection::List connections_;
};

}  // namespace

Result<std::unique_ptr<DnsServer>> DnsServer::start(const Zone& zone, Address address,
                                                    DnsLimits limits) {
  for (int tries = 1;; ++tries) {
    Address bound = address;
    KEELSON_LET(listener, listen_on(bound));
    Result<Descriptor> datagrams = bind_datagrams(bound);
    if (!datagrams && address.port() == 0 && tries < tries_for_any_port) continue;
    if (!datagrams) return fail(datagrams.error());
    KEELSON_LET(poller, Poller::start("keelson-dns"));
    auto server = std::make_unique<ZoneServer>(zone, bound, limits, std::move(poller));
    KEELSON_TRY(server->serve(std::move(*datagrams), std::move(listener)));
    return server;
  }
}

}  // namespace keelson::service
