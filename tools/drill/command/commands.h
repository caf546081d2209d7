// tools/drill/command/commands.h (internal): the parts of `keelson drill`.
#pragma once
#include <chrono>

#include "tools/drill/engine/registry.h"

namespace keelson::drill {

struct RunFlags {
  Words drills;
  std::optional<std::uint64_t> seed;
  int rounds = 1;
  std::chrono::seconds duration{};
  Words parameters;  // NAME=VALUE
  std::string target = "keelson";
  std::string etcd;
  bool run_controllers = false;
  bool check_only = false;
  bool keep = false;
  std::string output;
  std::string json_file;
  std::string junit_file;
  std::string html_file;
};

// `command` is how the user runs drills, such as "keelson drill". Each returns the exit code.
[[nodiscard]] Result<int> run_drills(const RunFlags& flags, const Registry& registry,
                                     const std::string& command);
[[nodiscard]] Result<int> list_drills(const std::string& output, const Registry& registry);

// The build writes this one, from the folders in tools/drill/features.
void add_features(Registry& registry);

}  // namespace keelson::drill
