#include "api/net/reactor.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace keelson::net {

using TimerQueue = std::multimap<Clock::time_point, std::shared_ptr<Timer::State>>;

struct Timer::State {
  std::weak_ptr<Reactor> reactor;
  std::atomic<bool> over = false;  // Fired or cancelled.
  // The rest belongs to the loop.
  Task task;
  TimerQueue* queue = nullptr;
  TimerQueue::iterator place;

  void unqueue() {
    if (queue != nullptr) std::exchange(queue, nullptr)->erase(place);
  }
};

Timer& Timer::operator=(Timer&& other) noexcept {
  if (this != &other) {
    cancel();
    state_ = std::move(other.state_);
  }
  return *this;
}

void Timer::cancel() {
  const auto state = std::exchange(state_, nullptr);
  if (!state || state->over.exchange(true)) return;
  const auto reactor = state->reactor.lock();
  if (!reactor) return;
  if (reactor->is_current()) {
    state->unqueue();
  } else {
    reactor->post([state] { state->unqueue(); });
  }
}

bool Timer::pending() const { return state_ && !state_->over; }

Clock::time_point deadline_after(Duration delay) {
  const auto now = Clock::now();
  return delay < Clock::time_point::max() - now ? now + delay : Clock::time_point::max();
}

namespace {

namespace asio = boost::asio;

void run_task(Task& task) {
  try {
    task();
  } catch (const std::exception& error) {
    spdlog::error("a task on the network thread failed: {}", error.what());
  }
}

class AsioReadiness final : public Readiness {
 public:
  AsioReadiness(asio::io_context& io, Descriptor socket)
      : socket_(std::move(socket)), watched_(io, socket_.get()) {}
  ~AsioReadiness() override { watched_.release(); }

  void when_readable(Task task) override { wait(Watched::wait_read, std::move(task)); }
  void when_writable(Task task) override { wait(Watched::wait_write, std::move(task)); }
  [[nodiscard]] int fd() const override { return socket_.get(); }

 private:
  using Watched = asio::posix::basic_stream_descriptor<asio::io_context::executor_type>;

  void wait(Watched::wait_type event, Task task) {
    watched_.async_wait(event, [task = std::move(task)](boost::system::error_code error) mutable {
      if (error != asio::error::operation_aborted) run_task(task);
    });
  }

  Descriptor socket_;
  Watched watched_;
};

class AsioReactor final : public Reactor, public std::enable_shared_from_this<AsioReactor> {
 public:
  AsioReactor() : thread_([this] { run(); }) {}

  void post(Task task) override {
    {
      const std::lock_guard lock(mutex_);
      if (stopped_) return;
      posted_.push_back(std::move(task));
      if (std::exchange(drain_scheduled_, true)) return;
    }
    schedule_drain();
  }

  void defer(Task task) override {
    deferred_.push_back(std::move(task));
    if (deferred_.size() == 1 && !running_posted_) post([] {});
  }

  Timer after(Duration delay, Task task) override {
    auto state = std::make_shared<Timer::State>();
    state->reactor = weak_from_this();
    state->task = std::move(task);
    const auto due = deadline_after(delay);
    if (is_current()) {
      enqueue(due, state);
    } else {
      post([this, due, state] { enqueue(due, state); });
    }
    return Timer(std::move(state));
  }

  [[nodiscard]] bool is_current() const override {
    return thread_id_.load(std::memory_order_relaxed) == std::this_thread::get_id();
  }

  void stop() override {
    invariant(!is_current(), "a loop is not stopped from its own thread");
    std::call_once(stop_once_, [this] {
      {
        const std::lock_guard lock(mutex_);
        stopped_ = true;
      }
      io_.stop();
      thread_.join();
    });
  }

  void favour_latency() override { may_linger_ = true; }

  std::unique_ptr<Readiness> watch(Descriptor socket) override {
    return std::make_unique<AsioReadiness>(io_, std::move(socket));
  }

