// controllers/runtime/runner.h: the queue and the threads of one controller.
//
// No thread is shared between controllers, so a slow one holds up no other. No thread waits for the
// disk either: a pass that commits gives up its thread, and goes on as a task when the commit is
// done.
#pragma once
#include <absl/container/flat_hash_map.h>
#include <absl/functional/any_invocable.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <span>
#include <thread>
#include <vector>

#include "controllers/runtime/binding.h"

namespace keelson::controllers {

struct PassReport {
  PassOutcome outcome;
  uint64_t steps = 0;
  std::string failure;
  bool is_blocked = false;
};

struct SweepReport {
  std::optional<std::vector<std::string>> left;  // Empty if the survey failed.
  uint64_t removed = 0;
  std::string failure;
  bool is_cut_short = false;
};

// Callable from any thread. The binding must outlive it.
class Runner {
 public:
  using Task = absl::AnyInvocable<void()>;

  explicit Runner(Binding& binding);

  [[nodiscard]] Binding& binding() const { return binding_; }

  // Gives every object a pass, and then sweeps. Until the first call, nothing runs.
  void begin_round();
  [[nodiscard]] bool has_begun() const;
  void changed(const Input& input, const Cache& cache, std::span<const Applied> changes);
  void wake(const Key* key);  // Null: all.

  // For passes and sweeps. Tasks are bounded by `Setup::max_passes` and each pass's own limit.
  void post(Task task);
  void finish_pass(const Item& item, PassReport report);
  void finish_sweep(SweepReport report);

  // Does one piece of work on the caller's thread. False if there was none.
  bool run_one();
  [[nodiscard]] std::optional<Duration> next_timer() const;
  [[nodiscard]] ControllerStats stats() const;
  // Waits for the calls in progress, and drops all other work, later tasks too.
  void stop();

 private:
  [[nodiscard]] Duration elapsed() const;
  [[nodiscard]] bool may_start() const;
  [[nodiscard]] bool has_work() const;
  [[nodiscard]] std::optional<Duration> next_due() const;
  [[nodiscard]] Task take_work();
  void run(Task task, std::unique_lock<std::mutex>& lock);
  void work();
  void rouse();
  void ask_for_sweep(Duration at);

  Binding& binding_;
  const Setup& setup_;
  const Backoff backoff_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  WorkQueue queue_;
  std::deque<Task> tasks_;
  absl::flat_hash_map<Item, std::vector<ObjectPtr>> gone_;  // For `Reconciler::forget`.
  std::optional<Duration> sweep_at_;
  std::optional<Duration> resync_at_;
  Duration next_prompted_sweep_{};
  bool sweeping_ = false;
  int sweep_setbacks_ = 0;
  ControllerStats stats_;
  bool begun_ = false;
  bool stopping_ = false;
  int idle_ = 0;
  std::multiset<Duration> alarms_;  // When idle threads wake by themselves.
  bool is_roused_ = false;          // A thread has been told of work, and has not looked yet.
  std::vector<std::thread> threads_;
};

}  // namespace keelson::controllers
