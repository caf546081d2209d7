#include "controllers/process/run.h"

namespace keelson::process {
namespace {

std::string how_it_ended(const shim::State& state) {
  if (state.signal != 0) return fmt::format("was killed by signal {}", state.signal);
  return fmt::format("exited with {}", state.exit_code);
}

std::pair<std::string, std::string> reason_and_message(const shim::State& state) {
  switch (state.cause) {
    case shim::Cause::exited:
      return {state.exit_code == 0 ? "Completed" : "Error", "it " + how_it_ended(state)};
    case shim::Cause::stopped:
      return {"Stopped", "it was asked to stop"};
    case shim::Cause::start_failed:
      return {"StartFailed", state.message};
    case shim::Cause::unhealthy:
      return {"Unhealthy", "the liveness probe failed: " + state.message};
    case shim::Cause::interrupted:
      return {"Interrupted", "its shim was told to end by someone other than the server"};
    case shim::Cause::rebooted:
      return {"Rebooted", "the machine restarted while it ran"};
    case shim::Cause::fenced:
      return {"Fenced", state.message.empty() ? "its node's lease ran out" : state.message};
    case shim::Cause::lost:
    case shim::Cause::none:
      break;
  }
  return {"Lost", "its shim died, so its outcome is unknown"};
}

}  // namespace

void Notes::fields(Fields& field) {
  field("uid", uid);
  field("specHash", spec_hash);
  field("restarts", restarts);
  field("quickRestarts", quick_restarts);
  field("ports", ports);
  field("graceSeconds", grace);
  field("previousExit", previous_exit);
  field("token", token);
}

int Run::pid() const { return state.finished_unix_ms == 0 ? state.main.pid : 0; }

std::optional<Exit> Run::exit() const {
  if (state.finished_unix_ms == 0) return std::nullopt;
  auto [reason, message] = reason_and_message(state);
  Exit exit{.reason = std::move(reason),
            .message = std::move(message),
            .signal = state.signal,
            .time = from_unix_millis(state.finished_unix_ms)};
  if (state.exit_code >= 0) exit.code = state.exit_code;
  return exit;
}

}  // namespace keelson::process
