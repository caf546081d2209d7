#include "controllers/shim/program/sidecar.h"

#include "controllers/shim/backoff.h"
#include "controllers/shim/program/spawn.h"

namespace keelson::shim {

Sidecar::Sidecar(const Launch& launch, const Program& program)
    : launch_(&launch), program_(&program), log_(launch, program.name) {}

void Sidecar::start() {
  started_at_ = Clock::now();
  restart_at_ = never;
  pid_ = spawn(*launch_, *program_, {.output = log_.write_end(), .errors = log_.write_end()});
}

void Sidecar::restart_if_due() {
  if (Clock::now() < restart_at_) return;
  try {
    start();
  } catch (const Failure& failure) {
    went_down(std::string("did not start: ") + failure.what());
  }
}

void Sidecar::reaped(int pid, int wait_status) {
  if (pid == pid_) went_down("exited with " + std::to_string(exit_code_of(wait_status)));
}

void Sidecar::went_down(const std::string& why) {
  pid_ = 0;
  why_down_ = "sidecar " + program_->name + " " + why;
  if (Clock::now() - started_at_ >= steady_run) quick_restarts_ = 0;
  restart_at_ = Clock::now() + restart_delay(quick_restarts_++);
}

}  // namespace keelson::shim
