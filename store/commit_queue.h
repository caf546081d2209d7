// store/commit_queue.h: gathers writes into batches, and runs one batch at a time.
//
// A batch is whatever arrived during the one before; there is no timer. A blocking caller that
// finds the queue idle runs its own batch, which saves two thread switches.
#pragma once
#include <atomic>
#include <condition_variable>
#include <deque>
#include <thread>

#include "store/store.h"

namespace keelson::store {

class Batch;

// One caller's write.
class Job {
 public:
  virtual ~Job() = default;
  virtual void stage(Batch& batch) = 0;
  // Called once. With a failure, `stage` may not have been.
  virtual void finish(const Error* failure) = 0;

  size_t bytes = 0;
};
using Jobs = std::vector<std::unique_ptr<Job>>;

// `stage` takes a Batch and returns Result<T>, which `done` gets once the batch is durable.
template <typename T, typename Stage>
[[nodiscard]] std::unique_ptr<Job> make_job(size_t bytes, Stage stage, Done<T> done) {
  struct Typed final : Job {
    Typed(Stage&& stage, Done<T>&& done) : staging(std::move(stage)), done(std::move(done)) {}
    void stage(Batch& batch) override { result = staging(batch); }
    void finish(const Error* failure) override {
      if (failure != nullptr) result = fail(*failure);
      done(std::move(result));
    }
    Stage staging;
    Done<T> done;
    Result<T> result;
  };
  auto job = std::make_unique<Typed>(std::move(stage), std::move(done));
  job->bytes = bytes;
  return job;
}

// Callable from any thread.
class CommitQueue {
 public:
  // Called by one thread at a time.
  class Worker {
   public:
    virtual ~Worker() = default;
    virtual void commit(Jobs& jobs) = 0;  // Finishes each job.
    // Does what time has made due, and returns how soon to call it again.
    virtual std::chrono::milliseconds tick() = 0;
  };

  CommitQueue(Worker& worker, size_t max_jobs, size_t max_bytes);
  ~CommitQueue() { close(); }
  // Runs what is queued, and refuses what comes later.
  void close();

  // Refuses the job if the queue is full.
  template <typename T, typename Stage>
  void submit(size_t bytes, Stage stage, Done<T> done) {
    enqueue(make_job<T>(bytes, std::move(stage), std::move(done)), false);
  }

  // Waits for room, and then for the result.
  template <typename T, typename Stage>
  [[nodiscard]] Result<T> run(size_t bytes, Stage stage) {
    std::mutex mutex;
    std::condition_variable finished;
    std::optional<Result<T>> result;
    const auto done = [&](Result<T> outcome) {
      const std::lock_guard lock(mutex);
      result = std::move(outcome);
      finished.notify_one();
    };
    enqueue(make_job<T>(bytes, std::move(stage), done), true);
    std::unique_lock lock(mutex);
    finished.wait(lock, [&] { return result.has_value(); });
    return std::move(*result);
  }

  [[nodiscard]] size_t size() const;

 private:
  using Lock = std::unique_lock<std::mutex>;

  void enqueue(std::unique_ptr<Job> job, bool blocking);
  [[nodiscard]] Result<> admit(Lock& lock, const Job& job, bool blocking);
  void commit_next(Lock& lock);
  void linger(Lock& lock, std::chrono::steady_clock::time_point until);
  void serve();

  Worker& worker_;
  const size_t max_jobs_;
  const size_t max_bytes_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<std::unique_ptr<Job>> waiting_;
  size_t waiting_bytes_ = 0;
  std::thread::id committing_;  // The thread that is in the worker, if any.
  bool tick_is_late_ = false;   // Then blocking callers leave their batches to the queue's thread.
  bool closing_ = false;
  Jobs batch_;                          // Belongs to the thread that is committing.
  std::atomic<uint64_t> arrivals_ = 0;  // Counts the times that work came to an idle queue.
  std::thread thread_;
};

}  // namespace keelson::store
