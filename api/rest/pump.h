// api/rest/pump.h: a streamed reply whose bytes are made on workers, one piece ahead of the peer.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "api/net/exchange.h"
#include "api/net/worker_pool.h"

namespace keelson::rest {

// Must be owned by a shared_ptr. It makes its first piece when it is first pulled.
class Pump : public net::BodySource, public std::enable_shared_from_this<Pump> {
 public:
  Pump(net::ExchangePtr exchange, std::shared_ptr<net::WorkerPool> workers)
      : exchange_(std::move(exchange)), workers_(std::move(workers)) {}

  net::Pull pull(std::string& out) final;

  // Has produce() called again. From any thread, with any lock held.
  void nudge();

 protected:
  // Called on a worker, never twice at once. After `idle`, it is not called until a nudge.
  virtual net::Pull produce(std::string& out) = 0;

  [[nodiscard]] net::Exchange& exchange() const { return *exchange_; }

 private:
  void start_if_due();  // with the lock held
  void run();

  net::ExchangePtr exchange_;
  std::shared_ptr<net::WorkerPool> workers_;

  std::mutex mutex_;
  std::string ready_;
  bool pulled_ = false;
  bool wanted_ = true;
  bool running_ = false;
  std::optional<net::Pull> ending_;
};

}  // namespace keelson::rest
