// controllers/process/run_watcher.h: says when a shim has published a new state, or has died.
//
// One inotify descriptor and one sleeping thread serve any number of processes. A shim that dies
// closes its lock file, which is an event like any other.
#pragma once
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <thread>

#include "controllers/runtime/setup.h"
#include "controllers/shim/posix.h"

namespace keelson::process {

// Callable from any thread.
class RunWatcher {
 public:
  [[nodiscard]] static Result<std::unique_ptr<RunWatcher>> start(controllers::Waker waker);
  RunWatcher(controllers::Waker waker, shim::Fd events, shim::Fd stop);
  ~RunWatcher();

  // Wakes `key` after each change, until the directory is removed. Call it before reading the
  // directory, so that no change is missed. One that does not exist is no failure.
  [[nodiscard]] Result<> watch(const controllers::Key& key, const std::filesystem::path& directory);

  // Changes wake `key` no more, until `watch` or `unmute`.
  void mute(const controllers::Key& key);
  // Wakes `key`, for whatever was missed.
  void unmute(const controllers::Key& key);

 private:
  void run();
  void handle(int watch, uint32_t mask, std::string_view name);

  const controllers::Waker waker_;
  const shim::Fd events_;
  const shim::Fd stop_;
  std::mutex mutex_;
  std::map<int, controllers::Key> keys_;
  std::set<controllers::Key> muted_;
  std::thread thread_;
};

}  // namespace keelson::process
