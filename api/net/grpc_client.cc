#include "api/net/grpc_client.h"

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "api/net/grpc_link.h"

namespace keelson::net {
namespace {

// With more than this unread, a stream's server is made to wait.
constexpr std::size_t max_unread_bytes = std::size_t{1} << 20U;

class UnaryCall final : public ClientCall {
 public:
  UnaryCall(std::string_view path, const GrpcCallOptions& options, std::size_t max_message_bytes,
            GrpcChannel::Done done)
      : ClientCall(path, options, max_message_bytes), done_(std::move(done)) {}

 private:
  void on_message(std::string_view message) override {
    message_ = message;
    ++messages_;
  }

  void on_end(GrpcStatus status, bool unsent) override {
    if (status.ok() && messages_ != 1) {
      status = {GrpcCode::internal, fmt::format("the server sent {} replies, not one", messages_)};
    }
    std::exchange(done_, nullptr)({std::move(status), std::move(message_), unsent});
  }

  GrpcChannel::Done done_;
  std::string message_;
  std::size_t messages_ = 0;
};

// `read` and `status` are callable from any thread.
class StreamingCall final : public ClientCall {
 public:
  StreamingCall(std::string_view path, const GrpcCallOptions& options,
                std::size_t max_message_bytes, std::shared_ptr<Reactor> reactor,
                std::function<void()> on_ready)
      : ClientCall(path, options, max_message_bytes),
        reactor_(std::move(reactor)),
        on_ready_(std::move(on_ready)) {}

  template <typename Action>
  void post(Action action) {
    reactor_->post(
        [self = shared_from_this(), action = std::move(action)]() mutable { action(*self); });
  }

  std::optional<std::string> read(Duration timeout) {
    std::unique_lock lock(mutex_);
    if (timeout > Duration::zero()) {
      changed_.wait_until(lock, deadline_after(timeout),
                          [this] { return !inbox_.empty() || status_; });
    }
    if (inbox_.empty()) return std::nullopt;
    std::string message = std::move(inbox_.front());
    inbox_.pop_front();
    unread_bytes_ -= sizeof(std::string) + message.size();
    if (holding_back_ && unread_bytes_ <= max_unread_bytes) {
      holding_back_ = false;
      post([](ClientCall& call) { call.resume(); });
    }
    return message;
  }

  [[nodiscard]] std::optional<GrpcStatus> status() {
    const std::lock_guard lock(mutex_);
    return inbox_.empty() ? status_ : std::nullopt;
  }

 private:
  void on_message(std::string_view message) override {
    const std::lock_guard lock(mutex_);
    inbox_.emplace_back(message);
    unread_bytes_ += sizeof(std::string) + message.size();
    announce();
  }

  bool holds_back() override {
    const std::lock_guard lock(mutex_);
    holding_back_ = unread_bytes_ > max_unread_bytes;
    return holding_back_;
  }

  void on_end(GrpcStatus status, bool /*unsent*/) override {
    const std::lock_guard lock(mutex_);
    status_ = std::move(status);
    announce();
  }

  void announce() {
    changed_.notify_all();
    if (!on_ready_ || std::exchange(announced_, true)) return;
    post([this](ClientCall& /*call*/) {
      announced_ = false;
      // After the end it is let go, since it may own this call.
      const auto notify = ended() ? std::exchange(on_ready_, nullptr) : on_ready_;
      notify();
    });
  }

  const std::shared_ptr<Reactor> reactor_;
  std::function<void()> on_ready_;
  bool announced_ = false;

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable changed_;
  std::deque<std::string> inbox_;
  std::size_t unread_bytes_ = 0;
  bool holding_back_ = false;
  std::optional<GrpcStatus> status_;
};

class StreamHandle final : public GrpcClientStream {
 public:
  explicit StreamHandle(std::shared_ptr<StreamingCall> call) : call_(std::move(call)) {}
  ~StreamHandle() override { cancel(); }

  void send(std::string_view message) override {
    call_->post([framed = frame_message(message)](ClientCall& call) mutable {
      call.send(std::move(framed), false);
    });
  }
  void close_send() override {
    call_->post([](ClientCall& call) { call.send({}, true); });
  }
  void cancel() override {
    call_->post(
        [](ClientCall& call) { call.end({GrpcCode::cancelled, "the call was cancelled"}); });
  }
  std::optional<std::string> read(Duration timeout) override { return call_->read(timeout); }
  [[nodiscard]] std::optional<GrpcStatus> status() const override { return call_->status(); }

 private:
  std::shared_ptr<StreamingCall> call_;
};

// Finds each call a connection. For the loop only; tasks share it, so it may outlive its channel.
class Dialer final : public std::enable_shared_from_this<Dialer>, private GrpcLink::Owner {
 public:
  Dialer(std::shared_ptr<Reactor> reactor, Endpoint endpoint, GrpcChannelOptions options,
         TlsContextPtr tls)
      : reactor_(std::move(reactor)),
        endpoint_(std::move(endpoint)),
        options_(std::move(options)),
        tls_(std::move(tls)) {}

  void begin(const std::shared_ptr<ClientCall>& call) {
    if (shut_) return call->end(channel_closed());
    call->arm(*reactor_);
    if (!links_.empty() && links_.back()->takes_calls()) return links_.back()->begin(call);
    waiting_.push_back(call);
    if (!std::exchange(dialing_, true)) dial();
  }

