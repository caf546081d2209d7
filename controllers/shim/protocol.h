// controllers/shim/protocol.h: what a server and a shim say to each other.
//
// A shim supervises one run of one program and outlives the server, upgrades included. So a reader
// ignores fields that it does not know and takes the default for those that are missing; only a
// change that an older reader would misread raises `protocol_version`.
//
// The server starts a shim with a `Launch` on its standard input. The shim publishes a `State` in
// the process's directory, and takes one `Request` from each connection to its control socket.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "controllers/shim/proc.h"

namespace keelson::shim {

inline constexpr int protocol_version = 1;

// The entries of a process's directory.
inline constexpr const char* lock_file = "lock";  // Under a POSIX lock while a shim is in charge.
inline constexpr const char* state_file = "state";
inline constexpr const char* control_socket = "control";  // SOCK_SEQPACKET.
inline constexpr const char* logs_directory = "logs";     // One subdirectory for each program.
inline constexpr const char* main_program = "main";

// What a shim prints once it has published its first state, or found that there is nothing to do.
// Anything else is an error message.
inline constexpr std::string_view launch_accepted = "ok";

// Enumerators are stored by number: add new ones at the end.
enum class ProbeKind : std::uint8_t { none, exec, tcp, http };
enum class Phase : std::uint8_t { starting, running, stopping, finished };
enum class Cause : std::uint8_t {
  none,
  exited,        // The program ended by itself.
  stopped,       // The server asked.
  start_failed,  // `State::message` says why.
  unhealthy,     // The liveness probe failed.
  interrupted,   // Someone else asked the shim to end, as when the machine shuts down.
  lost,          // The shim died, so the outcome is unknown.
  rebooted,
  fenced,  // The node's lease ran out.
};

struct Probe {
  ProbeKind kind = ProbeKind::none;
  std::vector<std::string> command;
  std::string host;  // A numeric address.
  int port = 0;
  std::string path;
  std::int64_t initial_delay_ms = 0;
  std::int64_t period_ms = 0;
  std::int64_t timeout_ms = 0;
  int failure_threshold = 1;
  int success_threshold = 1;
};

struct Program {
  std::string name;
  std::vector<std::string> command;
  std::vector<std::string> environment;  // NAME=value; nothing else is inherited.
  std::string working_directory = "/";
};

struct User {
  std::int64_t uid = -1;  // Negative: stay the shim's user.
  std::int64_t gid = -1;
  std::vector<std::int64_t> groups;
};

struct Limit {
  int resource = 0;  // RLIMIT_*
  std::int64_t value = 0;
};

// Ties a run to its node's lease: see lease_file.h.
struct Fence {
  std::string lease_path;  // Empty: the run is not fenced.
  // The lease as it was when the leader gave its leave. Later renewals are in the file.
  std::int64_t until_ms = 0;
  std::int64_t grace_ms = 0;
};

struct Launch {
  // Starts nothing: stops whatever a dead shim left running, and closes that shim's record.
  bool clear = false;
  // A shim starts nothing if the directory has seen this run or a later one, so launching is safe
  // to repeat.
  std::int64_t run = 0;
  std::string notes;  // The server's own; copied to `State::notes`.
  std::string directory;
  std::int64_t mark = 0;  // See `marked_processes`.
  std::string cgroup;     // A cgroup v2 directory to make and use, or empty.
  Program main;
  std::vector<Program> sidecars;
  User user;
  std::vector<Limit> limits;
  Probe readiness;
  Probe liveness;
  std::int64_t grace_ms = 0;
  std::int64_t log_file_bytes = 0;
  int log_files = 0;
  Fence fence;
};

struct State {
  std::int64_t run = 0;
  std::string notes;
  std::string boot_id;
  std::int64_t mark = 0;
  Identity shim;
  Identity main;
  Phase phase = Phase::starting;  // `finished` means that the whole tree is gone.
  Cause cause = Cause::none;      // Why the run is stopping or finished.
  std::int64_t grace_ms = 0;      // The shortest that a stop was given.
  bool ready = false;
  std::string message;  // Why it is not ready, or more about `cause`.
  int exit_code = -1;   // Negative while unknown; 128 + N after signal N.
  int signal = 0;
  std::int64_t started_unix_ms = 0;
  std::int64_t finished_unix_ms = 0;
  std::int64_t ran_ms = 0;  // By the monotonic clock.
  bool can_fence = false;   // The shims of earlier releases cannot.
  bool fenced = false;
};

enum class Verb : std::uint8_t { none, stop, exec, fence };

struct Request {
  Verb verb = Verb::none;
  std::int64_t run = 0;              // stop, fence: ignored by the shim of another run.
  std::int64_t grace_ms = 0;         // stop: a repeat can shorten the wait, and never extends it.
  std::vector<std::string> command;  // exec
  bool terminal = false;             // exec
  int columns = 0;
  int rows = 0;
  Fence fence;  // fence: sets or lifts it.
};

// After an exec request, each packet is one of these bytes and a payload.
enum class Channel : std::uint8_t {
  input,
  output,
  errors,
  exit,         // The last packet: the exit code in decimal.
  resize,       // "COLUMNS ROWS"
  close_input,  // No payload.
  failure,      // The last packet: why the command did not start.
};

inline constexpr std::size_t max_packet_bytes = 64 * 1024;

// The value of its PATH variable.
[[nodiscard]] std::string_view search_path_of(const Program& program);

[[nodiscard]] std::string encode(const Launch& launch);
[[nodiscard]] std::string encode(const State& state);
[[nodiscard]] std::string encode(const Request& request);

// Each returns nothing for bytes that are damaged, cut short or of a newer version.
[[nodiscard]] std::optional<Launch> decode_launch(std::string_view bytes);
[[nodiscard]] std::optional<State> decode_state(std::string_view bytes);
[[nodiscard]] std::optional<Request> decode_request(std::string_view bytes);

}  // namespace keelson::shim
