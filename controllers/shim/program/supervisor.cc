#include "controllers/shim/program/supervisor.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "controllers/shim/program/cgroup.h"
#include "controllers/shim/program/exec_session.h"
#include "controllers/shim/program/spawn.h"

namespace keelson::shim {
namespace {

constexpr std::size_t max_waiting_peers = 64;  // More wait in the listener's backlog.
constexpr Millis publish_retry(500);
// Long enough not to get in the way of someone who is deleting the directory.
constexpr Millis repair_delay(500);

}  // namespace

Supervisor::Supervisor(const Launch& launch, RunDirectory& directory)
    : launch_(launch),
      directory_(directory),
      signals_(signal_fd({SIGCHLD, SIGTERM, SIGINT, SIGIO})),
      listener_(directory.listen()),
      log_(launch, main_program),
      readiness_(launch, launch.readiness, false),
      liveness_(launch, launch.liveness, true),
      stopper_(launch.cgroup) {
  for (const Program& program : launch.sidecars) sidecars_.emplace_back(launch, program);
  state_.run = launch.run;
  state_.notes = launch.notes;
  state_.boot_id = boot_id();
  state_.mark = launch.mark;
  state_.shim = identify(::getpid()).value_or(Identity{});
  state_.started_unix_ms = unix_millis();
  state_.can_fence = true;
  state_.fenced = !launch.fence.lease_path.empty();
}

void Supervisor::start() {
  // Recorded first, so that not even a power loss lets the same run start twice.
  if (!directory_.publish(state_)) fail("cannot write the record in " + launch_.directory);
  try {
    set_fence(launch_.fence);
    obey_lease();
    if (state_.phase == Phase::starting) {
      start_programs();
      state_.phase = Phase::running;
      keep_fenced();
    } else {
      state_.finished_unix_ms = unix_millis();
    }
    if (state_.phase == Phase::running) judge_readiness();
  } catch (const Failure& failure) {
    state_.finished_unix_ms = unix_millis();
    begin_stop(Cause::start_failed, Millis(launch_.grace_ms), failure.what());
  }
  changed_ = true;
  publish_changes();
}

void Supervisor::start_programs() {
  for (Sidecar& sidecar : sidecars_) sidecar.start();
  const int pid =
      spawn(launch_, launch_.main, {.output = log_.write_end(), .errors = log_.write_end()});
  state_.main = identify(pid).value_or(Identity{.pid = pid});
  main_running_ = true;
}

void Supervisor::supervise() {
  while (reap_children()) {
    if (state_.phase == Phase::running) keep_running();
    keep_fenced();
    if (state_.phase == Phase::stopping) keep_stopping();
    repair_directory_if_due();
    publish_changes();
    wait_for_events();
    obey_lease();  // Before reaping, so that what the guard has killed is known to be fenced.
  }
  fencing_.reset();
  if (!directory_.is_deleted()) {
    for (LogWriter* log : logs()) log->finish();
  }
  remove_cgroup(launch_.cgroup);
  ::unlink(control_socket);
  state_.phase = Phase::finished;
  directory_.publish_last(state_);
}

void Supervisor::wait_for_events() {
  const std::vector<LogWriter*> writers = logs();
  std::vector<pollfd> fds;
  const auto watch = [&](int fd) { fds.push_back({.fd = fd, .events = POLLIN, .revents = 0}); };
  watch(signals_.get());
  for (const LogWriter* log : writers) watch(log->read_end());
  for (const Fd& peer : peers_) watch(peer.get());
  watch(peers_.size() < max_waiting_peers ? listener_.get() : -1);
  if (fencing_) {
    watch(fencing_->lease().alarm());
    watch(fencing_->guard_tie());
  }
  if (::poll(fds.data(), fds.size(), millis_until(next_deadline())) <= 0) return;

  auto next = fds.begin();
  const auto next_is_ready = [&] { return (next++)->revents != 0; };
  if (next_is_ready()) take_signals();
  for (LogWriter* log : writers) {
    if (next_is_ready()) log->pump();
  }
  for (Fd& peer : peers_) {
    if (!next_is_ready()) continue;
    take_request(peer);
    peer = {};
  }
  std::erase_if(peers_, [](const Fd& peer) { return !peer; });
  if (next_is_ready()) {
    if (Fd peer{::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      peers_.push_back(std::move(peer));
    }
  }
}

Clock::time_point Supervisor::next_deadline() const {
  Clock::time_point deadline =
      std::min(repair_at_, changed_ ? Clock::now() + publish_retry : never);
  if (state_.phase == Phase::stopping) return std::min(deadline, stopper_.next_step());
  for (const Sidecar& sidecar : sidecars_) deadline = std::min(deadline, sidecar.next_restart());
  return std::min({deadline, readiness_.next_attempt(), liveness_.next_attempt()});
}

void Supervisor::take_signals() {
  signalfd_siginfo signal{};
  while (::read(signals_.get(), &signal, sizeof signal) > 0) {
    if (signal.ssi_signo == SIGCHLD) continue;
    if (signal.ssi_signo != SIGIO || directory_.is_deleted()) {
      begin_stop(Cause::interrupted, Millis(launch_.grace_ms));
    } else {
      repair_at_ = Clock::now() + repair_delay;
    }
  }
}

// A copy of the directory may have been put back over it, with an older record and a dead socket.
void Supervisor::repair_directory_if_due() {
  if (Clock::now() < repair_at_) return;
  repair_at_ = never;
  if (directory_.is_deleted()) return;
  if (read_path(state_file) != encode(state_)) changed_ = true;
  if (directory_.has_socket()) return;
  try {
    listener_ = directory_.listen();
  } catch (const Failure&) {
    repair_at_ = Clock::now() + repair_delay;
  }
}

void Supervisor::take_request(const Fd& peer) {
  std::string packet(max_packet_bytes, '\0');
  const ssize_t size = ::recv(peer.get(), packet.data(), packet.size(), MSG_DONTWAIT);
  packet.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  const auto request = decode_request(packet);
  if (!request) return;
  if (request->verb == Verb::stop && request->run == launch_.run) {
    begin_stop(Cause::stopped, Millis(request->grace_ms));
  } else if (request->verb == Verb::fence && request->run == launch_.run) {
    try {
      if (state_.phase == Phase::running) set_fence(request->fence);
    } catch (const Failure&) {
      return;  // The record still says that it is not fenced, so the server asks again.
    }
  } else if (request->verb == Verb::exec && state_.phase == Phase::running) {
    try {
      fork_helper(peer, [&](const Fd& kept) {
        run_exec_session(launch_, *request, kept);
        return EXIT_SUCCESS;
      });
    } catch (const Failure& failure) {
      write_fully(peer.get(), static_cast<char>(Channel::failure) + std::string(failure.what()));
    }
  }
}

void Supervisor::set_fence(const Fence& fence) {
  if (fence.lease_path.empty()) {
    fencing_.reset();
  } else if (!fencing_) {
    fencing_.emplace(launch_, fence);
  }
  state_.fenced = fencing_.has_value();
  changed_ = true;
}

void Supervisor::obey_lease() {
  if (!fencing_ || !fencing_->lease().has_run_out()) return;
  // A stop that is under way was given its grace earlier, so only its deadline can be compared.
  const Millis left = fencing_->lease().time_until_kill();
  stopper_.kill_after(left);
  if (state_.phase != Phase::stopping) {
    begin_stop(Cause::fenced, std::min(left, Millis(launch_.grace_ms)));
  }
}

void Supervisor::keep_fenced() {
  if (!fencing_) return;
  // Each program leads a process group of its own.
  std::vector<int> groups{state_.main.pid};
  for (const Sidecar& sidecar : sidecars_) groups.push_back(sidecar.pid());
  try {
    fencing_->cover(groups);
  } catch (const Failure& failure) {
    begin_stop(Cause::fenced, Millis(), failure.what());
  }
}

bool Supervisor::reap_children() {
  int status = 0;
  pid_t pid = 0;
  while ((pid = ::waitpid(-1, &status, WNOHANG)) > 0) {
    if (main_running_ && pid == state_.main.pid) record_exit(status);
    for (Sidecar& sidecar : sidecars_) sidecar.reaped(pid, status);
    readiness_.reaped(pid, status);
    liveness_.reaped(pid, status);
  }
  return pid == 0;
}

void Supervisor::record_exit(int wait_status) {
  main_running_ = false;
  state_.exit_code = exit_code_of(wait_status);
  state_.signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  state_.finished_unix_ms = unix_millis();
  state_.ran_ms = std::chrono::duration_cast<Millis>(Clock::now() - started_at_).count();
  changed_ = true;
  // A stop that is under way keeps its own deadline.
  if (state_.phase == Phase::running) begin_stop(Cause::exited, Millis(launch_.grace_ms));
}

void Supervisor::keep_running() {
  if (!liveness_.passing()) {
    begin_stop(Cause::unhealthy, Millis(launch_.grace_ms), liveness_.reason());
    return;
  }
  for (Sidecar& sidecar : sidecars_) sidecar.restart_if_due();
  readiness_.attempt_if_due();
  liveness_.attempt_if_due();
  judge_readiness();
}

void Supervisor::judge_readiness() {
  const auto down = std::ranges::find(sidecars_, 0, &Sidecar::pid);
  const bool ready = down == sidecars_.end() && readiness_.passing();
  std::string message;
  if (down != sidecars_.end()) {
    message = down->why_down();
  } else if (!ready && !readiness_.reason().empty()) {
    message = "the readiness probe failed: " + readiness_.reason();
  }
  if (ready == state_.ready && message == state_.message) return;
  state_.ready = ready;
  state_.message = std::move(message);
  changed_ = true;
}

void Supervisor::begin_stop(Cause cause, Millis grace, std::string message) {
  const bool under_way = state_.phase == Phase::stopping;
  if (under_way && grace.count() >= state_.grace_ms) return;
  stopper_.kill_after(grace);
  state_.grace_ms = grace.count();
  changed_ = true;
  if (under_way) return;
  state_.phase = Phase::stopping;
  state_.cause = cause;
  state_.ready = false;
  state_.message = std::move(message);
}

void Supervisor::keep_stopping() {
  // Sidecars serve the main program until it has ended.
  std::vector<int> spared;
  if (main_running_) {
    for (const Sidecar& sidecar : sidecars_) spared.push_back(sidecar.pid());
  }
  stopper_.step(spared, fencing_ ? fencing_->guard_pid() : -1);
}

void Supervisor::publish_changes() {
  if (changed_ && directory_.publish(state_)) changed_ = false;
}

std::vector<LogWriter*> Supervisor::logs() {
  std::vector<LogWriter*> writers{&log_};
  for (Sidecar& sidecar : sidecars_) writers.push_back(&sidecar.log());
  return writers;
}

}  // namespace keelson::shim
