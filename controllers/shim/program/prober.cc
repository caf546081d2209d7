#include "controllers/shim/program/prober.h"

#include <algorithm>
#include <cstdlib>

#include "controllers/shim/program/probe_check.h"

namespace keelson::shim {
namespace {

constexpr Millis first_eager_interval(20);

}  // namespace

Prober::Prober(const Launch& launch, const Probe& probe, bool passing)
    : launch_(launch),
      probe_(probe),
      passing_(passing || probe.kind == ProbeKind::none),
      interval_(passing ? Millis(probe.period_ms) : first_eager_interval),
      due_(probe.kind == ProbeKind::none ? never : Clock::now() + Millis(probe.initial_delay_ms)) {}

void Prober::attempt_if_due() {
  if (Clock::now() < next_attempt()) return;
  due_ = Clock::now() + interval_;
  interval_ = std::min(interval_ * 3 / 2, Millis(probe_.period_ms));
  try {
    Pipe report = make_pipe();
    helper_ = fork_helper(report.write, [this](const Fd& out) {
      try {
        check_probe(launch_, probe_);
        return EXIT_SUCCESS;
      } catch (const Failure& failure) {
        constexpr std::size_t max_reason_bytes = 1024;  // Fits in the pipe, which is read last.
        write_fully(out.get(), std::string_view(failure.what()).substr(0, max_reason_bytes));
        return EXIT_FAILURE;
      }
    });
    helper_report_ = std::move(report.read);
    make_nonblocking(helper_report_);
  } catch (const Failure& failure) {
    // The shim's own shortage says nothing about the program, so the attempt does not count.
    reason_ = failure.what();
  }
}

void Prober::reaped(int pid, int wait_status) {
  if (pid != helper_) return;
  helper_ = 0;
  if (wait_status != 0) reason_ = read_to_end(helper_report_.get()).value_or("");
  helper_report_ = {};
  count(wait_status == 0);
}

void Prober::count(bool passed) {
  if (passed) {
    due_ += Millis(probe_.period_ms) - interval_;
    interval_ = Millis(probe_.period_ms);
  }
  contrary_attempts_ = passed == passing_ ? 0 : contrary_attempts_ + 1;
  if (contrary_attempts_ >= (passed ? probe_.success_threshold : probe_.failure_threshold)) {
    passing_ = passed;
    contrary_attempts_ = 0;
  }
}

}  // namespace keelson::shim
