// controllers/service/poller.h: a thread that waits on edge-triggered sockets.
//
// net::Loop asks the kernel anew for each wait on a socket. A proxy does little else, so here a
// socket is registered once, and passing on a message costs one read and one write.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "api/net/loop.h"
#include "store/descriptor.h"
#include "store/result.h"

namespace keelson::service {

class Poller {
 public:
  using Instant = net::Clock::time_point;

  // Has sockets, and at most one alarm. For the poller's thread. A call may destroy its handler.
  class Handler {
   public:
    explicit Handler(Poller& poller) : poller_(poller) {}
    virtual ~Handler() { cancel_alarm(); }
    Handler(const Handler&) = delete;
    Handler& operator=(const Handler&) = delete;

   protected:
    [[nodiscard]] Poller& poller() const { return poller_; }
    // With no delay, it rings once the other sockets have had their turn.
    void set_alarm(net::Duration delay);
    void cancel_alarm();

   private:
    friend class Poller;
    virtual void on_ready(int socket, uint32_t events) = 0;
    virtual void on_alarm() {}

    Poller& poller_;
    std::optional<std::multimap<Instant, Handler*>::iterator> alarm_;
  };

  [[nodiscard]] static Result<std::unique_ptr<Poller>> start(const char* thread_name);
  // Drops the tasks that have not run. Destroy the handlers first, on the poller's thread.
  ~Poller();

  // These two are for any other thread.
  void post(net::Task task);
  void run_and_wait(net::Task task);

  // The rest is for the poller's thread. A socket that is watched must be given to `close`.
  [[nodiscard]] bool watch(const Descriptor& socket, uint32_t events, Handler& handler);
  void close(Descriptor& socket);

 private:
  // A child that is being spawned holds every descriptor for a moment, so epoll may still report a
  // socket that was closed. Events name their slot's generation, and old ones are dropped.
  struct Slot {
    Handler* handler = nullptr;
    uint32_t generation = 0;
  };

  Poller() = default;
  void run();
  void run_tasks();
  void ring_alarms();
  [[nodiscard]] int wait_milliseconds() const;

  Descriptor epoll_;
  Descriptor wakeup_;
  std::vector<Slot> slots_;  // By descriptor.
  std::multimap<Instant, Handler*> alarms_;
  bool stopping_ = false;
  std::mutex mutex_;  // Guards `tasks_`.
  std::vector<net::Task> tasks_;
  std::thread thread_;
};

}  // namespace keelson::service
