// api/net/worker_pool.h: threads for work that would stall the loop: disk waits and big ranges.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <mutex>
#include <thread>
#include <vector>

#include "api/net/loop.h"

namespace keelson::net {

// Callable from any thread. Tasks begin in the order submitted. Threads are started as they are
// needed, so an unused pool costs nothing.
class WorkerPool {
 public:
  explicit WorkerPool(std::size_t max_threads = 4, std::size_t max_queued = 16384);
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool() { stop(); }

  // False, with the task dropped, if the queue is full or the pool has stopped. Tell the client to
  // try again later.
  [[nodiscard]] bool submit(Task task);
  // Runs what is queued and joins the threads. Not from one of its own tasks.
  void stop();

 private:
  void work();

  const std::size_t max_threads_;
  const std::size_t max_queued_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  std::vector<std::thread> threads_;
  std::size_t idle_threads_ = 0;
  bool stopped_ = false;
};

}  // namespace keelson::net
