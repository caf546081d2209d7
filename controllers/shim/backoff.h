// controllers/shim/backoff.h: how long a program that keeps ending waits for its next start.
#pragma once

#include <algorithm>
#include <chrono>

namespace keelson::shim {

// A run that lasts this long wipes the slate.
inline constexpr std::chrono::seconds steady_run(30);

// The first restart is at once; then 1 s, doubling up to five minutes.
[[nodiscard]] constexpr std::chrono::seconds restart_delay(int quick_restarts) {
  constexpr int longest_seconds = 300;
  constexpr int enough_doublings = 16;
  if (quick_restarts <= 0) return std::chrono::seconds(0);
  return std::chrono::seconds(
      std::min(1 << std::min(quick_restarts - 1, enough_doublings), longest_seconds));
}

}  // namespace keelson::shim
