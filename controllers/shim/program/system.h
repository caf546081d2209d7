// controllers/shim/program/system.h: clocks, pipes and forks as the shim uses them.
//
// The shim has one thread and keeps every signal blocked, so no call is interrupted. A failure that
// ends a task is thrown as `Failure`, and caught where it can be reported.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string>

#include "controllers/shim/posix.h"

namespace keelson::shim {

using Failure = std::runtime_error;
using Clock = std::chrono::steady_clock;
using Millis = std::chrono::milliseconds;

inline constexpr Clock::time_point never = Clock::time_point::max();

// Throws `what`, followed by the text of errno.
[[noreturn]] void fail(const std::string& what);

[[nodiscard]] std::int64_t unix_millis();
// A timeout for poll().
[[nodiscard]] int millis_until(Clock::time_point deadline);

struct Pipe {
  Fd read;
  Fd write;
};
[[nodiscard]] Pipe make_pipe();
void make_nonblocking(const Fd& fd);

// Becomes readable when one of `signals` is pending.
[[nodiscard]] Fd signal_fd(std::initializer_list<int> signals);

// Runs `task` in a copy of the shim that holds no descriptor but `kept`, and that SIGTERM ends.
// The copy exits with the task's result.
int fork_helper(const Fd& kept, const std::function<int(const Fd&)>& task);

// A wait status as a shell reports it: 128 + N after signal N.
[[nodiscard]] int exit_code_of(int wait_status);

// Kills and reaps everything below the caller, which must be a subreaper.
void kill_descendants();

}  // namespace keelson::shim
