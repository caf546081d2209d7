// tools/drill/steps/host.h: an actor whose machine can fail in ways that take its cooperation.
#pragma once
#include "tools/drill/engine/drill.h"

namespace keelson::drill {

// The class of every actor with Ability::disk or Ability::clock. For the round's thread.
class Host : public Actor {
 public:
  using Actor::Actor;
  [[nodiscard]] static Result<Host*> of(Actor& actor);

  // Returns once all its processes are dead, with a few words on what that has done.
  [[nodiscard]] virtual Result<std::string> lose_power() = 0;
  [[nodiscard]] virtual Result<> set_disk_full(bool full) = 0;
  [[nodiscard]] virtual Result<> set_clock(Duration offset) = 0;  // From the true time.
};

// Where an actor with Ability::rewind ships its archive, if any step needs one.
[[nodiscard]] inline Path archive_of(const Actor& actor) { return actor.directory() / "archive"; }

}  // namespace keelson::drill
