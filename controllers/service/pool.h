// controllers/service/pool.h: the replicas behind one port, and which of them gets a connection.
#pragma once
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "api/net/loop.h"
#include "controllers/service/address.h"

namespace keelson::service {

// One port of one replica. Its pool and each of its connections share it, so it is gone exactly
// when the proxy has no more use for the replica.
struct Backend {
  // Where it may be listening. After a failure the next is tried.
  std::vector<Address> addresses;
  // The mutex of its pool guards these.
  size_t current = 0;
  net::Clock::time_point shunned_until;
};

struct PoolLimits {
  int max_connections = 10'000;
  net::Duration connect_timeout = std::chrono::seconds(5);
  bool operator==(const PoolLimits&) const = default;
};

// Callable from any thread.
class Pool {
 public:
  struct Choice {
    std::shared_ptr<Backend> backend;
    Address address;
  };

  // Connections to backends that are left out carry on.
  void set(std::vector<std::shared_ptr<Backend>> backends, PoolLimits limits);

  // Counts a new connection, and says how long it may wait for a backend. Empty if there are too
  // many. Each that is admitted must `leave`.
  [[nodiscard]] std::optional<net::Duration> admit();
  void leave();

  // Each in turn, passing over those that failed lately unless all did.
  [[nodiscard]] std::optional<Choice> choose(net::Clock::time_point now);
  void report_failure(const Choice& choice, net::Clock::time_point now);
  [[nodiscard]] size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::vector<std::shared_ptr<Backend>> backends_;
  PoolLimits limits_;
  size_t next_ = 0;
  int connections_ = 0;
};

}  // namespace keelson::service
