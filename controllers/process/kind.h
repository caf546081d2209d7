// controllers/process/kind.h: the Process kind, one supervised program. kind.cc describes each
// member, in the words that `kubectl explain` shows.
#pragma once
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/kind.h"

namespace keelson::process {

using controllers::Fields;
using controllers::Json;
using controllers::Key;

// A whole ConfigMap or Secret.
struct ObjectRef {
  std::string name;
  bool optional = false;
  void fields(Fields& field);
};

// One of its keys.
struct KeyRef {
  std::string name;
  std::string key;
  bool optional = false;
  void fields(Fields& field);
};

struct ValueSource {
  std::optional<KeyRef> config_map_key;
  std::optional<KeyRef> secret_key;
  void fields(Fields& field);
};

struct Variable {
  std::string name;
  std::string value;
  std::optional<ValueSource> value_from;
  void fields(Fields& field);
};

struct VariableSource {
  std::string prefix;
  std::optional<ObjectRef> config_map;
  std::optional<ObjectRef> secret;
  void fields(Fields& field);
};

struct FileSource {
  std::string path;
  bool executable = false;
  std::optional<KeyRef> config_map_key;
  std::optional<KeyRef> secret_key;
  std::optional<ObjectRef> config_map;
  std::optional<ObjectRef> secret;
  void fields(Fields& field);
};

enum class Protocol { tcp, udp };

struct Port {
  std::string name;
  int port = 0;  // In a spec, zero asks for any.
  Protocol protocol = Protocol::tcp;
  void fields(Fields& field);
  bool operator==(const Port&) const = default;
};

struct Probe {
  struct Exec {
    std::vector<std::string> command;
    void fields(Fields& field);
  };
  struct Tcp {
    std::string host = "127.0.0.1";
    Json port;  // A number, or the name of one of the spec's ports.
    void fields(Fields& field);
  };
  struct Http : Tcp {
    std::string path = "/";
    void fields(Fields& field);
  };

  std::optional<Exec> exec;
  std::optional<Tcp> tcp;
  std::optional<Http> http;
  std::chrono::seconds initial_delay{0};
  std::chrono::seconds period{10};
  std::chrono::seconds timeout{1};
  int failure_threshold = 3;
  int success_threshold = 1;
  void fields(Fields& field);
};

// Sizes are text, such as "256Mi". An empty member leaves the server's own limit.
struct Limits {
  std::string memory;
  std::string file_size;
  std::string core_size;
  std::optional<int64_t> open_files;
  std::optional<int64_t> processes;
  std::optional<int64_t> cpu_seconds;
  void fields(Fields& field);
};

// What the scheduler sets aside for it. Text, such as "250m" or "1.5" cores, and "256Mi".
struct Requests {
  std::string cpu;
  std::string memory;
  void fields(Fields& field);
};

struct LogLimits {
  std::string file_size = "10Mi";
  int files = 5;
  void fields(Fields& field);
};

struct Sidecar {
  std::string name;
  std::vector<std::string> command;
  std::vector<Variable> env;
  std::string working_dir;
  void fields(Fields& field);
};

enum class RestartPolicy { always, on_failure, never };
enum class Phase { pending, running, stopping, restarting, succeeded, failed };

// How a run ended.
struct Exit {
  std::string reason;
  std::string message;
  std::optional<int> code;
  int signal = 0;
  std::optional<Time> time;
  void fields(Fields& field);
};

struct Process {
  static controllers::Kind kind();

  // Running programs are matched to specs by `spec_hash`, so a member that is added later must be
  // left out of the JSON by default, or an upgrade would restart them all.
  struct Spec {
    std::vector<std::string> command;
    std::string working_dir;
    std::vector<Variable> env;
    std::vector<VariableSource> env_from;
    std::vector<FileSource> files;
    std::string user;
    std::string group;
    std::optional<Limits> limits;
    std::vector<Port> ports;
    std::vector<Sidecar> sidecars;
    std::optional<Probe> readiness_probe;
    std::optional<Probe> liveness_probe;
    std::optional<LogLimits> logs;
    RestartPolicy restart_policy = RestartPolicy::always;
    std::chrono::seconds termination_grace_period{30};
    std::string volume;
    // These three say where it runs, and are no part of `spec_hash`.
    std::string node;
    std::map<std::string, std::string> node_selector;
    std::optional<Requests> requests;
    void fields(Fields& field);
  };

  struct Status {
    Phase phase = Phase::pending;
    int pid = 0;
    std::optional<int> exit_code;
    std::optional<Exit> last_exit;
    int restarts = 0;
    std::optional<Time> start_time;
    std::vector<Port> ports;
    std::string spec_hash;
    // The scheduler sets `node` and `moving_to`. The node empties `node` once it has let go.
    std::string node;
    std::string moving_to;
    bool fenced = false;
    int64_t fencing_token = 0;
    void fields(Fields& field);
  };
};

using ProcessObject = controllers::Resource<Process>;

inline constexpr const char* ready_condition = "Ready";
// A reason for it, which the scheduler stores while the node is silent.
inline constexpr const char* unreachable_reason = "NodeUnreachable";
inline constexpr const char* process_finalizer = "keelson.dev/process";
// Processes of one namespace with the same value are spread over the nodes. Sets give it.
inline constexpr const char* spread_label = "keelson.dev/set";

// Differs for specs that need different runs. The restart policy, the grace period and where it is
// to run are no part of it.
[[nodiscard]] std::string spec_hash(Process::Spec spec);

// Whether it may be started elsewhere when its node is lost: it is not pinned, has no volume, and
// may run more than once.
[[nodiscard]] bool can_move(const Process::Spec& spec);
// Whether it has ended, and will not run again unless its spec changes.
[[nodiscard]] bool has_ended_for_good(const ProcessObject& process);

// Thousandths of a core in a `cpu` that the schema has accepted.
[[nodiscard]] int64_t cpu_in_millis(std::string_view cpu);
// Bytes in a size that the schema has accepted, such as "64Ki" or "1G".
[[nodiscard]] int64_t size_in_bytes(std::string_view size);

}  // namespace keelson::process
