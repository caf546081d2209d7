// controllers/volume/kind.h: the Volume kind, a directory on one node that outlives its Process.
// kind.cc describes each member, in the words that `kubectl explain` shows.
//
// The store can go back in time, and a disk does not. So the phase of a set's replica is kept on
// disk beside its data (shelf.h), and a Volume's status is only a report of it. A set changes the
// phase by a Request, which takes effect only on the very state that it names.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "controllers/runtime/kind.h"

namespace keelson::volume {

using controllers::Fields;
using controllers::Key;

inline constexpr const char* volume_finalizer = "keelson.dev/volume";
inline constexpr const char* ready_condition = "Ready";

// Where the data stands in its set. A Volume of no set stays `fresh`.
enum class Phase {
  fresh,     // Its replica has not begun to join.
  joining,   // A bootstrap or join hook may have run.
  member,    // In service.
  parked,    // A member that was stopped without a drain, and may come back.
  draining,  // A drain hook may have run.
  removing,  // The remove hook may have run.
  removed,   // Nothing starts on this data again.
  erased,
};

[[nodiscard]] const std::vector<std::string>& phase_names();
[[nodiscard]] const std::string& name_of(Phase phase);
[[nodiscard]] inline bool is_retired(Phase phase) { return phase >= Phase::removed; }

struct Request {
  std::string data_id;
  int64_t after = 0;           // The serial that it follows.
  Phase phase = Phase::fresh;  // `fresh` asks for a new directory, in place of retired data.
  bool drained = false;
  std::string author;
  void fields(Fields& field);
};

struct Volume {
  static controllers::Kind kind();

  struct Spec {
    std::string node;
    std::string directory;
    std::string user;
    std::optional<Request> request;
    void fields(Fields& field);
  };

  struct Status {
    std::string path;
    std::string data_id;  // Empty until the node has reported.
    Phase phase = Phase::fresh;
    bool joined = false;
    bool drained = false;
    bool missing = false;
    int64_t serial = 0;
    std::string author;
    std::vector<std::string> kept;
    void fields(Fields& field);
  };
};

using VolumeObject = controllers::Resource<Volume>;

// Whether the node has yet to answer the request, as far as the status tells.
[[nodiscard]] bool awaits_answer(const VolumeObject& volume);

}  // namespace keelson::volume
