// api/net/server_exchange.h (internal): the Exchange that both HTTP versions use. It brings calls
// from any thread to the loop, and stands between a protocol and the handler's source and sink.
#pragma once

#include <any>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/exchange.h"
#include "api/net/reactor.h"

namespace keelson::net {

class ServerExchange;

// What an exchange tells its protocol. On the loop, and never after the exchange has closed. None
// of these may close an exchange before it returns.
class Carrier {
 public:
  virtual void on_reply_started(ServerExchange& exchange) = 0;
  virtual void on_reply_woken(ServerExchange& exchange) = 0;
  virtual void on_body_wanted(ServerExchange& exchange) = 0;
  virtual void on_body_taken(ServerExchange& exchange, std::size_t bytes) = 0;
  virtual void on_abort(ServerExchange& exchange) = 0;

 protected:
  ~Carrier() = default;
};

class ServerExchange final : public Exchange, public std::enable_shared_from_this<ServerExchange> {
 public:
  ServerExchange(std::shared_ptr<Reactor> reactor, Carrier& carrier, std::int32_t id);

  [[nodiscard]] const Request& request() const override { return request_; }
  [[nodiscard]] std::any& context() override { return context_; }
  void respond(Response response) override;
  void respond(Response head, std::shared_ptr<BodySource> source) override;
  void wake() override;
  void abort() override;
  void receive(std::shared_ptr<BodySink> sink) override;
  void pause_receiving(bool paused) override;
  void on_close(Task task) override;
  [[nodiscard]] bool closed() const override { return closed_; }
  void post(Task task) override;
  void after(Duration delay, Task task) override;

  // The rest is for the protocol, on the loop.

  [[nodiscard]] std::int32_t id() const { return id_; }
  [[nodiscard]] Request& request_to_fill() { return request_; }
  void dispatch(const Handler& handler);

  void add_body(std::string_view bytes);
  void end_body();
  // After a protocol switch, what follows the request counts as its body.
  void reopen_body();
  // Body that has arrived but that the sink has not been given.
  [[nodiscard]] std::size_t undelivered_bytes() const { return undelivered_.size(); }
  [[nodiscard]] std::size_t held_body_bytes() const;

  [[nodiscard]] bool replying() const { return replying_; }
  [[nodiscard]] bool streamed() const { return source_ != nullptr; }
  // The status and headers; and the trailers, once the source is done.
  [[nodiscard]] const Response& reply() const { return reply_; }
  // False for the replies that HTTP allows no body.
  [[nodiscard]] bool reply_has_body() const;
  // Pulls from the source if everything has been sent and it may have more.
  void refill();
  [[nodiscard]] std::string_view unsent() const;
  void mark_sent(std::size_t bytes) { sent_bytes_ += bytes; }
  // What follows the unsent bytes.
  [[nodiscard]] Pull source_state() const { return source_state_; }

  // The server is stopping: the source's next turn is its last.
  void stop();
  void close();

 private:
  template <typename Action>
  void on_loop(Action action);
  template <typename Call>
  void guard(Call call);
  void start_reply(std::shared_ptr<BodySource> source);
  void resume_source();
  void deliver_body();
  // The whole reply was given without asking for the body, however long it takes to leave.
  [[nodiscard]] bool drops_body() const { return replying_ && !source_ && !sink_; }

  const std::shared_ptr<Reactor> reactor_;
  const std::int32_t id_;
  Request request_;
  std::any context_;
  std::atomic<bool> closed_ = false;
  std::atomic<bool> wake_posted_ = false;
  // The thread that sets this writes `reply_`, which the loop reads once `replying_` is set.
  std::atomic<bool> answered_ = false;
  Response reply_;

  // These belong to the loop.
  Carrier& carrier_;
  std::shared_ptr<BodySource> source_;
  std::size_t sent_bytes_ = 0;
  Pull source_state_ = Pull::done;
  bool replying_ = false;
  bool woken_ = false;
  bool stopping_ = false;
  std::shared_ptr<BodySink> sink_;
  std::string undelivered_;
  bool paused_ = false;
  bool delivering_ = false;
  bool body_ended_ = false;
  bool end_delivered_ = false;
  std::vector<Task> close_notices_;
  std::vector<Timer> timers_;
};

}  // namespace keelson::net
