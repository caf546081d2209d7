// api/auth/sessions.h: the tokens of users who have logged in. They live in memory only; after a
// restart clients are told that theirs is invalid, and log in again.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <chrono>
#include <mutex>
#include <optional>
#include <string>

#include "store/result.h"

namespace keelson::auth {

// Callable from any thread. `now` is any clock that never leaps.
class Sessions {
 public:
  using Moment = std::chrono::microseconds;

  // A token lapses when it has not been used for `ttl`.
  explicit Sessions(std::chrono::seconds ttl) : ttl_(ttl) {}

  [[nodiscard]] Result<std::string> open(std::string user, Moment now);
  [[nodiscard]] std::optional<std::string> use(std::string_view token, Moment now);
  void close_user(std::string_view user);
  void close_all();

 private:
  struct Session {
    std::string user;
    Moment last_used;
  };

  const std::chrono::seconds ttl_;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Session> sessions_;
  size_t sweep_at_ = 0;  // Lapsed tokens go whenever the table has doubled.
};

}  // namespace keelson::auth
