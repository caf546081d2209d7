// controllers/runtime/commits.h: sends commits without waiting, and knows when none is in flight.
#pragma once
#include <condition_variable>
#include <mutex>

#include "api/resource/client.h"

namespace keelson::controllers {

// Callable from any thread. The client must outlive it.
class Commits {
 public:
  explicit Commits(resource::Client& client) : client_(client) {}

  // As `Client::commit_async`.
  void send(resource::Commit commit, resource::Client::Done done);
  // Returns when every `done` has.
  void wait_for_all();

 private:
  resource::Client& client_;
  std::mutex mutex_;
  std::condition_variable idle_;
  size_t in_flight_ = 0;
};

}  // namespace keelson::controllers
