#include "store/backup/restore.h"

#include <absl/time/time.h>

#include <tuple>

#include "store/backup/snapshot_format.h"
#include "store/builder.h"
#include "store/recover.h"

namespace keelson {
namespace {

constexpr int64_t restore_progress_keys = 4096;

// What the new store takes from the one that it replaces.
struct Inheritance {
  uint64_t store_id = 0;
  Revision highest;
  std::optional<Entry> compactor;
  std::optional<Settings> users;
};

bool has_auth_on(const Settings& settings) {
  const auto found = settings.find("auth/authEnabled");
  return found != settings.end() && found->second == "\x01";
}

Result<Inheritance> read_inheritance(const RestoreOptions& options) {
  KEELSON_LET(old, inspect_store({store_path(options.directory), true, options.files}));
  Inheritance kept{.store_id = old->store_id(), .highest = old->acknowledged()};
  const auto compactor = old->view().range({.keys = {std::string(compactor_key)}});
  if (compactor && !compactor->entries.empty()) kept.compactor = compactor->entries.front();
  if (!options.users_from_backup && has_auth_on(old->view().settings())) {
    kept.users = old->view().settings();
    std::erase_if(*kept.users,
                  [](const auto& named) { return !snapshot_format::is_auth_setting(named.first); });
  }
  return kept;
}

Result<> build_aside(const Path& path, const Image& image, const Inheritance& kept,
                     const RestoreOptions& options, RestoreReport& report) {
  const ImageInfo& info = image.info();
  KEELSON_LET(builder, build_store({.path = path,
                                    .store_id = info.store_id != 0 ? info.store_id : kept.store_id,
                                    .above = std::max({info.highest, kept.highest, options.above}),
                                    .files = options.files,
                                    .clock = options.clock}));
  for (const auto& [id, ttl] : info.leases) builder->add_lease(id, ttl);
  Settings settings = kept.users.value_or(Settings());
  for (const auto& named : info.settings) {
    if (!kept.users || !snapshot_format::is_auth_setting(named.first)) settings.insert(named);
  }
  for (const auto& [name, value] : portable(std::move(settings))) builder->add_setting(name, value);

  const auto add = [&](const Entry& entry) {
    if (++report.keys % restore_progress_keys == 0 && options.progress) {
      options.progress("restoring", report.keys, std::max(info.keys, report.keys));
    }
    return builder->add(entry);
  };
  KEELSON_TRY(image.scan([&](const Entry& entry) {
    return kept.compactor && entry.key == compactor_key ? Result<>() : add(entry);
  }));
  if (kept.compactor) KEELSON_TRY(add(*kept.compactor));
  KEELSON_LET(head, builder->finish());
  report.head = head;
  return {};
}

Path unused_replaced_path(const RestoreOptions& options) {
  const std::string name = absl::FormatTime(
      "store.replaced-%Y%m%dT%H%M%SZ",
      absl::FromUnixMicros(options.clock->now().time_since_epoch().count()), absl::UTCTimeZone());
  Path path = options.directory / name;
  for (int again = 2; options.files.exists(path); ++again) {
    path = options.directory / fmt::format("{}-{}", name, again);
  }
  return path;
}

// The old store only ever has its own name or `replaced`, so no later restore can take it for
// unfinished work and remove it.
Result<> swap_in(const Path& built, const Path& replaced, const RestoreOptions& options) {
  const Files& files = options.files;
  const Path store = store_path(options.directory);
  KEELSON_TRY(files.rename(built, replaced.empty() ? store : replaced));
  KEELSON_TRY(files.sync_directory(options.directory));
  if (replaced.empty()) return {};
  if (auto swapped = files.exchange(replaced, store); !swapped) {
    std::ignore = files.rename(replaced, built);
    return swapped;
  }
  std::ignore = files.remove_all(store::reserve_path(replaced));
  return files.sync_directory(options.directory);
}

Result<std::unique_ptr<FileLock>> claim(const RestoreOptions& options) {
  KEELSON_TRY(options.files.make_directories(options.directory));
  auto lock = lock_directory(options.files, options.directory);
  if (!lock && lock.error().code == Code::in_use) {
    return fail(Code::in_use,
                "{} is in use; stop its server first, or go back without stopping it with "
                "`keelson rewind`",
                options.directory.string());
  }
  if (lock && !options.replace && options.files.exists(store_path(options.directory))) {
    return fail(
        Code::already_exists,
        "{} already holds a store; add --replace to set it aside, or name another directory",
        options.directory.string());
  }
  return lock;
}

}  // namespace

Result<RestoreReport> restore(OpenImage open, const RestoreOptions& options) {
  const Files& files = options.files;
  // A target that exists is claimed before the long check of the source. One that does not is made
  // only after it.
  Result<std::unique_ptr<FileLock>> lock = nullptr;
  if (files.exists(store_path(options.directory))) KEELSON_TRY(lock = claim(options));
  KEELSON_LET(image, open());
  if (!*lock) KEELSON_TRY(lock = claim(options));

  RestoreReport report{.source = image->info()};
  Inheritance kept;
  if (files.exists(store_path(options.directory))) {
    report.replaced = unused_replaced_path(options);
    auto read = read_inheritance(options);
    if (read) kept = std::move(*read);
    if (!read) report.unreadable = read.error();
  }
  report.kept_users = kept.users.has_value();

  const Path built = options.directory / "store.restoring";
  KEELSON_TRY(files.remove_all(built));
  const auto done = build_aside(built, *image, kept, options, report).and_then([&] {
    image.reset();  // It may be reading the store that is about to move.
    return swap_in(built, report.replaced, options);
  });
  if (!done) {
    std::ignore = files.remove_all(built);
    return fail(done.error());
  }
  return report;
}

}  // namespace keelson
