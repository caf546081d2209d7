// HTTP/1.1 for a server: one request at a time, whose body may still arrive while it is answered.
#include <algorithm>
#include <utility>

#include "api/net/http1_wire.h"
#include "api/net/server_exchange.h"
#include "api/net/server_protocol.h"
#include "api/net/stranger.h"

namespace keelson::net {
namespace {

// Reading ahead this far lets us notice that a client has left while it waits for its answer.
constexpr std::size_t read_ahead_bytes = std::size_t{64} * 1024;

class Http1Server final : public ServerProtocol, private Carrier {
 public:
  explicit Http1Server(ProtocolContext context) : context_(std::move(context)) {}

  void on_input(std::string_view bytes) override {
    if (!input_.empty()) {
      input_.append(bytes);
      return advance();
    }
    parse(bytes);
    input_ = bytes;
  }

  [[nodiscard]] bool wants_input() const override {
    return can_parse() || input_.size() < read_ahead_bytes;
  }

  // Probes such as `echo ... | nc` close their side at once. Any request but a plain read counts as
  // abandoned, since it may be waiting for a lock.
  [[nodiscard]] bool owes_answer() const override {
    if (!exchange_ || exchange_->streamed()) return false;
    return exchange_->replying() || exchange_->request().method == "GET";
  }

  void advance() override {
    std::string_view rest = input_;
    parse(rest);
    input_.erase(0, input_.size() - rest.size());
    if (input_.empty()) input_.shrink_to_fit();
  }

  void produce(std::string& out) override {
    while (exchange_ && out.size() < write_bytes) {
      if (std::exchange(continue_owed_, false)) out += "HTTP/1.1 100 Continue\r\n\r\n";
      if (aborted_) return;
      if (!exchange_->replying()) return;
      if (!std::exchange(head_written_, true)) write_head(out);
      const Pull state = exchange_->reply_has_body() ? write_body(out) : Pull::done;
      if (state == Pull::idle) return;
      if (state == Pull::more) continue;
      end_exchange(state == Pull::done && keep_alive_);
      advance();
    }
  }

  [[nodiscard]] std::optional<Clock::time_point> idle_since() const override {
    return exchange_ && !is_strangers(*exchange_) ? std::nullopt : std::optional(idle_since_);
  }

  void stop() override {
    keep_alive_ = false;
    if (exchange_) return exchange_->stop();
    finish();
  }

  void close() override {
    if (exchange_) std::exchange(exchange_, nullptr)->close();
  }

 private:
  // What the next bytes from the client are.
  enum class Reading : std::uint8_t {
    head,
    body,       // The exchange's; or, once that has ended, to be dropped.
    switched,   // Another protocol's, passed on as they are.
    next_head,  // They wait until the exchange has ended.
    nothing,
  };

  [[nodiscard]] bool can_parse() const {
    if (reading_ == Reading::next_head || reading_ == Reading::nothing) return false;
    return !exchange_ || exchange_->undelivered_bytes() < read_ahead_bytes;
  }

  void parse(std::string_view& input) {
    for (std::size_t offered = 0; !input.empty() && input.size() != offered && can_parse();) {
      offered = input.size();
      if (reading_ == Reading::head) {
        parse_head(input);
      } else if (reading_ == Reading::body) {
        parse_body(input);
      } else {
        exchange_->add_body(std::exchange(input, {}));
      }
    }
  }

  void parse_head(std::string_view& input) {
    if (!parser_) {
      input.remove_prefix(std::min(input.find_first_not_of("\r\n"), input.size()));
      if (input.empty()) return;
      parser_ = Http1Parser::for_request(context_.limits.max_header_bytes);
    }
    const auto parsed = parser_->parse_head(input);
    if (!parsed) return refuse(parsed.error());
    if (parser_->has_head()) return begin_request();
    if (!std::exchange(head_timed_, true)) {
      context_.transport.set_deadline(context_.limits.handshake_timeout);
    }
  }

  void begin_exchange() {
    context_.transport.clear_deadline();
    exchange_ = std::make_shared<ServerExchange>(context_.reactor, static_cast<Carrier&>(*this), 0);
    head_written_ = head_timed_ = false;
  }

  void begin_request() {
    begin_exchange();
    Http1Head& head = parser_->head();
    is_http_1_0_ = head.is_http_1_0;
    keep_alive_ = head.keep_alive;
    awaits_continue_ = !parser_->complete() && has_token(head.headers, "expect", "100-continue");
    exchange_->request_to_fill() = {.method = std::move(head.method),
                                    .target = std::move(head.target),
                                    .headers = std::move(head.headers),
                                    .peer = context_.peer};
    reading_ = Reading::body;
    if (parser_->complete()) end_body();
    exchange_->dispatch(context_.handler);
  }

