// store/backup/restore.h: makes the store of a data directory from an image.
#pragma once
#include "store/backup/image.h"

namespace keelson {

// kube-apiserver crashes if this key disappears, so going back never removes it.
constexpr std::string_view compactor_key = "compact_rev_key";

struct RestoreOptions {
  Path directory;
  bool replace = false;
  // Otherwise a replaced store that has authentication on keeps its own users and roles, so that
  // nobody who has been removed gets back in.
  bool users_from_backup = false;
  Revision above;  // A further revision that is known to have been given out.
  Files files;
  std::shared_ptr<Clock> clock = system_clock();
  Progress progress;
};

struct RestoreReport {
  ImageInfo source;
  Revision head;
  int64_t keys = 0;
  Path replaced;  // Where the earlier store is kept. Empty if there was none.
  bool kept_users = false;
  std::optional<Error> unreadable;  // Why nothing could be carried over from the earlier store.
};

// If there is a store to replace, this is called with its directory locked.
using OpenImage = absl::FunctionRef<Result<std::unique_ptr<Image>>()>;

// Builds the new store aside and swaps it in, so that after any failure or crash the directory
// holds the old store or the new one. Touches nothing else in the directory. `in_use` under a
// running server; `already_exists` for a store without `replace`.
[[nodiscard]] Result<RestoreReport> restore(OpenImage open, const RestoreOptions& options);

}  // namespace keelson
