// controllers/node/kind.h: the Node kind, a machine that runs Processes. kind.cc describes each
// member, in the words that `kubectl explain` shows.
//
// Operators write the spec. The leader creates a Node at its first heartbeat and writes its status,
// so the machine itself writes nothing here.
#pragma once
#include <cstdint>
#include <string>

#include "controllers/node/facts.h"
#include "controllers/runtime/kind.h"

namespace keelson::node {

using controllers::Json;
using controllers::Key;

inline constexpr const char* node_finalizer = "keelson.dev/node";
inline constexpr const char* name_label = "keelson.dev/node";  // Every Node has it.

// When false, its reason is one of those below.
inline constexpr const char* ready_condition = "Ready";
inline constexpr const char* awaited_reason = "Awaited";  // The store went back, and it is unheard.
inline constexpr const char* silent_reason = "Silent";    // Its lease has run out.
inline constexpr const char* lost_reason = "Lost";        // Its fenced programs are certainly dead.
inline constexpr const char* out_reason = "Out";
// Present while it is drained or deleted. True once nothing is left to run there. Otherwise its
// reason is `stuck_reason` if some of what is left cannot move, and its message names those.
inline constexpr const char* drained_condition = "Drained";
inline constexpr const char* stuck_reason = "CannotMove";

struct Node {
  static controllers::Kind kind();

  struct Spec {
    bool cordoned = false;
    bool drain = false;
    bool out = false;
    void fields(Fields& field);
  };

  struct Status {
    std::string address;
    Resources capacity;
    Resources requested;
    int processes = 0;
    bool holds_store = false;
    std::string machine;
    int64_t anchor = 0;
    int64_t lost_after_ms = 0;
    void fields(Fields& field);
  };
};

using NodeObject = controllers::Resource<Node>;

}  // namespace keelson::node
