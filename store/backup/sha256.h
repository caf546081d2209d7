// store/backup/sha256.h: the hash that ends a snapshot, taken piece by piece.
#pragma once
#include <openssl/evp.h>

#include <memory>
#include <string>

#include "store/result.h"

namespace keelson {

class Sha256 {
 public:
  static constexpr size_t bytes = 32;

  Sha256() { check(context_ ? EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) : 0); }

  void add(std::string_view piece) {
    check(EVP_DigestUpdate(context_.get(), piece.data(), piece.size()));
  }

  [[nodiscard]] std::string finish() {
    std::string digest(bytes, '\0');
    auto* out = reinterpret_cast<unsigned char*>(digest.data());
    check(EVP_DigestFinal_ex(context_.get(), out, nullptr));
    return digest;
  }

 private:
  static void check(int status) { invariant(status == 1, "OpenSSL can compute SHA-256"); }

  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

}  // namespace keelson
