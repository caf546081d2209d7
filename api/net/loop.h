// api/net/loop.h: the one thread on which servers and channels do their I/O, and its timers.
#pragma once

#include <absl/functional/any_invocable.h>

#include <chrono>
#include <memory>

namespace keelson::net {

using Task = absl::AnyInvocable<void()>;
using Clock = std::chrono::steady_clock;
using Duration = Clock::duration;

class Reactor;

// A task that waits for its time. Destroying or cancelling the timer, on any thread, drops the
// task unless it has already begun. A timer may outlive its loop.
class Timer {
 public:
  struct State;

  Timer() = default;
  explicit Timer(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Timer(Timer&&) noexcept = default;
  Timer& operator=(Timer&& other) noexcept;
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer() { cancel(); }

  void cancel();
  // Neither begun nor cancelled.
  [[nodiscard]] bool pending() const;

 private:
  std::shared_ptr<State> state_;
};

// Callable from any thread. Tasks run one at a time, in the order posted, and must not block: give
// slow work to a WorkerPool. A loop must outlive the servers and channels that use it.
class Loop {
 public:
  // Starts the thread.
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // Never runs the task inline. All tasks posted while the loop is busy share one wake-up, and
  // what they write to a connection leaves in one system call.
  void post(Task task);
  // Runs the task on the loop and waits for it. On the loop's own thread it runs at once.
  void run_and_wait(Task task);
  [[nodiscard]] Timer after(Duration delay, Task task);
  [[nodiscard]] bool is_current() const;
  // Joins the thread; tasks posted from now on are dropped. Not from the loop's own thread.
  void stop();

  // For this folder's own use.
  [[nodiscard]] const std::shared_ptr<Reactor>& reactor() const { return reactor_; }

 private:
  std::shared_ptr<Reactor> reactor_;
};

}  // namespace keelson::net
