#include "store/commit_queue.h"

#include <pthread.h>

namespace keelson::store {
namespace {

// Past these, a larger batch saves nothing and delays its first write.
constexpr size_t max_batch_jobs = 4096;
constexpr size_t max_batch_bytes = size_t{4} << 20;
constexpr std::chrono::microseconds linger_time{150};

}  // namespace

CommitQueue::CommitQueue(Worker& worker, size_t max_jobs, size_t max_bytes)
    : worker_(worker), max_jobs_(max_jobs), max_bytes_(max_bytes), thread_([this] { serve(); }) {}

void CommitQueue::close() {
  {
    const Lock lock(mutex_);
    closing_ = true;
  }
  has_work_.notify_one();
  if (thread_.joinable()) thread_.join();
}

size_t CommitQueue::size() const {
  const Lock lock(mutex_);
  return waiting_.size();
}

Result<> CommitQueue::admit(Lock& lock, const Job& job, bool blocking) {
  if (closing_) return fail(Code::unavailable, "the store is closing");
  if (blocking && committing_ == std::this_thread::get_id()) {
    return fail(Code::failed_precondition, "a completion may not make a blocking write");
  }
  const auto fits = [&] {
    return waiting_.empty() ||
           (waiting_.size() < max_jobs_ && waiting_bytes_ + job.bytes <= max_bytes_);
  };
  if (blocking) has_room_.wait(lock, fits);
  if (!fits()) return fail(Code::overloaded, "too many writes are waiting for the disk; try again");
  return {};
}

void CommitQueue::enqueue(std::unique_ptr<Job> job, bool blocking) {
  Lock lock(mutex_);
  if (const auto admitted = admit(lock, *job, blocking); !admitted) {
    lock.unlock();
    return job->finish(&admitted.error());
  }
  const bool idle = waiting_.empty() && committing_ == std::thread::id();
  waiting_bytes_ += job->bytes;
  waiting_.push_back(std::move(job));
  if (!idle) return;
  if (blocking && !tick_is_late_) commit_next(lock);
  const bool more = !waiting_.empty();
  lock.unlock();
  if (!more) return;
  ++arrivals_;
  has_work_.notify_one();
}

void CommitQueue::commit_next(Lock& lock) {
  size_t bytes = 0;
  while (!waiting_.empty() && batch_.size() < max_batch_jobs && bytes < max_batch_bytes) {
    bytes += waiting_.front()->bytes;
    batch_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  }
  waiting_bytes_ -= bytes;
  committing_ = std::this_thread::get_id();
  lock.unlock();
  has_room_.notify_all();
  worker_.commit(batch_);
  batch_.clear();
  lock.lock();
  committing_ = {};
  if (tick_is_late_) has_work_.notify_one();
}

// Waking a sleeping thread takes a third as long as a fast sync. So while writes follow each other
// closely, the thread stays awake between them, giving way to any other that can run.
void CommitQueue::linger(Lock& lock, std::chrono::steady_clock::time_point until) {
  if (!waiting_.empty()) return;
  const uint64_t seen = arrivals_;
  lock.unlock();
  while (arrivals_ == seen && std::chrono::steady_clock::now() < until) std::this_thread::yield();
  lock.lock();
}

void CommitQueue::serve() {
  using std::chrono::steady_clock;
  pthread_setname_np(pthread_self(), "keelson-commit");
  auto next_tick = steady_clock::now();
  auto idle_since = next_tick;
  Lock lock(mutex_);
  while (!closing_ || !waiting_.empty()) {
    tick_is_late_ = steady_clock::now() >= next_tick;
    if (committing_ != std::thread::id() && tick_is_late_) {
      has_work_.wait(lock);
    } else if (committing_ != std::thread::id() || (waiting_.empty() && !tick_is_late_)) {
      has_work_.wait_until(lock, next_tick);
    } else if (std::exchange(tick_is_late_, false)) {
      committing_ = std::this_thread::get_id();
      lock.unlock();
      const auto pause = worker_.tick();
      next_tick = steady_clock::now() + pause;
      lock.lock();
      committing_ = {};
      if (!waiting_.empty()) commit_next(lock);
    } else {
      const bool came_quickly = steady_clock::now() - idle_since < linger_time;
      commit_next(lock);
      idle_since = steady_clock::now();
      if (came_quickly) linger(lock, idle_since + linger_time);
    }
  }
}

}  // namespace keelson::store
