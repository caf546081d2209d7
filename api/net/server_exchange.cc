#include "api/net/server_exchange.h"

#include <spdlog/spdlog.h>

#include <utility>

namespace keelson::net {

ServerExchange::ServerExchange(std::shared_ptr<Reactor> reactor, Carrier& carrier, std::int32_t id)
    : reactor_(std::move(reactor)), id_(id), carrier_(carrier) {}

template <typename Action>
void ServerExchange::on_loop(Action action) {
  if (closed_) return;
  if (reactor_->is_current()) return action();
  reactor_->post([self = shared_from_this(), action = std::move(action)]() mutable {
    if (!self->closed_) action();
  });
}

// An exception from the handler's code ends this exchange, and must not unwind through nghttp2.
template <typename Call>
void ServerExchange::guard(Call call) {
  try {
    call();
  } catch (const std::exception& error) {
    spdlog::error("{} {} failed: {}", request_.method, request_.path(), error.what());
    if (replying_) return abort();
    respond(text_response(500, "internal error; see the server's log\n"));
  }
}

void ServerExchange::dispatch(const Handler& handler) {
  guard([&] { handler(shared_from_this()); });
}

void ServerExchange::respond(Response response) {
  if (closed_ || answered_.exchange(true)) return;
  reply_ = std::move(response);
  if (reactor_->is_current()) return start_reply(nullptr);
  // Small enough for a Task to hold without allocating.
  reactor_->post([self = shared_from_this()] { self->start_reply(nullptr); });
}

void ServerExchange::respond(Response head, std::shared_ptr<BodySource> source) {
  if (closed_ || answered_.exchange(true)) return;
  reply_ = std::move(head);
  on_loop([this, source = std::move(source)]() mutable { start_reply(std::move(source)); });
}

void ServerExchange::start_reply(std::shared_ptr<BodySource> source) {
  if (closed_) return;
  source_ = std::move(source);
  source_state_ = source_ ? Pull::more : Pull::done;
  replying_ = true;
  if (drops_body()) std::string().swap(undelivered_);
  carrier_.on_reply_started(*this);
}

bool ServerExchange::reply_has_body() const {
  return request_.method != "HEAD" && reply_.status != 204 && reply_.status != 304;
}

void ServerExchange::wake() {
  if (closed_) return;
  if (reactor_->is_current()) return resume_source();
  if (wake_posted_.exchange(true)) return;
  reactor_->post([self = shared_from_this()] {
    self->wake_posted_.exchange(false);
    self->resume_source();
  });
}

void ServerExchange::resume_source() {
  woken_ = true;
  if (closed_ || source_state_ != Pull::idle) return;
  source_state_ = Pull::more;
  carrier_.on_reply_woken(*this);
}

void ServerExchange::refill() {
  if (source_state_ != Pull::more || !unsent().empty()) return;
  std::string& body = reply_.body;
  body.clear();
  sent_bytes_ = 0;
  woken_ = false;
  Pull state = Pull::failed;
  guard([&] {
    const Pull pulled = stopping_ ? source_->stop(body) : source_->pull(body);
    if (pulled == Pull::done) reply_.trailers = source_->trailers();
    state = stopping_ && pulled != Pull::done ? Pull::failed : pulled;
  });
  if (state == Pull::idle && woken_) state = Pull::more;
  if (state == Pull::more && body.empty()) {
    // It is busy but has nothing yet, so let others have a turn.
    state = Pull::idle;
    reactor_->post([self = shared_from_this()] { self->resume_source(); });
  }
  source_state_ = state;
}

std::string_view ServerExchange::unsent() const {
  return std::string_view(reply_.body).substr(sent_bytes_);
}

void ServerExchange::abort() {
  on_loop([this] { carrier_.on_abort(*this); });
}

void ServerExchange::receive(std::shared_ptr<BodySink> sink) {
  on_loop([this, sink = std::move(sink)]() mutable {
    sink_ = std::move(sink);
    end_delivered_ = false;
    carrier_.on_body_wanted(*this);
    deliver_body();
  });
}

void ServerExchange::pause_receiving(bool paused) {
  on_loop([this, paused] {
    // Resuming is posted, so that a source may do it in the middle of its `pull`.
    if (std::exchange(paused_, paused) && !paused) post([this] { deliver_body(); });
  });
}

void ServerExchange::add_body(std::string_view bytes) {
  if (drops_body()) return;
  if (!sink_ || paused_ || !undelivered_.empty()) {
    undelivered_.append(bytes);
    return;
  }
  delivering_ = true;
  guard([&, sink = sink_] { sink->on_data(bytes); });
  delivering_ = false;
  carrier_.on_body_taken(*this, bytes.size());
}

void ServerExchange::end_body() {
  body_ended_ = true;
  deliver_body();
}

void ServerExchange::reopen_body() {
  body_ended_ = false;
  sink_.reset();
}

void ServerExchange::deliver_body() {
  if (!sink_ || paused_ || delivering_) return;
  if (!undelivered_.empty()) add_body(std::exchange(undelivered_, {}));
  if (body_ended_ && !paused_ && !std::exchange(end_delivered_, true)) {
    guard([sink = sink_] { sink->on_end(); });
  }
}

std::size_t ServerExchange::held_body_bytes() const {
  return undelivered_.size() + (sink_ ? sink_->held_bytes() : 0);
}

void ServerExchange::on_close(Task task) {
  if (reactor_->is_current() && !closed_) return close_notices_.push_back(std::move(task));
  reactor_->post([self = shared_from_this(), task = std::move(task)]() mutable {
    if (self->closed_) return task();
    self->close_notices_.push_back(std::move(task));
  });
}

void ServerExchange::post(Task task) {
  reactor_->post([self = shared_from_this(), task = std::move(task)]() mutable {
    if (!self->closed_) self->guard([&task] { task(); });
  });
}

void ServerExchange::after(Duration delay, Task task) {
  on_loop([this, delay, task = std::move(task)]() mutable {
    std::erase_if(timers_, [](const Timer& timer) { return !timer.pending(); });
    timers_.push_back(reactor_->after(
        delay, [this, task = std::move(task)]() mutable { guard([&task] { task(); }); }));
  });
}

void ServerExchange::stop() {
  stopping_ = true;
  resume_source();
}

void ServerExchange::close() {
  if (closed_.exchange(true)) return;
  timers_.clear();
  for (Task& notice : std::exchange(close_notices_, {})) guard([&notice] { notice(); });
  sink_.reset();
  source_.reset();
}

}  // namespace keelson::net
