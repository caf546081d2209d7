// controllers/set/kind.h: the ProcessSet kind, numbered replicas that each keep a Volume. kind.cc
// describes each member, in the words that `kubectl explain` shows.
#pragma once
#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controllers/process/kind.h"

namespace keelson::set {

using controllers::Fields;
using controllers::Key;

// On each replica's Process and Volume.
inline constexpr const char* set_label = "keelson.dev/set";
inline constexpr const char* ordinal_label = "keelson.dev/ordinal";
// On a Volume. No owner reference leads there, so that the garbage collector never takes one.
inline constexpr const char* set_uid_label = "keelson.dev/set-uid";
// "false" on a Process that has yet to join, or is leaving.
inline constexpr const char* serving_label = "keelson.dev/serving";

inline constexpr int max_replicas = 1000;

struct Hook {
  std::vector<std::string> command;
  std::chrono::seconds timeout{300};
  void fields(Fields& field);
};

enum class Readiness { ready, running };

struct JoinHook : Hook {
  Readiness when = Readiness::ready;
  void fields(Fields& field);
};

struct BootstrapHook : JoinHook {
  int replicas = 1;
  void fields(Fields& field);
};

struct RemoveHook : Hook {
  bool on_peer = false;
  void fields(Fields& field);
};

struct Drain {
  std::vector<std::string> command;
  std::string handler;
  std::chrono::seconds stall_timeout{300};
  std::chrono::seconds period{1};
  std::optional<std::chrono::seconds> timeout;
  void fields(Fields& field);
};

struct ReplicaStatus {
  std::string name;
  std::string phase;
  bool ready = false;
  void fields(Fields& field);
};

struct DrainStatus {
  std::string replica;
  std::optional<int64_t> remaining;
  std::optional<int64_t> lowest;
  Time last_progress;
  std::optional<Time> ready_run;
  void fields(Fields& field);
};

struct ProcessSet {
  static controllers::Kind kind();

  struct Spec {
    int replicas = 1;
    process::Process::Spec process;  // `template`
    std::map<std::string, std::string> replica_labels;
    int port_step = 1;
    std::chrono::seconds min_ready{1};
    std::string volume_directory;
    bool prune_volumes = false;
    std::optional<BootstrapHook> bootstrap;
    std::optional<JoinHook> join;
    std::optional<Drain> drain;
    std::optional<Hook> undrain;
    std::optional<RemoveHook> remove;
    void fields(Fields& field);
  };

  struct Status {
    int replicas = 0;
    int running_replicas = 0;
    int ready_replicas = 0;
    int updated_replicas = 0;
    std::vector<ReplicaStatus> members;
    std::optional<DrainStatus> drain;
    std::vector<std::string> forgotten;
    void fields(Fields& field);
  };
};

using SetObject = controllers::Resource<ProcessSet>;

// Conditions.
inline constexpr const char* ready_condition = "Ready";
inline constexpr const char* stalled_condition = "DrainStalled";
inline constexpr const char* forgotten_condition = "ForgottenReplicas";
inline constexpr const char* pruning_condition = "PruningStopped";

// "db-2", for its Process and its Volume alike.
[[nodiscard]] std::string replica_name(const std::string& set, int ordinal);

}  // namespace keelson::set
