#include "controllers/process/streams.h"

#include "api/rest/api.h"

namespace keelson::process {
namespace {

resource::Reply<> without_exceptions(const std::function<resource::Reply<>()>& work) {
  try {
    return work();
  } catch (const std::exception& failure) {
    return resource::refuse(resource::Reason::internal, failure.what());
  }
}

}  // namespace

Streams::~Streams() {
  for (Stream& stream : streams_) {
    if (const net::ExchangePtr exchange = stream.exchange.lock()) exchange->abort();
    stream.thread.request_stop();
  }
}

void Streams::run(const net::ExchangePtr& exchange, Body body) {
  const std::lock_guard lock(mutex_);
  streams_.remove_if([](const Stream& stream) { return stream.done.load(); });
  if (streams_.size() >= limit_) {
    return exchange->respond(rest::status_response(
        {resource::Reason::too_many_requests,
         fmt::format("{} such streams are open already; close one and try again", limit_)}));
  }
  std::list<Stream> added(1);  // Counted only once its thread has started.
  Stream& stream = added.front();
  stream.exchange = exchange;
  stream.thread = std::jthread([&stream, exchange, body = std::move(body)](std::stop_token stop) {
    const resource::Reply<> outcome = without_exceptions([&] { return body(stop); });
    if (!outcome) exchange->respond(rest::status_response(outcome.error()));
    stream.done = true;
  });
  exchange->on_close(
      [source = stream.thread.get_stop_source()]() mutable { source.request_stop(); });
  streams_.splice(streams_.end(), added);
}

}  // namespace keelson::process
