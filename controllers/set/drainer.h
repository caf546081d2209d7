// controllers/set/drainer.h: a drain hook written in C++, for a program that embeds Keelson.
//
//   ControlPlane::open({.data_dir = dir, .drainers = {{"shards", std::make_shared<Shards>()}}});
//
// A ProcessSet chooses it with `drain: {handler: shards}`.
#pragma once
#include <cstdint>
#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "store/result.h"

namespace keelson::set {

struct Member {
  std::string name;  // "db-2"
  int ordinal = 0;
  std::string host;
  std::map<std::string, int> ports;
  std::string volume;  // A path on its node.
  std::string node;
  std::string uid;  // Of its Process.
};

// What a hook is told.
struct Membership {
  std::string ns;
  std::string set;
  int replicas = 0;  // The count that is asked for.
  Member replica;    // The one that joins or leaves.
  // The other members, lowest first. Those that are leaving too come after those that stay.
  std::vector<Member> peers;
};

// Called on a thread of its own, one call at a time for each set. Calls must be safe to repeat, and
// should return soon after `stop` is requested: at the timeout, when the drain is called off, and
// at shutdown. An error or exception is reported, and the call is made again.
class Drainer {
 public:
  virtual ~Drainer() = default;
  // Moves some or all data off the replica, and returns how much remains, in any unit. Zero is
  // done, and is also the answer for a replica that is no longer a member.
  [[nodiscard]] virtual Result<uint64_t> drain(const Membership& membership,
                                               const std::stop_token& stop) = 0;
  // The drain was called off. It may not have begun.
  [[nodiscard]] virtual Result<> undrain(const Membership& /*membership*/,
                                         const std::stop_token& /*stop*/) {
    return {};
  }
};

using Drainers = std::map<std::string, std::shared_ptr<Drainer>>;

}  // namespace keelson::set
