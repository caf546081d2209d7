// tests/support/certificates/certificates.h: a throwaway authority, made with the openssl command.
#pragma once
#include <filesystem>
#include <string>

#include "tests/support/scratch.h"

namespace keelson::test {

struct CertificateFiles {
  std::filesystem::path cert;
  std::filesystem::path key;
};

class Authority {
 public:
  Authority();

  [[nodiscard]] std::filesystem::path cert() const { return own_.cert; }
  // Good for a client, and for a server named localhost or 127.0.0.1. `subject` is like "/CN=ann".
  [[nodiscard]] CertificateFiles issue(const std::string& subject);
  // Returns a revocation list that names `revoked`.
  [[nodiscard]] std::filesystem::path revoke(const CertificateFiles& revoked);

 private:
  ScratchDir directory_;
  CertificateFiles own_{directory_ / "ca.crt", directory_ / "ca.key"};
  int issued_ = 0;
};

}  // namespace keelson::test