  // Returns the thread that may still be connecting, to be joined off the loop.
  [[nodiscard]] std::jthread shut() {
    shut_ = true;
    end_waiting(channel_closed());
    for (GrpcLink* link : std::exchange(links_, {})) link->close({Code::cancelled, "we closed it"});
    return std::move(connector_);
  }

 private:
  static GrpcStatus channel_closed() { return {GrpcCode::cancelled, "the channel was closed"}; }

  // Looking up a name blocks, so it gets a thread.
  void dial() {
    const auto deadline = deadline_after(options_.connect_timeout);
    connector_ =
        std::jthread([this, deadline, weak = weak_from_this()](const std::stop_token& stop) {
          reactor_->post(
              [weak, deadline, socket = connect_socket(endpoint_, deadline, stop)]() mutable {
                if (const auto self = weak.lock()) self->on_connected(std::move(socket), deadline);
              });
        });
  }

  void on_connected(Result<Descriptor> socket, Clock::time_point deadline) {
    if (shut_) return;
    const auto linked =
        std::move(socket).and_then([&](Descriptor fd) { return link(std::move(fd), deadline); });
    if (!linked) end_waiting({GrpcCode::unavailable, linked.error().message});
  }

  Result<> link(Descriptor socket, Clock::time_point deadline) {
    std::optional<TlsSession> tls;
    if (tls_) {
      KEELSON_LET(session, TlsSession::create(tls_));
      tls = std::move(session);
    }
    const auto link = std::make_shared<GrpcLink>(reactor_, std::move(socket), std::move(tls),
                                                 static_cast<Owner&>(*this), endpoint_, options_);
    links_.push_back(link.get());
    link->start();
    link->set_deadline(deadline - Clock::now());
    return {};
  }

  void on_link_ready(GrpcLink& link) override {
    dialing_ = false;
    for (const auto& call : std::exchange(waiting_, {})) {
      if (!call->ended()) link.begin(call);
    }
  }

  void on_link_closed(GrpcLink& link, const GrpcStatus& status) override {
    std::erase(links_, &link);
    if (!link.ready()) end_waiting(status);
  }

  void end_waiting(const GrpcStatus& status) {
    dialing_ = false;
    for (const auto& call : std::exchange(waiting_, {})) call->end(status);
  }

  const std::shared_ptr<Reactor> reactor_;
  const Endpoint endpoint_;
  const GrpcChannelOptions options_;
  const TlsContextPtr tls_;
  std::vector<GrpcLink*> links_;  // The last is the newest; the others are finishing their calls.
  std::vector<std::shared_ptr<ClientCall>> waiting_;
  bool dialing_ = false;
  bool shut_ = false;
  std::jthread connector_;
};

class Http2Channel final : public GrpcChannel {
 public:
  Http2Channel(Loop& loop, const Endpoint& endpoint, const GrpcChannelOptions& options,
               TlsContextPtr tls)
      : loop_(loop),
        max_message_bytes_(options.max_message_bytes),
        dialer_(std::make_shared<Dialer>(loop.reactor(), endpoint, options, std::move(tls))) {}

  ~Http2Channel() override {
    if (loop_.is_current()) {
      loop_.post([dialer = dialer_] { (void)dialer->shut(); });  // We may be inside a link's call.
      return;
    }
    std::jthread connector;
    loop_.run_and_wait([&] { connector = dialer_->shut(); });
  }

  void start(std::string_view path, std::string_view request, const GrpcCallOptions& options,
             Done done) override {
    auto call = std::make_shared<UnaryCall>(path, options, max_message_bytes_, std::move(done));
    call->send(frame_message(request), true);
    begin(std::move(call));
  }

  std::unique_ptr<GrpcClientStream> open(std::string_view path, const GrpcCallOptions& options,
                                         std::function<void()> on_ready) override {
    const auto call = std::make_shared<StreamingCall>(path, options, max_message_bytes_,
                                                      loop_.reactor(), std::move(on_ready));
    begin(call);
    return std::make_unique<StreamHandle>(call);
  }

 private:
  void begin(std::shared_ptr<ClientCall> call) {
    loop_.post([dialer = dialer_, call = std::move(call)] { dialer->begin(call); });
  }

  Loop& loop_;
  std::size_t max_message_bytes_;
  std::shared_ptr<Dialer> dialer_;
};

}  // namespace

Result<std::unique_ptr<GrpcChannel>> GrpcChannel::create(Loop& loop, const Endpoint& endpoint,
                                                         const GrpcChannelOptions& options) {
  KEELSON_LET(tls, make_client_tls(endpoint, options.tls, "h2"));
  return std::make_unique<Http2Channel>(loop, endpoint, options, tls);
}

GrpcReply GrpcChannel::call(std::string_view path, std::string_view request,
                            const GrpcCallOptions& options) {
  std::promise<GrpcReply> promise;
  auto reply = promise.get_future();
  start(path, request, options, [promise = std::move(promise)](GrpcReply got) mutable {
    promise.set_value(std::move(got));
  });
  return reply.get();
}

}  // namespace keelson::net
