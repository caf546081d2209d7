// controllers/runtime/watchdog.h: asks calls to stop when their deadlines pass.
#pragma once
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <stop_token>
#include <thread>

namespace keelson::controllers {

// Callable from any thread. Its thread starts with the first deadline.
class Watchdog {
 public:
  using Instant = std::chrono::steady_clock::time_point;
  struct Ticket {
    std::pair<Instant, uint64_t> id;
    std::stop_token token;
  };

  ~Watchdog();

  [[nodiscard]] Ticket watch(Instant deadline);
  void release(const Ticket& ticket);
  // Stops every call, those to come too.
  void stop_all();

 private:
  void run();

  std::mutex mutex_;
  std::condition_variable wake_;
  std::map<std::pair<Instant, uint64_t>, std::stop_source> calls_;
  uint64_t tickets_ = 0;
  Instant wakes_at_ = Instant::max();
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace keelson::controllers
