// controllers/shim/program/prober.h: repeats a probe and keeps its verdict.
//
// Each attempt runs in a helper process, one at a time, so a slow probe neither stalls the shim nor
// piles up.
#pragma once

#include <string>

#include "controllers/shim/program/system.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class Prober {
 public:
  // `passing` is the verdict until enough attempts say otherwise. One that starts out failing is
  // tried often at first, so a program is seen to be ready soon after it is. `launch` and `probe`
  // must outlive the prober.
  Prober(const Launch& launch, const Probe& probe, bool passing);

  [[nodiscard]] bool passing() const { return passing_; }
  // Why the last failed attempt failed.
  [[nodiscard]] const std::string& reason() const { return reason_; }

  [[nodiscard]] Clock::time_point next_attempt() const { return helper_ == 0 ? due_ : never; }
  void attempt_if_due();
  // Takes note of a child that has ended, if it is this prober's.
  void reaped(int pid, int wait_status);

 private:
  void count(bool passed);

  const Launch& launch_;
  const Probe& probe_;
  bool passing_;
  int contrary_attempts_ = 0;
  std::string reason_;
  Millis interval_;
  Clock::time_point due_;
  int helper_ = 0;
  Fd helper_report_;
};

}  // namespace keelson::shim
