#include "tests/support/check.h"

#include <cstdlib>
#include <thread>

namespace keelson::test {

bool eventually(const std::function<bool()>& holds, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  std::chrono::milliseconds pause(1);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
    pause = std::min(pause * 2, std::chrono::milliseconds(100));
  }
  return true;
}

uint64_t seed(uint64_t fixed) {
  const char* chosen = std::getenv("KEELSON_SEED");
  const uint64_t value = chosen != nullptr ? std::stoull(chosen) : fixed;
  fmt::print("KEELSON_SEED={}\n", value);
  return value;
}

}  // namespace keelson::test
