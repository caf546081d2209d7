#include "controllers/runtime/watchdog.h"

namespace keelson::controllers {

Watchdog::~Watchdog() {
  stop_all();
  if (thread_.joinable()) thread_.join();
}

Watchdog::Ticket Watchdog::watch(Instant deadline) {
  std::stop_source source;
  const std::lock_guard lock(mutex_);
  Ticket ticket{{deadline, ++tickets_}, source.get_token()};
  if (stopping_) {
    source.request_stop();
    return ticket;
  }
  calls_.emplace(ticket.id, std::move(source));
  if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  if (deadline < wakes_at_) wake_.notify_one();
  return ticket;
}

void Watchdog::release(const Ticket& ticket) {
  const std::lock_guard lock(mutex_);
  calls_.erase(ticket.id);
}

void Watchdog::stop_all() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  wake_.notify_one();
}

void Watchdog::run() {
  std::unique_lock lock(mutex_);
  while (!stopping_ || !calls_.empty()) {
    wakes_at_ = calls_.empty() ? Instant::max() : calls_.begin()->first.first;
    if (calls_.empty()) {
      wake_.wait(lock);
    } else if (!stopping_ && std::chrono::steady_clock::now() < wakes_at_) {
      wake_.wait_until(lock, wakes_at_);
    } else {
      auto due = calls_.extract(calls_.begin());
      // Stop callbacks are user code.
      lock.unlock();
      due.mapped().request_stop();
      lock.lock();
    }
  }
}

}  // namespace keelson::controllers
