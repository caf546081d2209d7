#include "api/auth/passwords.h"

#include <crypt.h>
#include <openssl/crypto.h>

#include <array>
#include <memory>

namespace keelson::auth {
namespace {

constexpr size_t max_password_bytes = 72;

// Empty on failure.
std::string run_bcrypt(const std::string& password, const char* setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* hash = crypt_rn(password.c_str(), setting, scratch.get(), sizeof(crypt_data));
  return hash == nullptr ? "" : hash;
}

bool has_zero_byte(const std::string& text) { return text.find('\0') != std::string::npos; }

}  // namespace

Result<std::string> hash_password(const std::string& password, int cost) {
  if (password.size() > max_password_bytes || has_zero_byte(password)) {
    return fail(Code::invalid_argument, "a password has at most {} bytes, and no zero byte",
                max_password_bytes);
  }
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> salt{};
  const char* setting = crypt_gensalt_rn("$2b$", static_cast<unsigned long>(cost), nullptr, 0,
                                         salt.data(), salt.size());
  std::string hash = setting == nullptr ? "" : run_bcrypt(password, setting);
  if (hash.empty()) return fail(Code::internal, "libcrypt cannot make a hash of cost {}", cost);
  return hash;
}

bool password_matches(const std::string& password, const std::string& hash) {
  if (!hash.starts_with("$2") || has_zero_byte(password)) return false;
  const std::string computed = run_bcrypt(password, hash.c_str());
  return computed.size() == hash.size() &&
         CRYPTO_memcmp(computed.data(), hash.data(), hash.size()) == 0;
}

}  // namespace keelson::auth
