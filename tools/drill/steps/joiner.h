// tools/drill/steps/joiner.h: an actor that joins a server of the drill with a one-time token, and
// reaches it through links that `partition` can cut.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

struct JoinerKind {
  Words command;  // The arguments of `keelson` that come before the drill's own.
  // What it calls a server. That names its flag, and with or without an s, its member in YAML.
  std::string upstream;
  std::string role;  // Of its token, which is made out to the actor's name.
  Words reserved_flags;
};

[[nodiscard]] MakeActor read_joiner(Arguments& arguments, const JoinerKind& kind);

}  // namespace keelson::drill