  void refuse(const Error& error) {
    begin_exchange();
    reading_ = Reading::nothing;
    keep_alive_ = false;
    exchange_->respond(error.code == Code::too_large ? head_too_large(context_.limits)
                                                     : text_response(400, error.message + "\n"));
  }

  void parse_body(std::string_view& input) {
    std::string body;
    if (const auto parsed = parser_->parse_body(input, body); !parsed) {
      reading_ = Reading::nothing;
      keep_alive_ = false;
      if (!exchange_) return finish();
      if (exchange_->replying()) return exchange_->abort();
      return exchange_->respond(text_response(400, parsed.error().message + "\n"));
    }
    if (exchange_ && !body.empty()) exchange_->add_body(body);
    if (reading_ == Reading::body && parser_->complete()) end_body();
  }

  void end_body() {
    parser_.reset();
    awaits_continue_ = false;
    if (!exchange_) return await_request();
    reading_ = Reading::next_head;
    exchange_->end_body();
  }

  void await_request() {
    reading_ = Reading::head;
    context_.transport.set_deadline(context_.limits.idle_timeout);
  }

  void write_head(std::string& out) {
    const Response& reply = exchange_->reply();
    const bool switched = reading_ == Reading::switched;
    chunked_ = exchange_->streamed() && !switched && !is_http_1_0_;
    // Only the connection's end can end an unchunked stream. And a client that was never told to
    // continue may or may not send its body.
    if ((exchange_->streamed() && !chunked_) || awaits_continue_) keep_alive_ = false;
    write_status_line(out, reply.status);
    reply.headers.for_each([&out](std::string_view name, std::string_view value) {
      if (name != "content-length" && name != "transfer-encoding") write_field(out, name, value);
    });
    if (chunked_) {
      write_field(out, "transfer-encoding", "chunked");
    } else if (!exchange_->streamed() && reply.status != 204 && reply.status != 304) {
      write_field(out, "content-length", std::to_string(reply.body.size()));
    }
    if (!switched && (!keep_alive_ || is_http_1_0_)) {
      write_field(out, "connection", keep_alive_ ? "keep-alive" : "close");
    }
    out += "\r\n";
  }

  Pull write_body(std::string& out) {
    exchange_->refill();
    const std::string_view piece = exchange_->unsent().substr(0, write_bytes);
    if (!chunked_) {
      out += piece;
    } else if (!piece.empty()) {
      write_chunk(out, piece);
    }
    exchange_->mark_sent(piece.size());
    if (!exchange_->unsent().empty()) return Pull::more;
    if (chunked_ && exchange_->source_state() == Pull::done) write_chunk(out, {});
    return exchange_->source_state();
  }

  void end_exchange(bool keep_alive) {
    if (!is_strangers(*exchange_)) idle_since_ = Clock::now();
    close();
    if (!keep_alive) return finish();
    if (reading_ == Reading::next_head) return await_request();
    context_.transport.set_deadline(context_.limits.handshake_timeout);  // For the unwanted body.
  }

  void finish() {
    reading_ = Reading::nothing;
    context_.transport.set_deadline(context_.limits.idle_timeout);
    context_.transport.finish();
  }

  void on_reply_started(ServerExchange& exchange) override {
    if (exchange.reply().status == 101 && exchange.streamed()) {
      reading_ = Reading::switched;
      exchange.reopen_body();
    }
    context_.transport.flush_soon();
  }

  void on_reply_woken(ServerExchange& /*exchange*/) override { context_.transport.flush_soon(); }

  void on_body_wanted(ServerExchange& /*exchange*/) override {
    if (head_written_ || !std::exchange(awaits_continue_, false)) return;
    continue_owed_ = true;
    context_.transport.flush_soon();
  }

  void on_body_taken(ServerExchange& /*exchange*/, std::size_t /*bytes*/) override {
    if (!input_.empty()) context_.transport.flush_soon();
  }

  void on_abort(ServerExchange& /*exchange*/) override {
    aborted_ = true;
    reading_ = Reading::nothing;
    context_.transport.set_deadline(Duration::zero());  // The socket may be too full to flush.
  }

  ProtocolContext context_;
  std::string input_;
  std::unique_ptr<Http1Parser> parser_;
  std::shared_ptr<ServerExchange> exchange_;
  Clock::time_point idle_since_ = Clock::now();
  Reading reading_ = Reading::head;
  bool head_timed_ = true;  // The first head is timed from the connection's start.
  bool is_http_1_0_ = false;
  bool keep_alive_ = true;
  bool awaits_continue_ = false;
  bool continue_owed_ = false;
  bool head_written_ = false;
  bool chunked_ = false;
  bool aborted_ = false;
};

}  // namespace

std::unique_ptr<ServerProtocol> make_http1_server(ProtocolContext context) {
  return std::make_unique<Http1Server>(std::move(context));
}

}  // namespace keelson::net
