// store/recover.h: reads a store's directory into memory, and decides whether it can be trusted.
//
// Nothing here changes a file.
#pragma once
#include "store/head_mark.h"
#include "store/inspect.h"
#include "store/state.h"

namespace keelson::store {

struct Recovered {
  std::unique_ptr<State> state;  // Its database only reads.
  Revision saved_index;          // Zero if there is no usable INDEX file.
  uint64_t saved_changes = 0;    // The index's count of changes, once that file was loaded.
  std::vector<Loss> losses;      // Only when salvaging.
};

struct RecoverOptions {
  Path path;
  DatabaseOptions database;  // In mode `read` or `salvage`.
  std::shared_ptr<Clock> clock = system_clock();
  bool use_saved_index = true;
};

// Unless it is salvaging, fails with `corrupt` if anything acknowledged is missing.
[[nodiscard]] Result<Recovered> recover(const RecoverOptions& options);

// Fails unless the database has everything up to `mark`.
[[nodiscard]] Result<> check_reaches(const Database& database, Mark mark);

[[nodiscard]] Path database_path(const Path& path);
// A store opens without this file, so one that is set aside need not keep it.
[[nodiscard]] Path reserve_path(const Path& path);

// Says of a `corrupt` error which store it concerns, and what to do. Others are left as they are.
[[nodiscard]] Error explain_damage(Error error, const Path& path);
template <typename T>
[[nodiscard]] Result<T> explain_damage(Result<T> result, const Path& path) {
  if (result) return result;
  return fail(explain_damage(std::move(result.error()), path));
}

}  // namespace keelson::store
