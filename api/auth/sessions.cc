#include "api/auth/sessions.h"

#include <absl/strings/escaping.h>
#include <openssl/rand.h>

#include <array>

namespace keelson::auth {

Result<std::string> Sessions::open(std::string user, Moment now) {
  std::array<char, 24> secret{};
  if (RAND_bytes(reinterpret_cast<unsigned char*>(secret.data()), secret.size()) != 1) {
    return fail(Code::internal, "the system has no randomness for a token");
  }
  std::string token = absl::BytesToHexString({secret.data(), secret.size()});
  const std::lock_guard lock(mutex_);
  if (sessions_.size() >= sweep_at_) {
    absl::erase_if(sessions_, [&](const auto& each) { return now - each.second.last_used > ttl_; });
    sweep_at_ = 2 * sessions_.size();
  }
  sessions_.emplace(token, Session{std::move(user), now});
  return token;
}

std::optional<std::string> Sessions::use(std::string_view token, Moment now) {
  const std::lock_guard lock(mutex_);
  const auto found = sessions_.find(absl::string_view(token.data(), token.size()));
  if (found == sessions_.end() || now - found->second.last_used > ttl_) return std::nullopt;
  found->second.last_used = now;
  return found->second.user;
}

void Sessions::close_user(std::string_view user) {
  const std::lock_guard lock(mutex_);
  absl::erase_if(sessions_, [&](const auto& each) { return each.second.user == user; });
}

void Sessions::close_all() {
  const std::lock_guard lock(mutex_);
  sessions_.clear();
}

}  // namespace keelson::auth
