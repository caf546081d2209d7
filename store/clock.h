// store/clock.h: the two clocks that the store reads, so that tests can set them.
#pragma once
#include <memory>

#include "store/types.h"

namespace keelson {

// Callable from any thread.
class Clock {
 public:
  virtual ~Clock() = default;
  // May be wrong, and may leap either way.
  [[nodiscard]] virtual Time now() const = 0;
  // Time since some fixed moment. Never leaps or falls.
  [[nodiscard]] virtual std::chrono::microseconds elapsed() const = 0;
};

[[nodiscard]] std::shared_ptr<Clock> system_clock();

}  // namespace keelson
