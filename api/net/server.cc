#include "api/net/server.h"

#include <absl/container/flat_hash_set.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include "api/net/connection.h"
#include "api/net/server_protocol.h"

namespace keelson::net {

struct Listener::State {
  Endpoint endpoint;
  Descriptor socket;

  ~State() {
    if (endpoint.is_unix()) ::unlink(endpoint.unix_path.c_str());
  }
};

Result<Listener> Listener::bind(const Endpoint& endpoint) {
  Endpoint bound = endpoint;
  KEELSON_LET(socket, bind_socket(bound));
  auto state = std::make_unique<State>();
  state->endpoint = std::move(bound);
  state->socket = std::move(socket);
  return Listener(std::move(state));
}

Listener::Listener(std::unique_ptr<State> state) : state_(std::move(state)) {}
Listener::Listener(Listener&&) noexcept = default;
Listener& Listener::operator=(Listener&&) noexcept = default;
Listener::~Listener() = default;

const Endpoint& Listener::endpoint() const { return state_->endpoint; }

namespace {

constexpr std::string_view http2_preface_start = "PRI * HTTP/2";
constexpr int accepts_per_turn = 32;
constexpr auto accept_retry_delay = std::chrono::milliseconds(100);

// A quarter of the process's descriptors is kept from the network, for the store's files.
std::size_t descriptors_for_tcp() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur / 4 * 3;
}

// What a server's connections share with it. The counts may be read from any thread.
struct ServerShared {
  std::shared_ptr<Reactor> reactor;
  ServerLimits limits;
  std::uint64_t last_connection_id = 0;
  std::atomic<std::uint64_t> received_bytes = 0;
  std::atomic<std::uint64_t> sent_bytes = 0;
  std::atomic<std::size_t> connections = 0;
  std::mutex mutex;
  std::condition_variable all_closed;
};

class ServerConnection;

// One listener with its handler, and the connections that came through it.
struct Door {
  std::optional<Listener> listener;
  Handler handler;
  std::optional<ServerTls> tls;
  std::unique_ptr<Readiness> socket;
  absl::flat_hash_set<ServerConnection*> connections;
  Timer retry;
};

// Speaks whichever version of HTTP the client's first bytes show.
class ServerConnection final : public Connection {
 public:
  ServerConnection(ServerShared& server, Door& door, Accepted accepted,
                   std::optional<TlsSession> tls)
      : Connection(server.reactor, std::move(accepted.socket), std::move(tls)),
        server_(server),
        door_(door),
        peer_(std::make_shared<Peer>(std::move(accepted.peer))) {
    peer_->connection_id = ++server_.last_connection_id;
    door_.connections.insert(this);
    ++server_.connections;
  }

  [[nodiscard]] std::optional<Clock::time_point> idle_since() const {
    return protocol_ ? protocol_->idle_since() : accepted_at_;
  }

  void stop() {
    stopping_ = true;
    protocol_ ? protocol_->stop() : finish();
  }

 private:
  void on_input(std::string_view bytes) override {
    if (protocol_) return protocol_->on_input(bytes);
    first_bytes_ += bytes;
    const bool http2 = first_bytes_.starts_with(http2_preface_start);
    if (!http2 && http2_preface_start.starts_with(first_bytes_)) return;
    if (tls()) tls()->describe(*peer_);
    const ProtocolContext context{reactor(), *this, server_.limits, door_.handler, peer_};
    protocol_ = http2 ? make_http2_server(context) : make_http1_server(context);
    protocol_->on_input(std::exchange(first_bytes_, {}));
  }

  [[nodiscard]] bool wants_input() const override { return !protocol_ || protocol_->wants_input(); }

  [[nodiscard]] bool owes_answer() const override { return protocol_ && protocol_->owes_answer(); }

  [[nodiscard]] bool may_linger() const override { return !stopping_; }

  void advance() override {
    if (protocol_) protocol_->advance();
  }

  void produce(std::string& out) override {
    if (protocol_) protocol_->produce(out);
  }

  void on_traffic(std::size_t received_bytes, std::size_t sent_bytes) override {
    server_.received_bytes.fetch_add(received_bytes, std::memory_order_relaxed);
    server_.sent_bytes.fetch_add(sent_bytes, std::memory_order_relaxed);
  }

  void on_closed(const Error& reason) override {
    spdlog::debug("closed the connection from {}: {}", peer_->address, reason.message);
    if (protocol_) protocol_->close();
    protocol_.reset();
    door_.connections.erase(this);
    const std::lock_guard lock(server_.mutex);
    if (--server_.connections == 0) server_.all_closed.notify_all();
  }

  ServerShared& server_;
  Door& door_;
  std::shared_ptr<Peer> peer_;
  Clock::time_point accepted_at_ = Clock::now();
  std::string first_bytes_;
  std::unique_ptr<ServerProtocol> protocol_;
  bool stopping_ = false;
};

}  // namespace

// The doors belong to the loop.
class Server::Impl {
 public:
  Impl(Loop& loop, const ServerLimits& limits) : loop_(loop) {
    shared_.reactor = loop.reactor();
    shared_.reactor->favour_latency();
    shared_.limits = limits;
  }

