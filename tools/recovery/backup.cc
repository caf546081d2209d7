#include "store/backup/backup.h"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "api/recovery/client.h"
#include "store/archive/source.h"
#include "tools/recovery/actions.h"
#include "tools/recovery/display.h"

namespace keelson::cli {
namespace {

constexpr double bytes_in_mib = 1 << 20;

Result<recovery::SnapshotSummary> take_snapshot(const Path& data_dir, SnapshotSink sink) {
  KEELSON_LET(served, is_served(data_dir));
  if (served) {
    KEELSON_LET(client, recovery::Client::open(data_dir));
    return client.snapshot(sink);
  }
  KEELSON_LET(image, open_source({data_dir}));
  KEELSON_TRY(write_snapshot(*image, sink));
  return recovery::SnapshotSummary{image->info().revision, image->info().keys};
}

Result<> back_up_to_standard_output(const RecoveryFlags& flags) {
  if (isatty(STDOUT_FILENO) == 1 || flags.json()) {
    return fail(Code::invalid_argument,
                "`keelson backup -` needs a pipe or a file, and no -o json");
  }
  KEELSON_TRY(take_snapshot(flags.data_dir, [](std::string_view piece, uint64_t) -> Result<> {
    const size_t written = std::fwrite(piece.data(), 1, piece.size(), stdout);
    if (written == piece.size() && std::fflush(stdout) == 0) return {};
    return fail(Code::io, "cannot write the backup: {}", std::generic_category().message(errno));
  }));
  return {};
}

}  // namespace

Result<bool> is_served(const Path& data_dir) {
  const Files files;
  if (!files.is_directory(store_path(data_dir))) {
    return fail(Code::not_found,
                "found no store in {}; check --data-dir, and that you run as the directory's owner",
                data_dir.string());
  }
  const auto lock = lock_directory(files, data_dir);
  return !lock && lock.error().code == Code::in_use;
}

Result<> run_backup(const RecoveryFlags& flags) {
  if (flags.path == "-") return back_up_to_standard_output(flags);
  ProgressDisplay progress;
  recovery::SnapshotSummary summary;
  const auto source = [&](SnapshotSink sink) {
    return take_snapshot(flags.data_dir, sink).map([&](auto taken) { summary = taken; });
  };
  KEELSON_LET(bytes, save_snapshot(Files(), flags.path, source, progress.callback()));
  progress.clear();
  if (flags.json()) {
    print_json({{"file", flags.path},
                {"revision", summary.revision.value},
                {"keys", summary.keys},
                {"bytes", bytes}});
  } else {
    fmt::print("Saved {} at revision {} to {} ({:.1f} MiB).\n", counted(summary.keys, "key"),
               summary.revision, flags.path, static_cast<double>(bytes) / bytes_in_mib);
  }
  return {};
}

}  // namespace keelson::cli
