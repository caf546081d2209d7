// controllers/placement/alarm.h: lets one thread sleep until a time, a wake-up or a stop.
#pragma once
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace keelson::placement {

using Steady = std::chrono::steady_clock;
using Instant = Steady::time_point;
inline constexpr Instant never = Instant::max();

// Any thread may ring it. A ring that comes before the wait is not lost.
class Alarm {
 public:
  void ring() {
    {
      const std::lock_guard lock(mutex_);
      rung_ = true;
    }
    changed_.notify_one();
  }

  // False once `stop` is requested.
  bool wait(const std::stop_token& stop, Instant until) {
    std::unique_lock lock(mutex_);
    const auto is_rung = [this] { return rung_; };
    until == never ? changed_.wait(lock, stop, is_rung)
                   : changed_.wait_until(lock, stop, until, is_rung);
    rung_ = false;
    return !stop.stop_requested();
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool rung_ = false;
};

}  // namespace keelson::placement
