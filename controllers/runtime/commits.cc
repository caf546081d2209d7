#include "controllers/runtime/commits.h"

#include <utility>

namespace keelson::controllers {

void Commits::send(resource::Commit commit, resource::Client::Done done) {
  {
    const std::lock_guard lock(mutex_);
    ++in_flight_;
  }
  client_.commit_async(std::move(commit), [this, done = std::move(done)](auto reply) mutable {
    // What it holds must go before the waiter does.
    std::exchange(done, nullptr)(std::move(reply));
    const std::lock_guard lock(mutex_);
    if (--in_flight_ == 0) idle_.notify_all();
  });
}

void Commits::wait_for_all() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [this] { return in_flight_ == 0; });
}

}  // namespace keelson::controllers