  void open(const std::shared_ptr<Door>& door, Descriptor socket) {
    loop_.run_and_wait([&] {
      door->socket = shared_.reactor->watch(std::move(socket));
      doors_.push_back(door);
      await_connection(door);
    });
  }

  void stop(Duration grace) {
    loop_.run_and_wait([this] {
      for (const auto& door : doors_) {
        door->socket.reset();
        door->listener.reset();
        for (ServerConnection* connection : door->connections) connection->stop();
      }
    });
    {
      std::unique_lock lock(shared_.mutex);
      shared_.all_closed.wait_for(lock, grace, [this] { return shared_.connections == 0; });
    }
    loop_.run_and_wait([this] {
      for (const auto& door : std::exchange(doors_, {})) {
        for (ServerConnection* connection : std::exchange(door->connections, {})) {
          connection->close({Code::unavailable, "the server has stopped"});
        }
      }
    });
  }

  [[nodiscard]] ServerStats stats() const {
    return {shared_.connections, shared_.received_bytes, shared_.sent_bytes};
  }

 private:
  // A task that takes up `door` again, unless it has been shut meanwhile.
  Task accept_task(const std::shared_ptr<Door>& door) {
    return [this, weak = std::weak_ptr(door)] {
      if (const auto open = weak.lock(); open && open->socket) accept_connections(open);
    };
  }

  void await_connection(const std::shared_ptr<Door>& door) {
    door->socket->when_readable(accept_task(door));
  }

  void accept_connections(const std::shared_ptr<Door>& door) {
    for (int i = 0; i < accepts_per_turn; ++i) {
      auto accepted = accept_socket(door->socket->fd());
      if (!accepted) {
        warn_rarely("cannot accept a connection: " + accepted.error().message);
        door->retry = loop_.after(accept_retry_delay, accept_task(door));
        return;
      }
      if (!accepted->socket) break;
      admit(*door, std::move(*accepted));
    }
    await_connection(door);
  }

  void admit(Door& door, Accepted accepted) {
    const bool is_unix = door.listener->endpoint().is_unix();
    if (is_unix && !accepted.peer.is_owner) return;
    const bool full = door.connections.size() >= shared_.limits.max_connections ||
                      (!is_unix && shared_.connections >= descriptors_for_tcp());
    if (full && !close_longest_idle(door)) {
      return warn_rarely(fmt::format("refusing connections to {}: {} are open; see also ulimit -n",
                                     door.listener->endpoint().url(), door.connections.size()));
    }
    std::optional<TlsSession> tls;
    if (door.tls) {
      auto session = TlsSession::create(door.tls->current());
      if (!session) return warn_rarely(session.error().message);
      tls = std::move(*session);
    }
    const auto connection =
        std::make_shared<ServerConnection>(shared_, door, std::move(accepted), std::move(tls));
    connection->start();
    connection->set_deadline(shared_.limits.handshake_timeout);
  }

  static bool close_longest_idle(Door& door) {
    ServerConnection* longest = nullptr;
    auto earliest = Clock::time_point::max();
    for (ServerConnection* connection : door.connections) {
      const auto since = connection->idle_since();
      if (!since || *since >= earliest) continue;
      longest = connection;
      earliest = *since;
    }
    if (longest != nullptr) longest->close({Code::overloaded, "a new connection needs its place"});
    return longest != nullptr;
  }

  void warn_rarely(const std::string& text) {
    if (Clock::now() < next_warning_) return;
    next_warning_ = Clock::now() + std::chrono::seconds(10);
    spdlog::warn("{}", text);
  }

  Loop& loop_;
  ServerShared shared_;
  std::vector<std::shared_ptr<Door>> doors_;
  Clock::time_point next_warning_;
};

Server::Server(Loop& loop, const ServerLimits& limits)
    : impl_(std::make_unique<Impl>(loop, limits)) {}

Server::~Server() { stop(); }

Result<void> Server::serve(Listener listener, Handler handler,
                           const std::optional<TlsServerOptions>& tls) {
  const Endpoint& endpoint = listener.endpoint();
  if (endpoint.tls != tls.has_value()) {
    return fail(
        Code::invalid_argument, "{} {}", endpoint.url(),
        tls ? "does not use TLS, but was given a certificate" : "needs a certificate and key");
  }
  const auto door = std::make_shared<Door>();
  if (tls) {
    KEELSON_LET(loaded, ServerTls::load(*tls));
    door->tls = std::move(loaded);
  }
  Descriptor socket = std::move(listener.state_->socket);
  KEELSON_TRY(start_listening(socket.get(), endpoint));
  door->listener = std::move(listener);
  door->handler = std::move(handler);
  impl_->open(door, std::move(socket));
  return {};
}

Result<Endpoint> Server::listen(const Endpoint& endpoint, Handler handler,
                                const std::optional<TlsServerOptions>& tls) {
  KEELSON_LET(listener, Listener::bind(endpoint));
  Endpoint bound = listener.endpoint();
  KEELSON_TRY(serve(std::move(listener), std::move(handler), tls));
  return bound;
}

void Server::stop(Duration grace) { impl_->stop(grace); }

ServerStats Server::stats() const { return impl_->stats(); }

}  // namespace keelson::net
