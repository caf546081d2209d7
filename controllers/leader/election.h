// controllers/leader/election.h: chooses one leader among the instances that share a store.
//
// Five times in each timeout, an instance writes its record and reads the others in one
// transaction: a pulse. The leader is certain of its term until nine tenths of a timeout after it
// *sent* a pulse. Another takes over once it has *seen* no new pulse for a whole timeout, by a
// transaction that fails if one has come after all. So terms cannot overlap unless clock rates
// differ by a tenth.
//
// etcd's leases are not used: each of etcd's own elections renews them, and anyone may revoke one.
//
//   /keelson/cluster/leader         the key of the leader's record; its revision is the term
//   /keelson/cluster/pulse          written by every pulse
//   /keelson/cluster/instances/RUN  one record for each running instance
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "api/kv/kv.h"
#include "controllers/leader/leadership.h"

namespace keelson::leader {

inline constexpr std::string_view pulse_key = "/keelson/cluster/pulse";

struct ElectionOptions {
  std::chrono::milliseconds timeout = std::chrono::seconds(5);  // The same on every instance.
  // A key whose changes every instance must follow, such as the tokens'. See `acknowledge`.
  std::string followed_key;
  // Called when a term of this instance has begun or the leader has changed, with no lock held.
  std::function<void()> on_change;
  // Called before the first pulse, and before each that follows a failure or a long silence. No
  // pulse is sent until it succeeds.
  std::function<Result<>()> on_contact;
};

// Callable from any thread. The Kv must outlive it, and should give up on a call within a third of
// the timeout.
class Election : public Leadership {
 public:
  // Sends nothing yet.
  [[nodiscard]] static std::unique_ptr<Election> create(Kv& kv, ElectionOptions options);

  // Announces this instance and starts to pulse. `already_exists` if a living instance has its
  // name; finding that out may take a timeout. Two runs with one `place` must be unable to be alive
  // at once, so that a restart need not wait out its predecessor. An empty one promises nothing.
  [[nodiscard]] virtual Result<> join(Instance self, std::string place) = 0;
  // From now on it may become the leader. If the place is free, it has when this returns.
  virtual void stand() = 0;
  // Ends any term, and makes way at once. The destructor does this too.
  virtual void leave() = 0;

  // Says that this instance has taken in the followed key as it was at `revision`.
  virtual void acknowledge(Revision revision) = 0;
  // Fails, and says why, unless a pulse within the timeout has found this instance up to date.
  [[nodiscard]] virtual Result<> health() const = 0;
  // Call it after changing the followed key. When it returns, within a timeout, every other
  // instance has acknowledged `revision` or knows itself to be unhealthy.
  virtual void await_others(Revision revision) = 0;

  // The revision of this instance's latest pulse.
  [[nodiscard]] virtual Revision last_pulse() const = 0;
};

}  // namespace keelson::leader
