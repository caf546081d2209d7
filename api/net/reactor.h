// api/net/reactor.h (internal): the loop's machinery. Its source is the only one that sees Asio.
#pragma once

#include <memory>
#include <string>

#include "api/net/loop.h"
#include "api/net/socket.h"

namespace keelson::net {

// Owns a socket and says when it is ready. For the loop only. Destroying it closes the socket and
// drops the waiting tasks, though one whose moment has already come may still run.
class Readiness {
 public:
  virtual ~Readiness() = default;
  virtual void when_readable(Task task) = 0;
  virtual void when_writable(Task task) = 0;
  [[nodiscard]] virtual int fd() const = 0;
};

// Exchanges and timers share it, so it may outlive its Loop; once stopped, it drops every task.
class Reactor {
 public:
  [[nodiscard]] static std::shared_ptr<Reactor> start();
  virtual ~Reactor() = default;

  // As for Loop.
  virtual void post(Task task) = 0;
  [[nodiscard]] virtual Timer after(Duration delay, Task task) = 0;
  [[nodiscard]] virtual bool is_current() const = 0;
  virtual void stop() = 0;
  // From now on, spends idle time to answer a busy client sooner.
  virtual void favour_latency() = 0;

  // The rest is for the loop only.

  // Runs `task` after the tasks that are posted now, so that it can write what they all produced.
  virtual void defer(Task task) = 0;
  [[nodiscard]] virtual std::unique_ptr<Readiness> watch(Descriptor socket) = 0;

  // Lent to one connection at a time, so an idle connection holds no buffer.
  struct Scratch {
    std::string received;
    std::string decrypted;
    std::string produced;
    std::string encrypted;
  };
  [[nodiscard]] virtual Scratch& scratch() = 0;
};

// The time after `delay`, or the end of time if that is sooner.
[[nodiscard]] Clock::time_point deadline_after(Duration delay);

}  // namespace keelson::net
