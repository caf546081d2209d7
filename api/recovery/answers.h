// api/recovery/answers.h: answers history and rewind requests, wherever they come from.
#pragma once
#include "api/recovery/recovery.h"
#include "api/recovery/requests.h"
#include "store/backup/history.h"
#include "store/backup/rewind.h"

namespace keelson::recovery {

// Reads the history of a running store, a stopped one or an archive.
using HistoryReader = absl::FunctionRef<Result<>(const HistoryQuery&, EventVisitor)>;

// Gives a `change` line for each change, oldest first, and then a `summary`.
[[nodiscard]] Result<> answer_history(const HistoryRequest& request, HistoryReader read,
                                      const LineSink& sink);

// Gives a `plan` line and `change` lines. Unless it is a dry run, it then commits, with `progress`
// lines, and gives a `done` line. It reads the archive, if there is an archiver, where the store's
// own history has been compacted. Once it has begun to commit, the sink cannot stop it.
[[nodiscard]] Result<> answer_rewind(const RewindRequest& request, Store& store, Archiver* archiver,
                                     const RecoveryOptions& options, const LineSink& sink);

}  // namespace keelson::recovery
