#include "api/net/worker_pool.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <utility>

namespace keelson::net {

WorkerPool::WorkerPool(std::size_t max_threads, std::size_t max_queued)
    : max_threads_(max_threads), max_queued_(max_queued) {}

bool WorkerPool::submit(Task task) {
  const std::lock_guard lock(mutex_);
  if (stopped_ || queue_.size() >= max_queued_) return false;
  queue_.push_back(std::move(task));
  if (queue_.size() > idle_threads_ && threads_.size() < max_threads_) {
    threads_.emplace_back([this] { work(); });
  }
  changed_.notify_one();
  return true;
}

void WorkerPool::stop() {
  std::vector<std::thread> threads;
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    threads.swap(threads_);
  }
  changed_.notify_all();
  for (std::thread& thread : threads) thread.join();
}

void WorkerPool::work() {
  pthread_setname_np(pthread_self(), "keelson-worker");
  while (true) {
    Task task;
    {
      std::unique_lock lock(mutex_);
      ++idle_threads_;
      changed_.wait(lock, [this] { return stopped_ || !queue_.empty(); });
      --idle_threads_;
      if (queue_.empty()) return;
      task = std::move(queue_.front());
      queue_.pop_front();
    }
    try {
      task();
    } catch (const std::exception& error) {
      spdlog::error("a task on a worker thread failed: {}", error.what());
    }
  }
}

}  // namespace keelson::net
