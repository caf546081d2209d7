#include "tests/support/agent/agent.h"

#include <stdexcept>
#include <utility>

#include "controllers/shim/protocol.h"
#include "controllers/shim/survivors.h"
#include "tests/support/check.h"
#include "tests/support/process/pids.h"

namespace keelson::test {
namespace {

std::vector<std::string> with_server(const Plane& plane, std::vector<std::string> flags) {
  flags.insert(flags.end(), {"--server", plane.url()});
  return flags;
}

}  // namespace

Agent::Agent(const Plane& plane, const std::string& name, std::vector<std::string> flags)
    : Agent(run_ok(plane.keelson({"node", "token", name})), with_server(plane, std::move(flags))) {}

Agent::Agent(const std::string& token, std::vector<std::string> flags) : flags_(std::move(flags)) {
  start({"--token-file", write_file(scratch_ / "token", token)});
}

Agent::~Agent() {
  try {
    if (testing::Test::HasFailure()) fmt::print(stderr, "The agent said:\n{}", child_->err());
    power_off();
  } catch (const std::exception& problem) {
    ADD_FAILURE() << "cannot stop the agent's processes: " << problem.what();
  }
}

Command Agent::command(const std::vector<std::string>& more_flags) const {
  Command command{.words = {keelson_binary(), "agent", "--data-dir", data_dir()}};
  command.words.insert(command.words.end(), flags_.begin(), flags_.end());
  command.words.insert(command.words.end(), more_flags.begin(), more_flags.end());
  return command;
}

void Agent::start(const std::vector<std::string>& more_flags) {
  child_ = std::make_unique<Child>(command(more_flags));
  if (!child_->prints("ready: "))
    throw std::runtime_error("keelson agent failed: " + child_->err());
}

void Agent::power_off() {
  if (child_->running()) child_->stop(SIGKILL);
  if (!std::filesystem::exists(data_dir() / "processes")) return;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(data_dir() / "processes")) {
    if (entry.path().filename() != shim::state_file || !entry.is_regular_file()) continue;
    const auto state = shim::decode_state(read_file(entry.path()));
    if (!state) continue;
    if (shim::is_alive(state->shim)) kill_and_wait(state->shim);
    for (const shim::Identity& survivor : shim::find_survivors(state->mark, state))
      kill_and_wait(survivor);
  }
}

}  // namespace keelson::test
