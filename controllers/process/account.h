// controllers/process/account.h: the user that a Process runs as.
#pragma once
#include <string>

#include "controllers/process/obstacle.h"
#include "controllers/shim/protocol.h"

namespace keelson::process {

struct Account {
  std::string name;
  std::string home = "/";
  shim::User switch_to;  // Left as it is if the server's own user and group will do.

  [[nodiscard]] bool is_servers() const { return switch_to.uid < 0; }
};

// `user` and `group` are names or numbers, or empty for the defaults.
[[nodiscard]] Possible<Account> find_account(const std::string& user, const std::string& group);

}  // namespace keelson::process
