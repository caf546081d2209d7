// controllers/shim/program/supervisor.h: one run of a program, from its start until its whole tree
// is gone.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "controllers/shim/program/fencing.h"
#include "controllers/shim/program/log_writer.h"
#include "controllers/shim/program/prober.h"
#include "controllers/shim/program/run_directory.h"
#include "controllers/shim/program/sidecar.h"
#include "controllers/shim/program/system.h"
#include "controllers/shim/program/tree_stopper.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class Supervisor {
 public:
  // `launch` and `directory` must outlive the supervisor.
  Supervisor(const Launch& launch, RunDirectory& directory);

  // Records the run and starts its programs. Throws, with nothing started, if the run cannot be
  // recorded. A program that does not start is an outcome of the run, and is recorded as one.
  void start();
  // Returns when the run is over and its outcome is on disk.
  void supervise();

 private:
  void start_programs();
  void wait_for_events();
  [[nodiscard]] Clock::time_point next_deadline() const;
  void take_signals();
  void repair_directory_if_due();
  void take_request(const Fd& peer);
  void set_fence(const Fence& fence);
  void obey_lease();
  void keep_fenced();
  // Returns false once no child is left.
  bool reap_children();
  void record_exit(int wait_status);
  void keep_running();
  void judge_readiness();
  void begin_stop(Cause cause, Millis grace, std::string message = {});
  void keep_stopping();
  void publish_changes();
  [[nodiscard]] std::vector<LogWriter*> logs();

  const Launch& launch_;
  RunDirectory& directory_;
  Fd signals_;
  Fd listener_;
  std::vector<Fd> peers_;  // Connected, and yet to send their request.
  LogWriter log_;
  std::vector<Sidecar> sidecars_;
  Prober readiness_;
  Prober liveness_;
  TreeStopper stopper_;
  std::optional<Fencing> fencing_;
  Clock::time_point started_at_ = Clock::now();
  Clock::time_point repair_at_ = never;
  bool main_running_ = false;
  State state_;
  bool changed_ = false;  // `state_` is ahead of the disk.
};

}  // namespace keelson::shim
