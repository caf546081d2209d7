// tools/drill/command/program.h: drills in an embedder's own program, against their own
// controllers.
//
//   int main(int argc, char** argv) {
//     drill::Registry registry = drill::standard_registry();
//     registry.controllers = [](const Path& world) { return Controllers{make_mine(world)}; };
//     return drill::run_program(argc, argv, registry);
//   }
//
// A drill runs real processes, and all of them are this program, started again as a helper. So no
// `keelson` binary is needed.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

// With every standard actor, step and fact, and the built-in drills.
[[nodiscard]] Registry standard_registry();

// The whole of a `main` that has the commands `list` and `run`, as `keelson drill` has.
[[nodiscard]] int run_program(int argc, const char* const* argv, const Registry& registry);

// A program with a command line of its own, such as a test that calls `run_drill`
// (tools/drill/engine/run.h), starts with
//   if (drill::is_helper(argc, argv)) return drill::run_helper(argc, argv, registry);
[[nodiscard]] bool is_helper(int argc, const char* const* argv);
[[nodiscard]] int run_helper(int argc, const char* const* argv, const Registry& registry);

}  // namespace keelson::drill
