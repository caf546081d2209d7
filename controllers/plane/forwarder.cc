#include "controllers/plane/forwarder.h"

#include <algorithm>
#include <array>
#include <utility>

#include "api/net/pipe.h"
#include "api/rest/api.h"

namespace keelson::plane {
namespace {

constexpr std::string_view forwarded_header = "keelson-forwarded";

// Without those that describe one connection.
net::Headers end_to_end(const net::Headers& headers) {
  constexpr auto dropped =
      std::to_array<std::string_view>({"connection", "content-length", "date", "expect", "host",
                                       "keep-alive", "te", "transfer-encoding", "upgrade"});
  net::Headers kept;
  headers.for_each([&](std::string_view name, std::string_view value) {
    if (std::ranges::count(dropped, name) == 0) kept.add(name, value);
  });
  return kept;
}

net::ClientRequest onward_request(const net::Request& request, std::string body) {
  net::ClientRequest onward{.method = request.method,
                            .target = request.target,
                            .headers = end_to_end(request.headers),
                            .body = std::move(body)};
  onward.headers.add(forwarded_header, "true");
  // Otherwise a caller whose token is in etcd's header would go on as this instance.
  if (!request.peer->is_owner && !onward.headers.has("authorization")) {
    onward.headers.add("authorization", request.headers.get("token"));
  }
  return onward;
}

void refuse_forwarding(net::Exchange& exchange, resource::Reason reason, std::string message) {
  exchange.respond(rest::status_response({reason, std::move(message)}));
}

void copy_stream(net::ReplyStream& reply, net::Pipe& pipe) {
  while (true) {
    const auto piece = reply.read();
    if (piece && !*piece) return pipe.finish();
    if (!piece || !pipe.write(**piece)) return pipe.fail();
  }
}

}  // namespace

Forwarder::~Forwarder() { workers_.stop(); }

void Forwarder::forward(const net::ExchangePtr& exchange) {
  using resource::Reason;
  if (exchange->request().headers.has(forwarded_header)) {
    return refuse_forwarding(*exchange, Reason::unavailable,
                             "the leader has changed; try again. If this lasts, give each instance "
                             "a --listen or --advertise address that reaches it from the others");
  }
  net::read_body(exchange, max_body_bytes, [this, exchange](Result<std::string> body) {
    if (!body) return refuse_forwarding(*exchange, Reason::too_large, body.error().message);
    const bool accepted = workers_.submit([this, exchange, text = std::move(*body)]() mutable {
      if (const Result<> relayed = relay(exchange, std::move(text)); !relayed) {
        refuse_forwarding(*exchange, Reason::unavailable,
                          "cannot reach the leader: " + relayed.error().message);
      }
    });
    if (accepted) return;
    refuse_forwarding(*exchange, Reason::too_many_requests,
                      "too many requests wait for the leader");
  });
}

void Forwarder::follow_leader() {
  std::unique_lock lock(mutex_);
  if (!link_ || link_->leader == leadership_.leader()) return;
  const std::shared_ptr<Link> old = std::exchange(link_, nullptr);
  lock.unlock();
  old->deposed.request_stop();
}

Result<std::shared_ptr<Forwarder::Link>> Forwarder::link() {
  follow_leader();
  const std::lock_guard lock(mutex_);
  if (link_) return link_;
  const std::optional<leader::Instance> leader = leadership_.leader();
  if (!leader) return fail(Code::unavailable, "the instances are choosing one; try again");
  KEELSON_LET(endpoint, net::Endpoint::parse(leader->url));
  if (!endpoint.tls) return fail(Code::unavailable, "its address, {}, is not HTTPS", leader->url);
  KEELSON_LET(http, net::HttpClient::create(endpoint, peer_options_));
  link_ = std::make_shared<Link>(Link{*leader, std::move(http)});
  return link_;
}

Result<> Forwarder::relay(const net::ExchangePtr& exchange, std::string body) {
  if (exchange->closed()) return {};
  KEELSON_LET(way, link());
  std::stop_source ended;
  exchange->on_close([ended]() mutable { ended.request_stop(); });
  const std::stop_callback on_deposed(way->deposed.get_token(), [&] { ended.request_stop(); });
  net::ClientRequest request = onward_request(exchange->request(), std::move(body));
  request.stop = ended.get_token();

  KEELSON_LET(reply, way->http->open(request));
  net::Response head{.status = reply->head().status, .headers = end_to_end(reply->head().headers)};
  if (!reply->head().headers.has("content-length")) {
    copy_stream(*reply, *net::respond_piped(exchange, std::move(head)));
    return {};
  }
  KEELSON_LET(whole, reply->read_all(request.timeout));
  reply.reset();  // Before the exchange closes, or its connection would be taken for broken off.
  head.body = std::move(whole);
  exchange->respond(std::move(head));
  return {};
}

}  // namespace keelson::plane
