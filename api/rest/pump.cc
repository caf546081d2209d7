#include "api/rest/pump.h"

#include <exception>
#include <utility>

namespace keelson::rest {

net::Pull Pump::pull(std::string& out) {
  const std::lock_guard lock(mutex_);
  std::string piece = std::exchange(ready_, {});
  if (out.empty()) {
    out = std::move(piece);
  } else {
    out += piece;
  }
  pulled_ = true;
  start_if_due();
  return ending_.value_or(net::Pull::idle);
}

void Pump::nudge() {
  const std::lock_guard lock(mutex_);
  wanted_ = true;
  start_if_due();
}

void Pump::start_if_due() {
  if (!pulled_ || !wanted_ || running_ || ending_ || !ready_.empty()) return;
  wanted_ = false;
  // Only a weak reference: a nudge may come while this is being destroyed.
  running_ = workers_->submit([weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->run();
  });
  if (running_) return;
  ending_ = net::Pull::failed;
  exchange_->wake();
}

void Pump::run() {
  std::string piece;
  net::Pull state = net::Pull::failed;
  try {
    state = produce(piece);
  } catch (const std::exception&) {
    piece.clear();
  }
  const std::lock_guard lock(mutex_);
  running_ = false;
  ready_ = std::move(piece);
  wanted_ |= state == net::Pull::more;
  if (state == net::Pull::done || state == net::Pull::failed) ending_ = state;
  if (ending_ || !ready_.empty()) exchange_->wake();
  start_if_due();
}

}  // namespace keelson::rest
