// tools/drill/engine/registry.h: the words that drills are written in, and how to add more.
//
// A folder tools/drill/features/NAME defines `void keelson::drill::add_NAME(Registry&)`, which the
// build finds, and its .yaml files become built-in drills. An embedder adds to the Registry that
// `standard_registry` returns.
#pragma once
#include <functional>
#include <map>

#include "tools/drill/engine/arguments.h"

namespace keelson::controllers {
class Reconciler;
struct Mishap;
}  // namespace keelson::controllers

namespace keelson::drill {

using MakeActor = std::function<std::unique_ptr<Actor>(Drill&, const std::string& name)>;

// `- {name: worker, kind: KIND, ...}` under `actors`. The engine reads `name`, `kind` and `start`.
struct ActorKind {
  std::vector<Ability> abilities;
  std::function<MakeActor(Arguments&)> read;
};

// `- KIND: {...}` under `steps`.
struct StepKind {
  std::string shorthand;  // The member that `- KIND: VALUE` sets, if VALUE is not a mapping.
  std::function<Step(Arguments&)> read;
};

// What a condition asks about.
struct Question {
  Actor& actor;
  std::string_view
      expression;  // Its source, so that a costly fact can leave out what is not named.
};

// A variable in CEL. It is read only if the expression uses it, and from either thread. An error
// means that it cannot be known just now.
using Fact = std::function<Result<Json>(Drill&, const Question&)>;

// The `main` of a small program inside this one, so that a drill needs nothing installed. In YAML:
// `[$(drill.program), drill-helper, NAME, ARGUMENTS...]`.
using Workload = std::function<Result<int>(const Words& arguments)>;

// A `controllers::Story`, for the step `everyMoment`. It runs in a process of its own, whose
// temporary directory is in the lab.
using NamedStory = std::function<Result<std::string>(controllers::Mishap*)>;

struct Registry {
  std::map<std::string, ActorKind> actors;
  std::map<std::string, StepKind> steps;
  std::map<std::string, Fact> facts;
  std::map<std::string, Workload> workloads;
  std::map<std::string, NamedStory> stories;
  std::map<std::string, std::string> drills;  // The YAML of each built-in drill, by name.

  // An embedder's controllers, for every `server` and for `everyMoment`. Called at each start, in
  // the server's own process. What they make outside the store belongs under `world`.
  std::function<std::vector<std::shared_ptr<controllers::Reconciler>>(const Path& world)>
      controllers;
  // True in the `keelson` binary. Any other program runs Keelson's commands as a helper.
  bool is_keelson = false;
};

}  // namespace keelson::drill
