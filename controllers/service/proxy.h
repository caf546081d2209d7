// controllers/service/proxy.h: spreads the TCP connections of listening ports over pools.
#pragma once
#include <memory>

#include "controllers/service/pool.h"
#include "store/result.h"

namespace keelson::service {

// Callable from any thread. Destroying it resets the connections that are open.
class Proxy {
 public:
  // Destroying it frees the port, and lets its connections finish. It must not outlive the proxy.
  class Listener {
   public:
    virtual ~Listener() = default;
    [[nodiscard]] virtual const Address& address() const = 0;
  };

  // With zero, a thread for every two cores, and at most eight.
  [[nodiscard]] static Result<std::unique_ptr<Proxy>> start(unsigned threads = 0);
  virtual ~Proxy() = default;

  // Port 0 is any free one.
  [[nodiscard]] virtual Result<std::unique_ptr<Listener>> listen(Address address,
                                                                 std::shared_ptr<Pool> pool) = 0;
};

}  // namespace keelson::service
