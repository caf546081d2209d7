// controllers/shim/program/spawn.h: starts one program as the launch describes.
#pragma once

#include <unistd.h>

#include "controllers/shim/protocol.h"

namespace keelson::shim {

// The shim's own standard descriptors are /dev/null, so the defaults connect to nothing.
struct Streams {
  int input = STDIN_FILENO;
  int output = STDOUT_FILENO;
  int errors = STDERR_FILENO;
  bool terminal = false;  // `input` is a terminal, which becomes the controlling one.
};

// Starts `program` in a session of its own, with the launch's user, limits, mark and cgroup, no
// descriptor but `streams`, and no signal blocked or ignored. Returns its pid once exec has
// succeeded. Throws the cause otherwise.
int spawn(const Launch& launch, const Program& program, const Streams& streams);

// Lets the launch's user open `fd` again by name, as `> /dev/stderr` does.
void give_to_user(const Launch& launch, int fd);

}  // namespace keelson::shim
