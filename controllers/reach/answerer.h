// controllers/reach/answerer.h: a machine's end of the calls that servers make to it.
#pragma once
#include <memory>
#include <stop_token>
#include <string_view>

#include "api/net/http_client.h"
#include "controllers/reach/reach.h"

namespace keelson::reach {

// On the machine's own socket, this names the user for whom a log or exec request is made.
inline constexpr std::string_view caller_header = "keelson-caller";

// Callable from any thread.
class Answerer {
 public:
  // `routes` reaches this machine's `log` and `exec` routes.
  Answerer(std::shared_ptr<Reach> local, std::unique_ptr<net::HttpClient> routes)
      : local_(std::move(local)), routes_(std::move(routes)) {}

  // Holds one conversation, and returns once the caller has closed the socket.
  void answer(net::WebSocket& caller) const;

 private:
  const std::shared_ptr<Reach> local_;
  const std::unique_ptr<net::HttpClient> routes_;
};

}  // namespace keelson::reach
