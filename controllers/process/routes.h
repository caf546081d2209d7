// controllers/process/routes.h: the `log` and `exec` subresources of a Process.
//
// Each blocks for as long as its stream lasts, and returns a failure only before it has replied.
#pragma once
#include <stop_token>

#include "api/net/exchange.h"
#include "api/net/pipe.h"
#include "api/net/websocket.h"
#include "api/resource/caller.h"
#include "api/resource/client.h"
#include "controllers/process/machine.h"

namespace keelson::process {

// Counted apart, so that readers of logs cannot keep an admin from running a command.
inline constexpr size_t max_log_streams = 512;
inline constexpr size_t max_exec_streams = 128;

struct RouteCall {
  const Machine& machine;
  resource::Client& client;
  net::ExchangePtr exchange;
  resource::Ref ref;
  resource::Caller caller;
  std::string node;  // This machine.

  // The Process that was asked about. Paths are made from its name, never from the request's.
  [[nodiscard]] resource::Reply<ProcessObject> process() const;
  // A query parameter that is "true" or "1".
  [[nodiscard]] bool flag(std::string_view name) const;
  // One that is a count; nothing if it is absent.
  [[nodiscard]] resource::Reply<std::optional<int64_t>> count(std::string_view name) const;
};

// The node that a Process is placed on. May be empty.
[[nodiscard]] inline std::string_view node_of(const Json& process) {
  return resource::text_of(resource::member(process, "status", "node"));
}

// How each reply begins, also when another node supplies the rest. A refused handshake gives null.
[[nodiscard]] std::shared_ptr<net::Pipe> respond_with_log(const net::ExchangePtr& exchange,
                                                          int64_t offset, const std::string& uid,
                                                          const std::string& node);
[[nodiscard]] std::shared_ptr<net::WebSocket> accept_exec(const net::ExchangePtr& exchange);

[[nodiscard]] resource::Reply<> serve_log(const RouteCall& call, const std::stop_token& stop);
[[nodiscard]] resource::Reply<> serve_exec(const RouteCall& call, const std::stop_token& stop);

}  // namespace keelson::process
