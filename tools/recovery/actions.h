// tools/recovery/actions.h: what each recovery command does once its flags have been parsed.
#pragma once
#include <string>
#include <vector>

#include "api/recovery/requests.h"

namespace keelson::cli {

// Each command uses those that its help lists. Moments are as the user typed them.
struct RecoveryFlags {
  std::string data_dir;
  std::string path;
  std::string output = "text";
  bool replace = false;
  bool salvage = false;
  bool skip_hash_check = false;
  bool users_from_backup = false;
  std::optional<std::string> revision;
  std::optional<std::string> time;
  std::optional<std::string> from;
  std::optional<std::string> to;
  std::optional<std::string> key;
  std::string prefix;
  std::string archive;
  std::vector<std::string> keep;
  bool dry_run = false;
  bool show_secrets = false;
  int64_t limit = recovery::default_limit;

  [[nodiscard]] bool json() const { return output == "json"; }
};

[[nodiscard]] Result<> run_backup(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_restore(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_verify(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_history(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_rewind(const RecoveryFlags& flags);

// Whether a server holds the data directory. An error if it has no store.
[[nodiscard]] Result<bool> is_served(const Path& data_dir);

}  // namespace keelson::cli
