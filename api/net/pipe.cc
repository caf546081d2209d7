#include "api/net/pipe.h"

#include <utility>

namespace keelson::net {

bool Pipe::write(std::string_view bytes) {
  {
    std::unique_lock lock(mutex_);
    drained_.wait(lock, [this] { return abandoned_ || buffer_.size() < 4 * pull_bytes; });
    if (abandoned_ || state_ != Pull::idle) return false;
    buffer_.append(bytes);
  }
  wake_();
  return true;
}

void Pipe::end(Pull how) {
  {
    const std::lock_guard lock(mutex_);
    if (state_ == Pull::idle) state_ = how;
  }
  wake_();
}

Pull Pipe::pull(std::string& out) {
  const std::lock_guard lock(mutex_);
  if (out.empty()) {
    out.swap(buffer_);
  } else {
    out.append(buffer_);
    buffer_.clear();
  }
  drained_.notify_all();
  return state_;
}

void Pipe::abandon() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  drained_.notify_all();
}

std::shared_ptr<Pipe> respond_piped(const ExchangePtr& exchange, Response head) {
  auto pipe = std::make_shared<Pipe>([exchange] { exchange->wake(); });
  exchange->on_close([pipe] { pipe->abandon(); });
  exchange->respond(std::move(head), pipe);
  // On an exchange that has outlived its loop, the close notice never runs.
  if (exchange->closed()) pipe->abandon();
  return pipe;
}

}  // namespace keelson::net
