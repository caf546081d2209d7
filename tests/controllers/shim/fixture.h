// tests/controllers/shim/fixture.h: real shims in a scratch directory, with no controller.
#pragma once
#include <gmock/gmock.h>

#include <csignal>
#include <functional>

#include "controllers/process/log_reader.h"
#include "controllers/process/machine.h"
#include "controllers/process/recipe.h"
#include "tests/support/check.h"
#include "tests/support/process/pids.h"
#include "tests/support/scratch.h"

namespace keelson::shim {

using test::await_pids;
using test::count_alive;
using test::eventually;
using test::kill_and_wait;
using test::lines_in;
using test::must;

class Shim : public testing::Test {
 protected:
  static constexpr int64_t long_ms = 600'000;

  ~Shim() override {
    stop(0);
    EXPECT_TRUE(eventually([&] { return !must(machine->is_supervised(key)); }));
    if (must(machine->observe(key)).survivors > 0) clear(0);
  }

  // Scripts run in the scratch directory.
  [[nodiscard]] Program script(std::string text, std::string name = main_program) const {
    return {std::move(name),
            {"sh", "-c", std::move(text)},
            {std::string("PATH=") + process::standard_path},
            scratch.path()};
  }
  [[nodiscard]] Launch launch_of(std::string text) const {
    return {.run = 1,
            .main = script(std::move(text)),
            .grace_ms = long_ms,
            .log_file_bytes = 1 << 20,
            .log_files = 3};
  }

  State start(const Launch& launch) {
    must(machine->launch(key, launch, {}, std::chrono::minutes(1)));
    return state();
  }
  void stop(int64_t grace_ms) {
    const auto run = must(machine->glance(key)).run;
    if (!run) return;
    const auto sent = machine->request(key, {Verb::stop, run->state.run, grace_ms});
    EXPECT_TRUE(sent || sent.error().code == Code::unavailable);
  }
  State clear(int64_t grace_ms) {
    start({.clear = true, .grace_ms = grace_ms});
    return finished();
  }

  [[nodiscard]] State state() const { return must(machine->glance(key)).run.value().state; }
  State await(const std::function<bool(const State&)>& holds) const {
    State last;
    if (!eventually([&] { return holds(last = state()); })) {
      throw std::runtime_error("the state never came; the last was " + encode(last));
    }
    return last;
  }
  State finished() const {
    return await([&](const State& now) {
      return now.phase == Phase::finished && !must(machine->is_supervised(key));
    });
  }

  [[nodiscard]] std::filesystem::path log_directory(const char* program = main_program) const {
    return machine->directory(key) / logs_directory / program;
  }
  // Empty if it was rotated while being read.
  [[nodiscard]] std::string log(const char* program = main_program) const {
    process::LogReader reader(log_directory(program));
    reader.seek(0);
    std::string text;
    while (const auto more = reader.read()) {
      if (more->empty()) return text;
      text += *more;
    }
    return "";
  }
  [[nodiscard]] bool logs(const std::string& text) const {
    return eventually([&] { return log().find(text) != std::string::npos; });
  }

  test::ScratchDir scratch;
  const process::Key key{"default", "web"};
  const std::shared_ptr<process::Machine> machine =
      must(process::Machine::open({.data_dir = scratch / "data"}));
};

}  // namespace keelson::shim
