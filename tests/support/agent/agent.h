// tests/support/agent/agent.h: a real `keelson agent`, started and joined once constructed.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "tests/support/plane/plane.h"

namespace keelson::test {

// Destroying it kills the agent, its shims and their programs, as switching the machine off would.
class Agent {
 public:
  Agent(const Plane& plane, const std::string& name, std::vector<std::string> flags = {});
  // `flags` name the servers.
  Agent(const std::string& token, std::vector<std::string> flags);
  ~Agent();
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  // Starts it again, on the same directory and with no token.
  void start(const std::vector<std::string>& more_flags = {});
  int stop(int signal = SIGTERM) { return child_->stop(signal); }
  void power_off();

  [[nodiscard]] Command command(const std::vector<std::string>& more_flags = {}) const;
  [[nodiscard]] Child& child() { return *child_; }
  [[nodiscard]] std::filesystem::path data_dir() const { return scratch_ / "agent"; }

 private:
  ScratchDir scratch_;
  std::vector<std::string> flags_;
  std::unique_ptr<Child> child_;
};

}  // namespace keelson::test
