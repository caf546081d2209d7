// store/committer.h: the one writer. It orders, syncs and publishes each batch, and keeps the runs.
#pragma once
#include <list>
#include <random>

#include "store/commit_queue.h"
#include "store/log.h"

namespace keelson::store {

// Called by the commit queue, one thread at a time, except where noted. The state and the options
// must outlive it.
class Committer final : public CommitQueue::Worker {
 public:
  Committer(State& state, const StoreOptions& options);

  // Opens the log and starts the first run. `opened_at` was read after the directory was locked.
  [[nodiscard]] Result<> start(Time opened_at);
  void commit(Jobs& jobs) override;
  std::chrono::milliseconds tick() override;
  void stop();

  // For jobs: the two ways in which news from outside starts a run.
  void outrun(Batch& batch, Revision cursor);
  [[nodiscard]] Result<> start_run_above(Batch& batch, Revision known);

  // From any thread.
  [[nodiscard]] std::unique_ptr<Subscription> subscribe(Store::Listener listener);
  void sync_mark() { log_.sync_mark(); }
  // A recent reading of the wall clock, unless it has leapt forward within the last `span`.
  [[nodiscard]] std::optional<Time> trusted_time(std::chrono::seconds span) const;

 private:
  class Listening;

  [[nodiscard]] Result<> write(absl::FunctionRef<void(Batch&)> stage);
  void publish(Batch& batch);
  void start_run(Batch& batch, Revision first);
  void start_next_run(Batch& batch);
  void stay_behind_clock(Batch& batch);
  bool clock_leapt();
  void set_failure(std::optional<Error> failure);
  void reopen();
  bool expire_leases();
  void save_lease_clock();

  State& state_;
  const StoreOptions& options_;
  Log log_;
  Writes writes_;
  std::mt19937_64 random_;

  mutable std::mutex clock_mutex_;  // Held to change the next three, or to read them elsewhere.
  Time now_;                        // The last readings of the two clocks.
  std::chrono::microseconds elapsed_{};
  std::optional<std::chrono::microseconds> leapt_at_;

  Time commit_time_;            // Never falls within a run.
  bool follows_clock_ = false;  // The run started from the clock, and must trail it.
  bool needs_run_ = false;      // The next batch starts one.
  bool has_outrun_ = false;

  LeaseTime lease_clock_due_{};
  LeaseTime lease_clock_pause_ = std::chrono::seconds(1);

  std::optional<Error> failure_;
  std::unique_ptr<Batch> in_doubt_;  // The batch whose write failed, until the disk has been read.
  std::chrono::steady_clock::time_point reopen_at_;
  std::chrono::milliseconds reopen_pause_{};

  std::mutex listeners_mutex_;  // Guards the next two.
  std::list<Store::Listener> listeners_;
  Revision announced_;
};

}  // namespace keelson::store
