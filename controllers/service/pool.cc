#include "controllers/service/pool.h"

namespace keelson::service {
namespace {

constexpr std::chrono::seconds shun_time(1);

}  // namespace

void Pool::set(std::vector<std::shared_ptr<Backend>> backends, PoolLimits limits) {
  const std::lock_guard lock(mutex_);
  backends_ = std::move(backends);
  limits_ = limits;
}

std::optional<net::Duration> Pool::admit() {
  const std::lock_guard lock(mutex_);
  if (connections_ >= limits_.max_connections) return std::nullopt;
  ++connections_;
  return limits_.connect_timeout;
}

void Pool::leave() {
  const std::lock_guard lock(mutex_);
  --connections_;
}

std::optional<Pool::Choice> Pool::choose(net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const size_t count = backends_.size();
  if (count == 0) return std::nullopt;
  // If all are shunned, this comes full circle.
  for (size_t i = 0; i < count && backends_[next_ % count]->shunned_until > now; ++i) ++next_;
  const std::shared_ptr<Backend>& backend = backends_[next_++ % count];
  return Choice{backend, backend->addresses[backend->current]};
}

void Pool::report_failure(const Choice& choice, net::Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  Backend& backend = *choice.backend;
  // Many connections may fail at one address together. Only the first moves on from it.
  if (backend.addresses[backend.current] != choice.address) return;
  backend.current = (backend.current + 1) % backend.addresses.size();
  if (backend.current == 0) backend.shunned_until = now + shun_time;
}

size_t Pool::size() const {
  const std::lock_guard lock(mutex_);
  return backends_.size();
}

}  // namespace keelson::service
