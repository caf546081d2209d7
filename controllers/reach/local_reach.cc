#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "controllers/process/machine.h"
#include "controllers/reach/reach.h"

namespace keelson::reach {
namespace {

using Steady = std::chrono::steady_clock;

// Clock ticks that a process's reaped children have used, and its own too unless it is the shim.
int64_t ticks_of(int pid, bool with_own) {
  // Fields are numbered as in proc(5).
  constexpr int first_after_name = 3;
  constexpr int own_user_time = 14;
  constexpr int childrens_user_time = 16;
  constexpr int childrens_system_time = 17;
  const std::string text = shim::read_path(fmt::format("/proc/{}/stat", pid)).value_or("");
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return 0;
  std::string_view rest = std::string_view(text).substr(name_end + 2);
  int64_t ticks = 0;
  for (int field = first_after_name; field <= childrens_system_time; ++field) {
    const std::string_view word = shim::take_word(rest);
    if (field < (with_own ? own_user_time : childrens_user_time)) continue;
    ticks += shim::parse_integer(word).value_or(0);
  }
  return ticks;
}

// Orphans are the shim's to reap, so the time of all that have ended is somewhere in its tree.
std::chrono::microseconds tree_time(const shim::Identity& root) {
  int64_t ticks = 0;
  for (const shim::Identity& member : shim::with_descendants({root})) {
    ticks += ticks_of(member.pid, member != root);
  }
  return std::chrono::microseconds(std::chrono::seconds(ticks)) / ::sysconf(_SC_CLK_TCK);
}

// True if something was dropped.
bool keep_tail(std::string& kept, std::string_view more) {
  kept += more;
  if (kept.size() <= max_kept_output_bytes) return false;
  kept.erase(0, kept.size() - max_kept_output_bytes);
  return true;
}

Result<Outcome> collect_outcome(int socket, const Place& place, const Command& command) {
  const auto deadline = Steady::now() + command.timeout;
  Outcome outcome;
  std::string packet(shim::max_packet_bytes, '\0');
  while (true) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Steady::now()).count();
    if (left <= 0) {
      return fail(Code::timeout, "the command did not end within {} ms", command.timeout.count());
    }
    pollfd readable{.fd = socket, .events = POLLIN, .revents = 0};
    if (::poll(&readable, 1, static_cast<int>(std::min<int64_t>(left, INT_MAX))) <= 0) continue;
    const ssize_t size = TEMP_FAILURE_RETRY(::recv(socket, packet.data(), packet.size(), 0));
    if (command.stop.stop_requested()) return fail(Code::cancelled, "the command was called off");
    if (size <= 0) return fail(Code::unavailable, "Process {} has stopped", place.key.text());
    const auto channel = static_cast<shim::Channel>(packet.front());
    const std::string_view payload(packet.data() + 1, static_cast<size_t>(size - 1));
    if (channel == shim::Channel::failure) return fail(Code::invalid_argument, "{}", payload);
    if (channel == shim::Channel::exit) {
      outcome.exit_code = static_cast<int>(shim::parse_integer(payload).value_or(-1));
      return outcome;
    }
    outcome.truncated |=
        keep_tail(channel == shim::Channel::errors ? outcome.errors : outcome.output, payload);
  }
}

class LocalReach final : public Reach {
 public:
  explicit LocalReach(std::shared_ptr<const process::Machine> machine)
      : machine_(std::move(machine)) {}

  Result<Outcome> run(const Place& place, const Command& command) override {
    const auto has_nul = [](const std::string& word) {
      return word.find('\0') != std::string::npos;
    };
    if (command.words.empty() || std::ranges::any_of(command.words, has_nul)) {
      return fail(Code::invalid_argument, "a command needs at least one word, and no NUL byte");
    }
    KEELSON_TRY(running_state(place));
    KEELSON_LET(socket,
                machine_->request(place.key, {.verb = shim::Verb::exec, .command = command.words}));
    // The shim kills a command whose connection closes.
    const std::stop_callback on_stop(command.stop, [&] { ::shutdown(socket.get(), SHUT_RDWR); });
    const auto no_input = static_cast<char>(shim::Channel::close_input);
    TEMP_FAILURE_RETRY(::send(socket.get(), &no_input, 1, MSG_NOSIGNAL));
    return collect_outcome(socket.get(), place, command);
  }

  std::vector<Result<CpuSample>> cpu(const std::vector<Place>& places) override {
    std::vector<Result<CpuSample>> samples;
    samples.reserve(places.size());
    for (const Place& place : places) samples.push_back(sample(place));
    return samples;
  }

 private:
  static tl::unexpected<Error> not_running(const Place& place) {
    return fail(Code::unavailable, "Process {} is not running", place.key.text());
  }

  [[nodiscard]] Result<shim::State> running_state(const Place& place) const {
    KEELSON_LET(seen, machine_->glance(place.key));
    if (!seen.supervised || !seen.run || seen.run->notes.uid != place.uid ||
        seen.run->state.phase != shim::Phase::running) {
      return not_running(place);
    }
    return std::move(seen.run->state);
  }

  [[nodiscard]] Result<CpuSample> sample(const Place& place) const {
    KEELSON_LET(state, running_state(place));
    const std::chrono::microseconds used = tree_time(state.shim);
    const auto at = std::chrono::floor<std::chrono::microseconds>(Steady::now().time_since_epoch());
    if (!shim::is_alive(state.shim)) return not_running(place);
    return CpuSample{fmt::format("{}/{}/{}", state.boot_id, state.shim.pid, state.shim.start_ticks),
                     used, at};
  }

  const std::shared_ptr<const process::Machine> machine_;
};

}  // namespace

std::shared_ptr<Reach> make_local_reach(std::shared_ptr<const process::Machine> machine) {
  return std::make_shared<LocalReach>(std::move(machine));
}

}  // namespace keelson::reach
