#include "api/recovery/last_backup.h"

#include <sstream>

namespace keelson::recovery {
namespace {

constexpr auto last_backup_file = "last-backup";

}  // namespace

Result<> note_backup(const Files& files, const Path& data_directory, const LastBackup& backup) {
  return files.replace(
      data_directory / last_backup_file,
      fmt::format("{} {}\n", backup.time.time_since_epoch().count(), backup.revision));
}

std::optional<LastBackup> last_backup(const Files& files, const Path& data_directory) {
  std::istringstream text(files.read(data_directory / last_backup_file).value_or(""));
  int64_t microseconds = 0;
  Revision revision;
  if (!(text >> microseconds >> revision.value)) return std::nullopt;
  return LastBackup{Time(std::chrono::microseconds(microseconds)), revision};
}

}  // namespace keelson::recovery
