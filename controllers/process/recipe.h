// controllers/process/recipe.h: turns a spec, and all that it refers to, into what a shim runs.
#pragma once
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "controllers/process/account.h"
#include "controllers/process/projected_files.h"
#include "controllers/process/references.h"
#include "controllers/shim/protocol.h"

namespace keelson::process {

inline constexpr const char* standard_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// Holds the values of Secrets, so it is never stored or logged.
struct Recipe {
  Key key;
  Process::Spec spec;
  References references;
  Account account;
  std::filesystem::path files_directory;
  std::map<std::string, std::string> variables = {};  // The node's. The spec may replace them.

  // These two are pure. `ports` are the spec's, each with its number. The launch lacks what only
  // the machine knows: its run, notes, directory, mark and cgroup.
  [[nodiscard]] Possible<shim::Launch> launch(const std::vector<Port>& ports) const;
  [[nodiscard]] Possible<ProjectedFiles> files() const;

  // Whether every reference is resolved, and every program and directory is present.
  [[nodiscard]] Possible<> check() const;
};

}  // namespace keelson::process
