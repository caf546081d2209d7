// controllers/shim/program/sidecar.h: a program that is kept running beside the main one.
#pragma once

#include <string>

#include "controllers/shim/program/log_writer.h"
#include "controllers/shim/program/system.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class Sidecar {
 public:
  // `launch` and `program` must outlive the sidecar.
  Sidecar(const Launch& launch, const Program& program);

  // Throws if the program cannot be started.
  void start();
  // Starts it again after it has ended, with a growing delay if it keeps ending.
  void restart_if_due();
  [[nodiscard]] Clock::time_point next_restart() const { return restart_at_; }
  // Takes note of a child that has ended, if it is this sidecar.
  void reaped(int pid, int wait_status);

  [[nodiscard]] int pid() const { return pid_; }  // Zero while it is down.
  [[nodiscard]] const std::string& why_down() const { return why_down_; }
  [[nodiscard]] LogWriter& log() { return log_; }

 private:
  void went_down(const std::string& why);

  const Launch* launch_;
  const Program* program_;
  LogWriter log_;
  int pid_ = 0;
  std::string why_down_;
  Clock::time_point started_at_;
  Clock::time_point restart_at_ = never;
  int quick_restarts_ = 0;
};

}  // namespace keelson::shim
