// store/rocks_files.h: gives RocksDB the store's file system, and a log whose blocks are
// pre-written.
#pragma once
#include <rocksdb/env.h>

#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "store/files.h"

namespace keelson::store {

// Lets changes through until it is closed. Callable from any thread.
class WriteGate {
 public:
  // Waits for the changes in progress.
  void close() {
    const std::unique_lock lock(mutex_);
    open_ = false;
  }

  [[nodiscard]] bool is_open() {
    const std::shared_lock lock(mutex_);
    return open_;
  }

  template <typename Change>
  [[nodiscard]] auto pass(Change&& change) -> decltype(change()) {
    const std::shared_lock lock(mutex_);
    if (!open_) return fail(Code::io, "the database is closed to writes");
    auto changed = change();
    if (!changed && changed.error().code == Code::disk_full) met_full_disk_ = true;
    return changed;
  }

  [[nodiscard]] bool has_met_full_disk() const { return met_full_disk_; }

 private:
  std::shared_mutex mutex_;
  bool open_ = true;
  std::atomic<bool> met_full_disk_ = false;
};

// Once `gate` is closed, RocksDB can go on reading but cannot change a file, even as it shuts down.
[[nodiscard]] std::unique_ptr<rocksdb::Env> make_rocks_env(Files files,
                                                           const std::shared_ptr<WriteGate>& gate);

}  // namespace keelson::store
