// tools/drill/steps/flags.h: the `flags` that a drill's file gives to an actor's program.
#pragma once
#include "tools/drill/engine/arguments.h"

namespace keelson::drill {

// `name` is without dashes, since etcd takes one as well as two.
[[nodiscard]] bool has_flag(const Words& flags, std::string_view name);

// Refuses those that would put the actor's data outside the lab, and those in `reserved`.
[[nodiscard]] Words read_flags(Arguments& arguments, Words reserved = {});

}  // namespace keelson::drill
