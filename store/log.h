// store/log.h: makes batches durable, and gets the files back after a failure or a full disk.
#pragma once
#include "store/batch.h"
#include "store/head_mark.h"

namespace keelson::store {

// For the thread that commits, but for `sync_mark`. The state and options must outlive it.
class Log {
 public:
  Log(State& state, const StoreOptions& options) : state_(state), options_(options) {}

  // Opens the files for writing, from what is really on disk, and gives readers the new database.
  // Returns whether the write that failed last is there after all.
  [[nodiscard]] Result<bool> open();
  // Returns once the writes are synced. After an error nothing but `open` may follow.
  [[nodiscard]] Result<> append(const Writes& writes, Revision head);
  [[nodiscard]] Result<> check_background();

  // Why there is no room for more data, while the reserve is released. Null otherwise.
  [[nodiscard]] const Error* disk_low() const { return disk_low_ ? &*disk_low_ : nullptr; }
  // Takes the reserve, if it is released and there is room for it again.
  void take_reserve();

  // From any one thread. A failure is left to the next call, since the mark may lag.
  void sync_mark();

 private:
  [[nodiscard]] Result<bool> open_files();
  Result<> stop_on_failure(Result<> result);
  void release_reserve();
  [[nodiscard]] Path path() const { return store_path(options_.directory); }

  State& state_;
  const StoreOptions& options_;
  std::shared_ptr<Database> database_;
  Mark written_;
  std::optional<Error> disk_low_;
  std::mutex mark_mutex_;  // Keeps `sync_mark` out while the mark is replaced.
  std::unique_ptr<HeadMark> mark_;
};

[[nodiscard]] DatabaseOptions database_options(const StoreOptions& options,
                                               DatabaseOptions::Mode mode);

}  // namespace keelson::store
