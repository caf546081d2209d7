#include "api/net/http_client.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "api/net/blocking_socket.h"
#include "api/net/client_websocket.h"
#include "api/net/http1_wire.h"
#include "api/net/reactor.h"
#include "api/net/websocket_codec.h"

namespace keelson::net {
namespace {

constexpr std::uint32_t max_reply_head_bytes = 1U << 20U;
constexpr std::size_t max_idle_connections = 32;
// Well short of a server's patience, so that no write meets a connection just as it is closed.
constexpr auto max_idle_time = std::chrono::seconds(45);

using SocketPtr = std::unique_ptr<BlockingSocket>;

// Callable from any thread.
class IdleConnections {
 public:
  // Null if there is none.
  SocketPtr take() {
    const std::lock_guard lock(mutex_);
    while (!idle_.empty()) {
      auto [socket, since] = std::move(idle_.back());
      idle_.pop_back();
      if (Clock::now() - since < max_idle_time && !socket->has_input()) return std::move(socket);
    }
    return nullptr;
  }

  void keep(SocketPtr socket) {
    const std::lock_guard lock(mutex_);
    if (idle_.size() < max_idle_connections) idle_.emplace_back(std::move(socket), Clock::now());
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<SocketPtr, Clock::time_point>> idle_;
};

// One request on one connection, which is kept for reuse if the reply was read to its end.
class Http1Reply final : public ReplyStream {
 public:
  struct Origin {
    std::string url;
    std::size_t max_body_bytes = 0;
    IdleConnections idle;
  };

  Http1Reply(std::shared_ptr<Origin> origin, SocketPtr socket, const std::stop_token& stop)
      : origin_(std::move(origin)), socket_(std::move(socket)) {
    on_stop_.emplace(stop, [this] { cancel(); });
  }

  ~Http1Reply() override {
    on_stop_.reset();
    if (socket_ && reusable_ && !cancelled_ && parser_->complete() && input_.empty()) {
      origin_->idle.keep(std::move(socket_));
    }
  }

  Result<> start(std::string_view request, bool is_head, Clock::time_point deadline) {
    const auto written = socket_->write(request, deadline);
    // A server that broke off a request may have said why.
    do {
      parser_ = Http1Parser::for_response(max_reply_head_bytes, is_head);
      KEELSON_TRY(read_head(deadline));
    } while (parser_->head().status / 100 == 1 && parser_->head().status != 101);
    head_ = {.status = parser_->head().status, .headers = std::move(parser_->head().headers)};
    reusable_ = written && parser_->head().keep_alive && head_.status != 101;
    return {};
  }

  [[nodiscard]] const Response& head() const override { return head_; }

  Result<std::optional<std::string>> read(Duration timeout) override {
    const auto deadline = deadline_after(timeout);
    drop_read_lines();
    while (body_.empty() && !parser_->complete()) KEELSON_TRY(read_more_body(deadline));
    return take_rest();
  }

  Result<std::optional<std::string>> read_line(Duration timeout) override {
    const auto deadline = deadline_after(timeout);
    std::size_t end = body_.find('\n', line_start_);
    while (end == std::string::npos) {
      drop_read_lines();
      if (parser_->complete()) return take_rest();
      const std::size_t searched = body_.size();
      KEELSON_TRY(read_more_body(deadline));
      end = body_.find('\n', searched);
    }
    const std::size_t start = std::exchange(line_start_, end + 1);
    return body_.substr(start, end - start);
  }

  Result<std::string> read_all(Duration timeout) override {
    const auto deadline = deadline_after(timeout);
    drop_read_lines();
    while (!parser_->complete()) KEELSON_TRY(read_more_body(deadline));
    return std::exchange(body_, {});
  }

  void cancel() override {
    cancelled_ = true;
    socket_->interrupt();
  }

  std::shared_ptr<WebSocket> into_websocket(const std::stop_token& stop) {
    on_stop_.reset();
    return make_client_websocket(std::move(socket_), input_, stop);
  }

 private:
  Result<> read_head(Clock::time_point deadline) {
    while (true) {
      KEELSON_TRY(parse([this](std::string_view& rest) { return parser_->parse_head(rest); }));
      if (parser_->has_head()) return {};
      if (const auto read = socket_->read(input_, deadline); !read) return broken(read.error());
    }
  }

  // Returns once the body has grown or is complete.
  Result<> read_more_body(Clock::time_point deadline) {
    for (const std::size_t before = body_.size(); !cancelled_;) {
      KEELSON_TRY(
          parse([this](std::string_view& rest) { return parser_->parse_body(rest, body_); }));
      if (body_.size() > origin_->max_body_bytes) {
        return fail(Code::too_large, "the reply from {} is larger than the limit of {} bytes",
                    origin_->url, origin_->max_body_bytes);
      }
      if (body_.size() > before || parser_->complete()) return {};
      const auto read = socket_->read(input_, deadline);
      if (read) continue;
      if (read.error().code == Code::not_found && !cancelled_) parser_->end_input();
      if (!parser_->complete()) return broken(read.error());
    }
    return broken({});
  }

  template <typename Step>
  Result<> parse(Step step) {
    std::string_view rest = input_;
    const Result<> parsed = step(rest);
    input_.erase(0, input_.size() - rest.size());
    if (!parsed) return broken(parsed.error());
    return {};
  }

  [[nodiscard]] tl::unexpected<Error> broken(const Error& cause) const {
    if (cancelled_) return fail(Code::cancelled, "the request to {} was cancelled", origin_->url);
    return fail(cause.code == Code::timeout ? Code::timeout : Code::unavailable,
                "the request to {} failed: {}", origin_->url, cause.message);
  }

