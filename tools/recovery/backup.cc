#include "store/backup/backup.h"

#include <unistd.h>

#include <cstdio>
#include <nlohmann/json.hpp>

#include "api/recovery/client.h"
#include "api/recovery/last_backup.h"
#include "api/recovery/shared_recovery.h"
#include "store/archive/source.h"
#include "store/backup/bolt_format.h"
#include "store/backup/sha256.h"
#include "tools/client/output.h"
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

// Only the directory's owner writes in it, so a running server is asked to.
Result<> note_backup(const Path& data_dir, Revision revision) {
  KEELSON_LET(served, is_served(data_dir));
  if (served) {
    KEELSON_LET(client, recovery::Client::open(data_dir));
    return client.note_backup(revision);
  }
  if (const auto owner = other_owner(data_dir)) {
    return fail(Code::permission_denied, "{} belongs to user {}", data_dir.string(), *owner);
  }
  return recovery::note_backup(Files(), data_dir, {system_clock()->now(), revision});
}

// Whether `path` is `place` or lies below it, by whatever links either is reached.
bool is_within(const Path& path, const Path& place) {
  std::error_code ignored;
  Path each = weakly_canonical(absolute(path, ignored), ignored);
  for (; each.has_relative_path(); each = each.parent_path()) {
    if (equivalent(each, place, ignored)) return true;
  }
  return false;
}

// Whole pages and then a hash. The hash tells it from the database of a live etcd.
Result<bool> looks_like_snapshot(const FileReader& file) {
  constexpr uint64_t sector_bytes = 512;
  KEELSON_LET(magic, file.read(sizeof(bolt::PageHeader), sizeof(bolt::magic)));
  return magic == bolt::bytes_of(bolt::magic) && file.size() % sector_bytes == Sha256::bytes;
}

// A backup may replace an earlier backup, and nothing else of value.
Result<> check_destination(const Path& path, const Path& data_dir) {
  const Path store = store_path(data_dir);
  if (is_within(path, store) || is_within((Path(".") / path).parent_path(), store) ||
      is_within(path, data_dir / "lock")) {
    return fail(Code::invalid_argument,
                "{} is among the store's own files; name a file outside {} for the backup",
                path.string(), data_dir.string());
  }
  std::error_code ignored;
  if (!is_regular_file(path, ignored)) return {};
  KEELSON_LET(file, Files().open(path));
  KEELSON_LET(is_snapshot, looks_like_snapshot(*file));
  if (is_snapshot || file->size() == 0) return {};
  return fail(Code::failed_precondition,
              "{} exists and is not a snapshot, so it was left alone; name another file, or "
              "remove it first",
              path.string());
}

Result<> back_up_to_standard_output(const RecoveryFlags& flags) {
  if (isatty(STDOUT_FILENO) == 1 || !flags.output.empty()) {
    return fail(Code::invalid_argument, "`keelson backup -` needs a pipe or a file, and no -o");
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
  const bool has_store = files.is_directory(store_path(data_dir));
  if (!has_store && !files.exists(data_dir / shared_store_file)) {
    return fail(Code::not_found,
                "found no store in {}; check --data-dir, and that you run as the directory's owner",
                data_dir.string());
  }
  const auto lock = lock_directory(files, data_dir);
  const bool served = !lock && lock.error().code == Code::in_use;
  if (served || has_store) return served;
  return fail(Code::failed_precondition,
              "the state of {} is in etcd, and no server is running on it; start one, or use "
              "another instance's directory",
              data_dir.string());
}

Result<> run_backup(const RecoveryFlags& flags) {
  if (flags.path == "-") return back_up_to_standard_output(flags);
  KEELSON_TRY(check_destination(flags.path, flags.data_dir));
  ProgressDisplay progress;
  recovery::SnapshotSummary summary;
  const auto source = [&](SnapshotSink sink) {
    return take_snapshot(flags.data_dir, sink).map([&](auto taken) { summary = taken; });
  };
  KEELSON_LET(bytes, save_snapshot(Files(), flags.path, source, progress.callback()));
  progress.clear();
  if (const Result<> noted = note_backup(flags.data_dir, summary.revision); !noted) {
    note("The backup is whole, but `keelson status` will not know of it: " + noted.error().message);
  }
  if (!flags.output.empty()) {
    print_document({{"file", flags.path},
                    {"revision", summary.revision.value},
                    {"keys", summary.keys},
                    {"bytes", bytes}},
                   flags.output);
  } else {
    fmt::print("Saved {} at revision {} to {} ({:.1f} MiB).\n", counted(summary.keys, "key"),
               summary.revision, flags.path, static_cast<double>(bytes) / bytes_in_mib);
  }
  return {};
}

}  // namespace keelson::cli
