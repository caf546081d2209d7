// controllers/set/hook_runner.h: runs each set's hooks in the background, one at a time, so that a
// slow one holds up neither its set's status nor any other set.
//
// Results are kept only in memory. After a crash the hook is run again.
#pragma once
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "controllers/runtime/setup.h"
#include "controllers/set/hook.h"

namespace keelson::set {

// The latest call for one set.
struct Attempt {
  JobId id;
  Time started;
  bool is_running = false;
  bool is_cancelled = false;  // Its outcome counts for nothing.
  // While it runs, those of the call before, if that had the same id.
  std::optional<Outcome> outcome;
  std::optional<Time> ended;  // When its outcome was first looked at.
  int failures = 0;           // In a row.
};

// Callable from any thread; `start` and `forget` must not overlap for one set. Destroying it stops
// the hooks, and waits for them.
class HookRunner {
 public:
  explicit HookRunner(SetOptions options) : options_(std::move(options)) {}

  // Wakes the set when the job has ended. Its last job must have ended.
  void start(const Key& set, Job job, Time now, const controllers::Waker& waker);
  [[nodiscard]] std::optional<Attempt> look(const Key& set, Time now);
  void cancel(const Key& set);
  void cancel_all();
  void forget(const Key& set);

 private:
  void finish(const Key& set, Outcome outcome);

  const SetOptions options_;
  std::mutex mutex_;
  std::map<Key, Attempt> attempts_;
  std::map<Key, std::jthread> threads_;  // Last, so that they end first.
};

}  // namespace keelson::set
