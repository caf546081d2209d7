// controllers/process/streams.h: gives each long request a thread, so none waits on the loop.
#pragma once
#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>

#include "api/net/exchange.h"
#include "api/resource/status.h"

namespace keelson::process {

// Callable from any thread. Destroying it stops every stream, and waits for it.
class Streams {
 public:
  // The token is stopped when the exchange closes. A failure is sent as the reply, so return one
  // only before replying.
  using Body = std::function<resource::Reply<>(const std::stop_token&)>;

  explicit Streams(size_t limit) : limit_(limit) {}
  ~Streams();

  // Answers 429 if `limit` streams are running.
  void run(const net::ExchangePtr& exchange, Body body);

 private:
  struct Stream {
    std::weak_ptr<net::Exchange> exchange;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  const size_t limit_;
  std::mutex mutex_;
  std::list<Stream> streams_;
};

}  // namespace keelson::process
