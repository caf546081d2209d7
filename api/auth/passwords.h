// api/auth/passwords.h: bcrypt, in the form that etcd stores. Each call takes tens of milliseconds.
#pragma once
#include "store/result.h"

namespace keelson::auth {

constexpr int min_bcrypt_cost = 4;
constexpr int max_bcrypt_cost = 31;

// Refuses a password that bcrypt would cut short: one over 72 bytes, or with a zero byte.
[[nodiscard]] Result<std::string> hash_password(const std::string& password, int cost);
[[nodiscard]] bool password_matches(const std::string& password, const std::string& hash);

}  // namespace keelson::auth
