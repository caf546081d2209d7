#include "store/log.h"

#include <spdlog/spdlog.h>

#include "store/disk.h"
#include "store/recover.h"

namespace keelson::store {

DatabaseOptions database_options(const StoreOptions& options, DatabaseOptions::Mode mode) {
  return {options.files, database_path(store_path(options.directory)), mode, options.cache_bytes,
          options.write_buffer_bytes};
}

Result<bool> Log::open() {
  if (database_) {
    // Opening for writing would drop a damaged log for good, so look first.
    KEELSON_LET(found, Database::open(database_options(options_, DatabaseOptions::Mode::read)));
    KEELSON_TRY(check_reaches(*found, written_));
  } else {
    const Reader recovered = state_.reader();
    written_ = {recovered.epoch->database->sequence(), recovered.head};
  }
  auto opened = open_files();
  if (!opened && opened.error().code == Code::disk_full && !disk_low_) {
    release_reserve();
    opened = open_files();
  }
  if (opened) take_reserve();
  return opened;
}

Result<bool> Log::open_files() {
  KEELSON_LET(database, Database::open(database_options(options_, DatabaseOptions::Mode::write)));
  KEELSON_TRY(check_reaches(*database, written_));
  {
    const std::lock_guard lock(mark_mutex_);
    KEELSON_LET(mark, HeadMark::open(options_.files, path(), written_));
    mark_ = std::move(mark);
  }
  database_ = std::move(database);
  const Reader replaced = state_.reader();  // Closes the old database outside the lock.
  const std::lock_guard lock(state_.mutex);
  state_.begin_epoch({database_, replaced.epoch->timeline});
  return std::exchange(written_.sequence, database_->sequence()) < database_->sequence();
}

Result<> Log::append(const Writes& writes, Revision head) {
  const auto start = std::chrono::steady_clock::now();
  KEELSON_TRY(stop_on_failure(database_->write(writes)));
  const Mark mark{database_->sequence(), head};
  KEELSON_TRY(stop_on_failure(mark_->advance(mark)));
  written_ = mark;
  const auto took = std::chrono::steady_clock::now() - start;
  const std::lock_guard lock(state_.mutex);
  auto& buckets = state_.counters.sync_buckets;
  size_t bucket = 0;
  while (bucket + 1 < buckets.size() && took > std::chrono::milliseconds(1 << bucket)) ++bucket;
  ++buckets[bucket];
  ++state_.counters.syncs;
  state_.counters.sync_time += std::chrono::round<std::chrono::microseconds>(took);
  return {};
}

Result<> Log::check_background() { return stop_on_failure(database_->background_status()); }

Result<> Log::stop_on_failure(Result<> result) {
  if (result) return result;
  database_->freeze();
  if (result.error().code == Code::disk_full) release_reserve();
  return result;
}

void Log::release_reserve() {
  std::ignore = options_.files.remove_all(reserve_path(path()));
  if (disk_low_) return;
  disk_low_ = fail(Code::disk_full,
                   "the disk that holds {} is full. Reads, deletes and history compaction still "
                   "work, and other writes resume by themselves once {} MiB are free",
                   options_.directory.string(), (options_.reserve_bytes * 5 / 4 >> 20) + 1)
                  .value();
  spdlog::error("{}", disk_low_->message);
}

void Log::take_reserve() {
  const Path reserve = reserve_path(path());
  const Files& files = options_.files;
  if (files.size(reserve) != options_.reserve_bytes) {
    // Leave a margin, or the next write would fill the disk again.
    const bool fits = files.disk().free_bytes(path()).value_or(0) > options_.reserve_bytes * 5 / 4;
    const auto allocate = [&](const std::unique_ptr<FileWriter>& file) {
      return options_.reserve_bytes == 0 ? Result<>() : file->allocate(options_.reserve_bytes);
    };
    if (!fits || !files.create(reserve).and_then(allocate)) return release_reserve();
  }
  if (std::exchange(disk_low_, std::nullopt)) {
    spdlog::info("the disk that holds {} has room again", options_.directory.string());
  }
}

void Log::sync_mark() {
  const std::lock_guard lock(mark_mutex_);
  if (const auto synced = mark_->sync(); !synced) spdlog::debug("{}", synced.error().message);
}

}  // namespace keelson::store
