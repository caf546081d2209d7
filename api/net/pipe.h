// api/net/pipe.h: a streamed reply that a thread writes with blocking calls, as for a snapshot.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "api/net/exchange.h"

namespace keelson::net {

// A bounded buffer between a writing thread and the loop. Callable from any thread.
class Pipe final : public BodySource {
 public:
  // `wake` must lead to a `pull`, and `abandon` must be called when no more will come.
  explicit Pipe(std::function<void()> wake) : wake_(std::move(wake)) {}

  // Waits while the reader is behind, so never call it on the loop. False once the reader is gone.
  [[nodiscard]] bool write(std::string_view bytes);
  // Ends the reply, whole or broken off. The first of these counts.
  void finish() { end(Pull::done); }
  void fail() { end(Pull::failed); }

  Pull pull(std::string& out) override;
  Pull stop(std::string& out) override { return pull(out); }
  void abandon();

 private:
  void end(Pull how);

  const std::function<void()> wake_;
  std::mutex mutex_;
  std::condition_variable drained_;
  std::string buffer_;
  Pull state_ = Pull::idle;
  bool abandoned_ = false;
};

// Sends `head` and returns the pipe for its body.
[[nodiscard]] std::shared_ptr<Pipe> respond_piped(const ExchangePtr& exchange, Response head);

}  // namespace keelson::net
