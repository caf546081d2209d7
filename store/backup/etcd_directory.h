// store/backup/etcd_directory.h: reads the data directory of an etcd that was stopped cleanly.
#pragma once
#include "store/backup/image.h"

namespace keelson {

[[nodiscard]] bool is_etcd_directory(const Files& files, const Path& directory);

// For telling whether etcd or Keelson used a directory last. Empty if it holds nothing.
[[nodiscard]] std::optional<std::filesystem::file_time_type> last_written(const Path& directory);

// Changes nothing. `in_use` while etcd runs; `failed_precondition` if its log holds entries that
// its database lacks, as after a crash.
[[nodiscard]] Result<std::unique_ptr<Image>> open_etcd_directory(const Files& files,
                                                                 const Path& directory);

}  // namespace keelson