  Scratch& scratch() override { return scratch_; }

 private:
  void run() {
    thread_id_ = std::this_thread::get_id();
    pthread_setname_np(pthread_self(), "keelson-net");
    {
      const auto work = asio::make_work_guard(io_);
      serve();
    }
    // Whatever is still queued may own this reactor, so it must not be left for the destructor.
    drain();
    io_.restart();
    io_.poll();
    deferred_.clear();
    while (!timers_.empty()) take_first_timer();
    thread_id_ = std::thread::id();
  }

  // Waking a sleeping thread takes longer than most requests. So while events follow each other
  // closely, a server's loop stays awake between them, giving way to any other thread that can run.
  void serve() {
    constexpr std::chrono::microseconds linger_time{150};
    constexpr int close_events_before_lingering = 4;
    for (int close_events = 0; !io_.stopped();) {
      io_.poll();
      const auto until = Clock::now() + linger_time;
      const bool lingers = may_linger_ && close_events == close_events_before_lingering;
      size_t handled = 0;
      while (lingers && handled == 0 && !io_.stopped() && Clock::now() < until) {
        std::this_thread::yield();
        handled = io_.poll_one();
      }
      if (handled > 0) continue;
      io_.run_one();
      close_events =
          Clock::now() < until ? std::min(close_events + 1, close_events_before_lingering) : 0;
    }
  }

  void schedule_drain() {
    asio::post(io_, [this] { drain(); });
  }

  void drain() {
    {
      const std::lock_guard lock(mutex_);
      running_.swap(posted_);
    }
    running_posted_ = true;
    run_all();
    running_posted_ = false;
    running_.swap(deferred_);
    run_all();
    {
      const std::lock_guard lock(mutex_);
      drain_scheduled_ = !posted_.empty();
      if (!drain_scheduled_) return;
    }
    schedule_drain();  // Behind the sockets that have become ready meanwhile.
  }

  void run_all() {
    for (Task& task : running_) run_task(task);
    running_.clear();
  }

  // All timers share one alarm, which is left alone when a timer is cancelled. So the usual timer,
  // a deadline that is never reached, costs no system call.
  void enqueue(Clock::time_point due, const std::shared_ptr<Timer::State>& state) {
    if (state->over) return;
    state->place = timers_.emplace(due, state);
    state->queue = &timers_;
    set_alarm(due);
  }

  void set_alarm(Clock::time_point due) {
    if (due >= alarm_due_) return;
    alarm_due_ = due;
    alarm_.expires_at(due);
    alarm_.async_wait([this](boost::system::error_code error) {
      if (!error) fire_timers();
    });
  }

  void fire_timers() {
    alarm_due_ = Clock::time_point::max();
    const auto now = Clock::now();
    while (!timers_.empty() && timers_.begin()->first <= now) {
      if (Task task = take_first_timer()) run_task(task);
    }
    if (!timers_.empty()) set_alarm(timers_.begin()->first);
  }

  // Returns nothing if the timer was cancelled.
  Task take_first_timer() {
    const auto state = timers_.begin()->second;
    state->unqueue();
    Task task = std::move(state->task);
    if (state->over.exchange(true)) return nullptr;
    return task;
  }

  asio::io_context io_{1};
  asio::steady_timer alarm_{io_};
  Clock::time_point alarm_due_ = Clock::time_point::max();
  TimerQueue timers_;
  std::vector<Task> running_;
  std::vector<Task> deferred_;
  bool running_posted_ = false;
  Scratch scratch_;

  std::mutex mutex_;  // Guards the next three.
  std::vector<Task> posted_;
  bool drain_scheduled_ = false;
  bool stopped_ = false;

  std::atomic<bool> may_linger_ = false;
  std::once_flag stop_once_;
  std::atomic<std::thread::id> thread_id_;
  std::thread thread_;
};

}  // namespace

std::shared_ptr<Reactor> Reactor::start() { return std::make_shared<AsioReactor>(); }

}  // namespace keelson::net
