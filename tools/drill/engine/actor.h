// tools/drill/engine/actor.h: one machine of a drill, and the program that it runs.
//
// A kind of actor says how to start its program and when that is ready. Killing, freezing, cutting
// off and the rest then work on it as on any other.
#pragma once
#include <atomic>
#include <mutex>

#include "api/net/endpoint.h"
#include "tools/drill/lab/child.h"

namespace keelson {
class Kv;
}
namespace keelson::client {
class Connection;
}
namespace keelson::resource {
class Client;
}

namespace keelson::drill {

class Drill;

// The round's thread starts and stops it. The rest is callable from any thread.
class Actor {
 public:
  Actor(Drill& drill, std::string name);
  virtual ~Actor();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Path directory() const;  // Made before the first start. The log is in it.
  [[nodiscard]] Path data_dir() const { return directory() / "data"; }  // For the program to make.

  // Returns once it is ready. Does nothing if it runs already.
  [[nodiscard]] Result<> start();
  // Signals the program alone, and waits for its end. What it started lives on, as shims do.
  [[nodiscard]] Result<> stop(int signal);
  void power_off();  // Kills every process of the machine.
  // SIGSTOP and SIGCONT, for the program or for every process of the machine.
  void freeze(bool whole_machine);
  void thaw();

  [[nodiscard]] bool running() const;
  [[nodiscard]] bool frozen() const { return frozen_; }
  // Of the latest start. Null before the first, and after `stop` or `power_off`.
  [[nodiscard]] std::shared_ptr<Child> child() const;
  // All that live on the machine, from this start or an earlier one.
  [[nodiscard]] std::vector<shim::Identity> processes() const;
  // "server", and the end of its log: for errors.
  [[nodiscard]] std::string last_words() const;

  // These go through `socket()`, so no partition affects them. They fail at once with `unavailable`
  // while it is down or frozen.
  [[nodiscard]] Result<std::shared_ptr<client::Connection>> connection();
  [[nodiscard]] Result<std::shared_ptr<resource::Client>> client();
  [[nodiscard]] Result<std::shared_ptr<Kv>> kv();

  // Where its owner reaches it: keelson.sock in the data directory.
  [[nodiscard]] virtual net::Endpoint socket() const;
  // Where other actors reach it, through `Drill::link`: 127.0.0.1 and `Drill::port(name())`.
  [[nodiscard]] virtual Result<net::Endpoint> address() const;
  // For Ability::backups. These run `keelson backup` and, on a stopped actor, `keelson restore`.
  [[nodiscard]] virtual Result<> back_up(const Path& file);
  [[nodiscard]] virtual Result<> restore(const Path& source, const Words& flags);

 protected:
  // Called for each start. The log and the working directory are filled in afterwards.
  [[nodiscard]] virtual Result<Command> command() = 0;
  // Polled after each start. By default: /readyz answers on `socket()`.
  [[nodiscard]] virtual bool is_ready();
  [[nodiscard]] Drill& drill() const { return drill_; }

 private:
  [[nodiscard]] Result<> check_reachable() const;

  Drill& drill_;
  const std::string name_;
  std::atomic<bool> frozen_ = false;
  std::atomic<bool> ready_ = false;
  mutable std::mutex mutex_;  // Guards all below.
  std::shared_ptr<Child> child_;
  std::vector<std::shared_ptr<Child>> starts_;  // Those of which something may still live.
  std::shared_ptr<client::Connection> connection_;
  std::shared_ptr<resource::Client> client_;
  std::shared_ptr<Kv> kv_;
};

}  // namespace keelson::drill
