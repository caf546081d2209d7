// store/yielding_mutex.h: a mutex that a long job, done in slices, can share fairly.
//
// A plain mutex goes back to the thread that has just released it before a sleeping waiter can
// wake, so a loop of slices would hold up everyone else until its end.
#pragma once
#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

namespace keelson::store {

class YieldingMutex {
 public:
  void lock() {
    if (mutex_.try_lock()) return;
    ++waiting_;
    mutex_.lock();
    --waiting_;
  }
  void unlock() { mutex_.unlock(); }

  // Call between slices, without the lock.
  void let_others_in() const {
    if (waiting_ > 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

 private:
  std::mutex mutex_;
  std::atomic<int> waiting_ = 0;
};

}  // namespace keelson::store
