// tests/support/fake_clock.h: a clock that moves only when told to.
#pragma once
#include <atomic>

#include "store/clock.h"

namespace keelson::test {

// Callable from any thread. Each reading of the wall clock moves it on by `creep`, without which a
// run's first write would overtake it.
class FakeClock final : public Clock {
 public:
  static constexpr Time start{std::chrono::sys_days{std::chrono::year{2027} / 1 / 1}};

  explicit FakeClock(Time now = start,
                     std::chrono::microseconds creep = std::chrono::milliseconds(1))
      : wall_(now.time_since_epoch().count()), creep_(creep.count()) {}

  [[nodiscard]] Time now() const override {
    return Time(std::chrono::microseconds(wall_ += creep_));
  }
  [[nodiscard]] std::chrono::microseconds elapsed() const override {
    return std::chrono::microseconds(elapsed_);
  }

  // Time passes.
  void advance(std::chrono::microseconds by) {
    elapsed_ += by.count();
    wall_ += by.count();
  }
  // Somebody sets the wall clock.
  void set(Time now) { wall_ = now.time_since_epoch().count(); }

 private:
  mutable std::atomic<int64_t> wall_;
  std::atomic<int64_t> elapsed_ = 0;
  int64_t creep_;
};

}  // namespace keelson::test
