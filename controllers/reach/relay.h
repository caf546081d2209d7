// controllers/reach/relay.h: the `log` and `exec` routes of a Process on any node.
#pragma once
#include <stop_token>

#include "api/resource/client.h"
#include "api/rest/api.h"
#include "controllers/process/streams.h"
#include "controllers/reach/network.h"

namespace keelson::reach {

// Callable from any thread. Destroying it ends its streams; stop the server first.
class Relay {
 public:
  // `local` is either route for this machine. The client and the network must outlive the relay.
  Relay(rest::SubresourceRoute local, resource::Client& client, Network& network);

  [[nodiscard]] rest::SubresourceRoute route();

 private:
  [[nodiscard]] resource::Reply<> serve(const net::ExchangePtr& exchange, const resource::Ref& ref,
                                        const resource::Caller& caller,
                                        const std::stop_token& stop);

  const rest::SubresourceRoute local_;
  const bool is_log_;
  resource::Client& client_;
  Network& network_;
  process::Streams streams_;
};

}  // namespace keelson::reach
