#include "controllers/reach/relay.h"

#include <spdlog/spdlog.h>

#include <thread>
#include <tuple>

#include "api/net/pipe.h"
#include "controllers/process/routes.h"
#include "controllers/process/wire.h"

namespace keelson::reach {
namespace {

// To its old node, a Process that has moved looks like one that is gone.
bool has_moved(resource::Client& client, const Place& place) {
  const auto now =
      client.get({controllers::type_of<process::Process>(), place.key.ns, place.key.name});
  return now && resource::uid_of(*now) == place.uid && process::node_of(*now) != place.node;
}

// A node is trusted with the bytes of its own logs, but with none of the reply's headers.
resource::Reply<> relay_log(const net::ExchangePtr& exchange, const Network::Call& call,
                            const Place& place, resource::Client& client,
                            const std::stop_token& stop) {
  const auto offset = shim::parse_integer(call.answer.log_offset);
  if (!offset) return resource::refuse(resource::Reason::unavailable, "the node sent no log");
  const auto pipe = process::respond_with_log(exchange, *offset, place.uid, place.node);
  const std::stop_callback on_stop(stop, [&] {
    pipe->abandon();
    call.socket->close();
  });
  while (const auto bytes = call.socket->receive()) {
    if (bytes->empty() && !has_moved(client, place)) pipe->finish();
    if (bytes->empty() || !pipe->write(*bytes)) break;
  }
  pipe->fail();
  return {};
}

void relay_exec(net::WebSocket& client, net::WebSocket& node, const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [&] { node.close(); });
  const std::jthread input([&] {
    pass_all(client, node);
    node.close();
  });
  bool has_status = false;
  while (const auto message = node.receive()) {
    if (message->empty() || !client.send(*message)) break;
    has_status = has_status || message->front() == process::exec_channel::status;
  }
  if (!has_status) {
    const resource::Status lost(resource::Reason::unavailable,
                                "lost touch with the Process's node");
    std::ignore = client.send(process::exec_channel::status + lost.to_json().dump());
  }
  node.close();
  client.close();
}

std::string query_of(const net::Request& request) {
  std::string query;
  for (const auto& [name, value] : request.query_parameters()) {
    query += fmt::format("{}={}&", net::percent_encode(name), net::percent_encode(value));
  }
  return query;
}

}  // namespace

Relay::Relay(rest::SubresourceRoute local, resource::Client& client, Network& network)
    : local_(std::move(local)),
      is_log_(local_.name == "log"),
      client_(client),
      network_(network),
      streams_(is_log_ ? process::max_log_streams : process::max_exec_streams) {}

rest::SubresourceRoute Relay::route() {
  return {local_.type, local_.name,
          [this](const net::ExchangePtr& exchange, const resource::Ref& ref,
                 const resource::Caller& caller) {
            streams_.run(exchange, [this, exchange, ref, caller](const std::stop_token& stop) {
              return serve(exchange, ref, caller, stop);
            });
          }};
}

resource::Reply<> Relay::serve(const net::ExchangePtr& exchange, const resource::Ref& ref,
                               const resource::Caller& caller, const std::stop_token& stop) {
  const net::Request& request = exchange->request();
  const auto object = client_.get(ref);
  const std::string node = object ? std::string(process::node_of(*object)) : "";
  const std::string uid = object ? std::string(resource::uid_of(*object)) : "";
  const bool is_well_formed = request.method == "GET" &&
                              request.query("uid").value_or(uid) == uid &&
                              (is_log_ || net::wants_websocket(request));
  // This machine's route also words every refusal.
  if (network_.is_here(node) || !is_well_formed) {
    local_.handle(exchange, ref, caller);
    return {};
  }

  Ask ask{.verb = is_log_ ? Ask::Verb::log : Ask::Verb::exec,
          .processes = {{ref.ns, ref.name, uid}},
          .query = query_of(request),
          .caller = caller.name};
  if (is_log_) {
    KEELSON_LET(call, network_.call(node, ask, 2 * ring_time, stop));
    return relay_log(exchange, call, {{ref.ns, ref.name}, uid, node}, client_, stop);
  }
  // Nothing runs for a handshake that is refused.
  const SocketPtr client = process::accept_exec(exchange);
  if (!client) return {};
  spdlog::info("{} runs {:?} in Process {}/{} on node {}", caller.name,
               request.query("command").value_or(""), ref.ns, ref.name, node);
  if (const auto call = network_.call(node, ask, 2 * ring_time, stop)) {
    relay_exec(*client, *call->socket, stop);
  } else {
    std::ignore = client->send(process::exec_channel::status +
                               resource::Status(call.error())
                                   .to_json()
                                   .dump(-1, ' ', false, resource::Json::error_handler_t::replace));
  }
  return {};
}

}  // namespace keelson::reach
