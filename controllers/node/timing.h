// controllers/node/timing.h: the times that a node's lease rests on. docs/nodes.md has the
// argument.
//
// The leader's are the only ones that count: each answer to a heartbeat carries them.
#pragma once
#include <chrono>

#include "store/result.h"

namespace keelson::node {

struct Timing {
  using Millis = std::chrono::milliseconds;

  Millis renew = std::chrono::seconds(2);  // Between heartbeats.
  // A node starts to stop its fenced programs this long after it sent its last answered heartbeat.
  Millis lease = std::chrono::seconds(15);
  Millis grace = std::chrono::seconds(5);   // The most that they get between SIGTERM and SIGKILL.
  Millis margin = std::chrono::seconds(3);  // The most that a timer and a kill are late together.
  // The leader takes them for dead this long after it last heard from the node.
  Millis lost = std::chrono::seconds(25);

  // The defaults, in proportion to this lease.
  [[nodiscard]] static Timing scaled_to(Millis lease);
  // Refuses times under which two copies could overlap, if clocks differ in rate by up to 1%, or
  // under which one lost heartbeat would stop programs.
  [[nodiscard]] Result<> check() const;
};

}  // namespace keelson::node
