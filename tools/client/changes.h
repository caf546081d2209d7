// tools/client/changes.h: the one commit that makes the server match a set of files.
#pragma once

#include <string>
#include <vector>

#include "tools/client/manifests.h"

namespace keelson::cli {

// The flags that `plan` and `apply` share.
struct ChangeFlags {
  client::Target target;
  Inputs inputs;
  bool prune = false;
  std::string set;
};

// One object to apply, or with a null `manifest.config`, to prune.
struct Change {
  Manifest manifest;
  Json live = {};    // As it was read. Null if there was none.
  Json result = {};  // What the commit, or its dry run, made of it.

  [[nodiscard]] const Named& object() const { return manifest.object; }
  [[nodiscard]] bool prunes() const { return manifest.config.is_null(); }
  // "created", "configured", "unchanged" or "pruned". A new record alone is no change.
  [[nodiscard]] std::string_view outcome() const;
  // The object's name and the outcome, for -o json.
  [[nodiscard]] Json summary() const;
};
using Changes = std::vector<Change>;

// Reads the files, and the objects that they name or used to. Writes nothing.
[[nodiscard]] Result<Changes> gather_changes(const Session& session, const ChangeFlags& flags);
// The same for manifests that have been read.
[[nodiscard]] Result<Changes> prepare_changes(const Session& session, const ChangeFlags& flags,
                                              std::vector<Manifest> manifests);

struct CommitMode {
  bool dry_run = false;
  bool as_read = false;  // Fail with `conflict` unless every object is still as in `live`.
};

// Commits all of them or none, sets each `result`, and prints the server's warnings. If the server
// refuses an object, the error is `invalid_object`, with the file and line of each cause.
[[nodiscard]] Result<> commit_changes(const Session& session, Changes& changes, CommitMode mode);

}  // namespace keelson::cli
