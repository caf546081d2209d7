// tools/drill/engine/script.h: a drill as read from its YAML, ready to be run any number of times.
#pragma once
#include <nlohmann/json.hpp>
#include <set>

#include "tools/drill/check/load.h"
#include "tools/drill/engine/registry.h"

namespace keelson::drill {

inline constexpr size_t max_script_bytes = size_t{16} << 20;
inline constexpr size_t max_actors = 64;
// In `partition`, this names the load's clients.
inline constexpr std::string_view load_name = "load";

struct ScriptOptions {
  std::map<std::string, std::string> parameters;  // Each as YAML, in place of the drill's own.
  // An etcd binary, with etcdutl beside it. It takes the place of each `store`, or if there is
  // none, of each `server`.
  Path etcd;
  // Lets controllers act on what a backup holds, and so run the commands in it on this machine.
  bool run_controllers = false;
};

struct Role {
  std::string name;
  std::string kind;
  std::vector<Ability> abilities;
  std::set<Ability> used;  // By some step.
  bool starts = true;
  MakeActor make;
};

struct Expectation {
  std::string claim;
  Condition condition;
  Duration within = default_patience;  // For it to come true.
  Duration stays{};                    // For which it must then remain so.
};

struct Script {
  std::string name;
  std::string proves;
  ScriptOptions options;
  Json parameters = Json::object();
  std::vector<Role> roles;

  // A snapshot or an archive that an actor starts from, with the flags for `keelson restore`.
  Path source;
  Words source_flags;
  std::string source_actor;
  Step first_apply;

  std::optional<LoadOptions> load;
  Words load_actors;
  std::vector<Step> steps;
  std::vector<Expectation> always;
  std::vector<Expectation> at_end;
  std::vector<Manifests> manifests;  // All that any step applies, in the order of the file.

  // The servers then run no controller.
  [[nodiscard]] bool is_passive() const { return !source.empty() && !options.run_controllers; }
  [[nodiscard]] const Role* role(std::string_view actor) const;
};

// `drill` is a built-in drill's name, or a file. Starts nothing. The error has a line for each
// mistake, as "FILE:LINE: what is wrong".
[[nodiscard]] Result<Script> read_script(const std::string& drill, const Registry& registry,
                                         const ScriptOptions& options = {});

// Reads the members `that`, `says` and `actor`, and if `waits`, `within` and `for`.
[[nodiscard]] Expectation read_expectation(Arguments& arguments, bool waits);

}  // namespace keelson::drill
