// api/recovery/last_backup.h: the note of when a data directory was last backed up.
//
// It is the file D/last-backup, outside the store, so going back in time leaves it alone.
#pragma once
#include <optional>

#include "store/clock.h"
#include "store/files.h"
#include "store/types.h"

namespace keelson::recovery {

struct LastBackup {
  Time time;
  Revision revision;
};

// Call it once the backup is safe in its file.
[[nodiscard]] Result<> note_backup(const Files& files, const Path& data_directory,
                                   const LastBackup& backup);
// Empty if there is no note that can be read.
[[nodiscard]] std::optional<LastBackup> last_backup(const Files& files, const Path& data_directory);

}  // namespace keelson::recovery
