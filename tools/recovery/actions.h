// tools/recovery/actions.h: what each recovery command does once its flags have been parsed.
#pragma once
#include <sys/types.h>

#include <string>
#include <vector>

#include "api/recovery/requests.h"

namespace keelson::cli {

// Each command uses those that its help lists. Moments are as the user typed them.
struct RecoveryFlags {
  std::string data_dir;
  std::string path;
  std::string output;  // "json", "yaml", or empty for text.
  bool replace = false;
  bool salvage = false;
  bool skip_hash_check = false;
  bool users_from_backup = false;
  std::optional<std::string> at;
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
};

[[nodiscard]] Result<> run_backup(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_restore(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_verify(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_history(const RecoveryFlags& flags);
[[nodiscard]] Result<> run_rewind(const RecoveryFlags& flags);

// The user whose data directory it is, if this is root and that is someone else. Root could write
// there, but the server could then not read it.
[[nodiscard]] std::optional<uid_t> other_owner(const Path& data_dir);
// Whether a server holds the data directory. An error if it has no store.
[[nodiscard]] Result<bool> is_served(const Path& data_dir);

}  // namespace keelson::cli