  void drop_read_lines() { body_.erase(0, std::exchange(line_start_, 0)); }

  std::optional<std::string> take_rest() {
    if (body_.empty()) return std::nullopt;
    return std::exchange(body_, {});
  }

  std::shared_ptr<Origin> origin_;
  SocketPtr socket_;
  std::unique_ptr<Http1Parser> parser_;
  std::string input_;
  Response head_;
  std::string body_;
  std::size_t line_start_ = 0;
  bool reusable_ = false;
  std::atomic<bool> cancelled_ = false;
  std::optional<std::stop_callback<std::function<void()>>> on_stop_;
};

bool is_one_word(std::string_view text) {
  return !text.empty() &&
         std::ranges::none_of(text, [](unsigned char c) { return c <= ' ' || c == 0x7f; });
}

class Http1Client final : public HttpClient {
 public:
  Http1Client(Endpoint endpoint, const HttpClientOptions& options, TlsContextPtr tls)
      : endpoint_(std::move(endpoint)),
        headers_(options.headers),
        connect_timeout_(options.connect_timeout),
        tls_(std::move(tls)) {
    origin_->url = endpoint_.url();
    origin_->max_body_bytes = options.max_body_bytes;
    if (!headers_.has("host")) headers_.add("host", endpoint_.authority());
  }

  Result<Response> send(const ClientRequest& request) override {
    const auto deadline = deadline_after(request.timeout);
    KEELSON_LET(reply, start(request, deadline));
    return read_whole(*reply, deadline);
  }

  Result<std::unique_ptr<ReplyStream>> open(const ClientRequest& request) override {
    KEELSON_LET(reply, start(request, deadline_after(request.timeout)));
    return std::move(reply);
  }

  Result<Upgrade> open_websocket(const ClientRequest& plain,
                                 std::string_view subprotocol) override {
    const std::string key = make_websocket_key();
    ClientRequest request = plain;
    request.headers.add("connection", "Upgrade");
    request.headers.add("upgrade", "websocket");
    request.headers.add("sec-websocket-version", "13");
    request.headers.add("sec-websocket-key", key);
    if (!subprotocol.empty()) request.headers.add("sec-websocket-protocol", subprotocol);
    const auto deadline = deadline_after(request.timeout);
    KEELSON_LET(reply, start(request, deadline));
    if (reply->head().status != 101) {
      KEELSON_LET(refusal, read_whole(*reply, deadline));
      return Upgrade{.response = std::move(refusal)};
    }
    if (reply->head().headers.get("sec-websocket-accept") != websocket_accept_value(key)) {
      return fail(Code::unavailable, "{} answered the WebSocket handshake wrongly", origin_->url);
    }
    return Upgrade{.response = reply->head(), .socket = reply->into_websocket(request.stop)};
  }

 private:
  static Result<Response> read_whole(Http1Reply& reply, Clock::time_point deadline) {
    KEELSON_LET(body, reply.read_all(deadline - Clock::now()));
    Response response = reply.head();
    response.body = std::move(body);
    return response;
  }

  Result<std::unique_ptr<Http1Reply>> start(const ClientRequest& request,
                                            Clock::time_point deadline) {
    if (!is_one_word(request.method) || !is_one_word(request.target)) {
      return fail(Code::invalid_argument, "a request's method and target may hold no blanks");
    }
    const std::string bytes = serialize(request);
    const bool is_head = request.method == "HEAD";
    const auto attempt = [&](SocketPtr socket) -> Result<std::unique_ptr<Http1Reply>> {
      auto reply = std::make_unique<Http1Reply>(origin_, std::move(socket), request.stop);
      KEELSON_TRY(reply->start(bytes, is_head, deadline));
      return reply;
    };
    if (SocketPtr kept = origin_->idle.take()) {
      auto reply = attempt(std::move(kept));
      const bool repeatable = is_head || request.method == "GET";
      if (reply || !repeatable || reply.error().code != Code::unavailable) return reply;
    }
    auto socket = BlockingSocket::connect(
        endpoint_, tls_, std::min(deadline, deadline_after(connect_timeout_)), request.stop);
    if (request.stop.stop_requested()) {
      return fail(Code::cancelled, "the request to {} was cancelled", origin_->url);
    }
    return std::move(socket).and_then(attempt);
  }

  [[nodiscard]] std::string serialize(const ClientRequest& request) const {
    std::string out = fmt::format("{} {} HTTP/1.1\r\n", request.method, request.target);
    headers_.for_each([&](std::string_view name, std::string_view value) {
      if (!request.headers.has(name)) write_field(out, name, value);
    });
    request.headers.for_each([&](std::string_view name, std::string_view value) {
      if (name != "content-length" && name != "transfer-encoding") write_field(out, name, value);
    });
    if (!request.body.empty() || (request.method != "GET" && request.method != "HEAD")) {
      write_field(out, "content-length", std::to_string(request.body.size()));
    }
    out.append("\r\n").append(request.body);
    return out;
  }

  Endpoint endpoint_;
  Headers headers_;
  Duration connect_timeout_;
  TlsContextPtr tls_;
  std::shared_ptr<Http1Reply::Origin> origin_ = std::make_shared<Http1Reply::Origin>();
};

}  // namespace

Result<std::unique_ptr<HttpClient>> HttpClient::create(const Endpoint& endpoint,
                                                       const HttpClientOptions& options) {
  KEELSON_LET(tls, make_client_tls(endpoint, options.tls, "http/1.1"));
  return std::make_unique<Http1Client>(endpoint, options, tls);
}

}  // namespace keelson::net
