// tools/drill/lab/proxy.h: a link between two programs that can be cut and mended.
#pragma once
#include <memory>

#include "api/net/endpoint.h"

namespace keelson::drill {

enum class LinkState {
  open,
  silent,    // Nothing passes, and nobody is told. What was sent arrives once it opens again.
  refusing,  // Connections are broken, and new ones are closed at once.
};

// Passes bytes on unread, so TLS goes through. Callable from any thread.
class Proxy {
 public:
  // `listen` is a loopback port (0 picks one) or a Unix socket.
  [[nodiscard]] static Result<std::unique_ptr<Proxy>> open(net::Endpoint listen,
                                                           net::Endpoint target);
  virtual ~Proxy() = default;

  [[nodiscard]] virtual const net::Endpoint& endpoint() const = 0;
  virtual void set(LinkState state) = 0;  // In force when it returns.
};

}  // namespace keelson::drill
