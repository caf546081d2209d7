#include "controllers/process/run_watcher.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "controllers/shim/protocol.h"
#include "store/disk.h"

namespace keelson::process {

Result<std::unique_ptr<RunWatcher>> RunWatcher::start(controllers::Waker waker) {
  shim::Fd events(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
  if (!events)
    return system_failure(errno, "watch", "processes (see fs.inotify.max_user_instances)");
  shim::Fd stop(::eventfd(0, EFD_CLOEXEC));
  if (!stop) return system_failure(errno, "make", "an eventfd");
  return std::make_unique<RunWatcher>(std::move(waker), std::move(events), std::move(stop));
}

RunWatcher::RunWatcher(controllers::Waker waker, shim::Fd events, shim::Fd stop)
    : waker_(std::move(waker)),
      events_(std::move(events)),
      stop_(std::move(stop)),
      thread_([this] { run(); }) {}

RunWatcher::~RunWatcher() {
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

Result<> RunWatcher::watch(const controllers::Key& key, const std::filesystem::path& directory) {
  const std::lock_guard lock(mutex_);
  muted_.erase(key);
  // Without IN_MASK_ADD, asking again would clear the mask for a moment and could lose an event.
  const int watch = ::inotify_add_watch(events_.get(), directory.c_str(),
                                        IN_MOVED_TO | IN_CLOSE_WRITE | IN_MASK_ADD);
  if (watch >= 0) {
    keys_[watch] = key;
  } else if (errno != ENOENT) {
    return system_failure(errno, "watch",
                          directory.native() + " (see fs.inotify.max_user_watches)");
  }
  return {};
}

void RunWatcher::mute(const controllers::Key& key) {
  const std::lock_guard lock(mutex_);
  muted_.insert(key);
}

void RunWatcher::unmute(const controllers::Key& key) {
  std::unique_lock lock(mutex_);
  muted_.erase(key);
  lock.unlock();
  waker_.wake(key);
}

void RunWatcher::run() {
  std::array<char, 16 * 1024> buffer{};
  while (true) {
    std::array<pollfd, 2> fds{{{stop_.get(), POLLIN, 0}, {events_.get(), POLLIN, 0}}};
    ::poll(fds.data(), fds.size(), -1);
    if (fds[0].revents != 0) return;
    const ssize_t size = ::read(events_.get(), buffer.data(), buffer.size());
    for (const char* next = buffer.data(); next - buffer.data() < size;) {
      inotify_event event{};
      std::memcpy(&event, next, sizeof event);
      next += sizeof event;
      handle(event.wd, event.mask, event.len > 0 ? next : "");
      next += event.len;
    }
  }
}

void RunWatcher::handle(int watch, uint32_t mask, std::string_view name) {
  if ((mask & IN_Q_OVERFLOW) != 0) return waker_.wake_all();
  std::unique_lock lock(mutex_);
  const auto found = keys_.find(watch);
  if (found == keys_.end()) return;
  const controllers::Key key = found->second;
  const bool removed = (mask & IN_IGNORED) != 0;
  if (removed) keys_.erase(found);
  if (muted_.contains(key)) return;
  lock.unlock();
  if (removed || name == shim::state_file || name == shim::lock_file) waker_.wake(key);
}

}  // namespace keelson::process
