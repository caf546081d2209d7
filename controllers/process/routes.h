// controllers/process/routes.h: the `log` and `exec` subresources of a Process.
//
// Each blocks for as long as its stream lasts, and returns a failure only before it has replied.
#pragma once
#include <stop_token>

#include "api/net/exchange.h"
#include "api/resource/caller.h"
#include "api/resource/client.h"
#include "controllers/process/machine.h"

namespace keelson::process {

struct RouteCall {
  const Machine& machine;
  resource::Client& client;
  net::ExchangePtr exchange;
  resource::Ref ref;
  resource::Caller caller;

  // The Process that was asked about. Paths are made from its name, never from the request's.
  [[nodiscard]] resource::Reply<ProcessObject> process() const;
  // A query parameter that is "true" or "1".
  [[nodiscard]] bool flag(std::string_view name) const;
  // One that is a count; nothing if it is absent.
  [[nodiscard]] resource::Reply<std::optional<int64_t>> count(std::string_view name) const;
};

[[nodiscard]] resource::Reply<> serve_log(const RouteCall& call, const std::stop_token& stop);
[[nodiscard]] resource::Reply<> serve_exec(const RouteCall& call, const std::stop_token& stop);

}  // namespace keelson::process
