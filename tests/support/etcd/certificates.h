// tests/support/etcd/certificates.h: a certificate authority for one test, made with openssl.
#pragma once
#include "api/net/tls.h"
#include "tests/support/scratch.h"

namespace keelson::test {

class TestAuthority {
 public:
  TestAuthority();

  // Writes, or replaces, a key and a certificate that is good for a client or a loopback server.
  void issue(const std::string& name) const;

  [[nodiscard]] std::string ca_file() const { return cert_file("ca"); }
  [[nodiscard]] std::string cert_file(const std::string& name) const {
    return dir_ / (name + ".crt");
  }
  [[nodiscard]] std::string key_file(const std::string& name) const {
    return dir_ / (name + ".key");
  }
  // Trusts this authority, and presents the certificate of `name`, if there is one.
  [[nodiscard]] net::TlsClientOptions client(const std::string& name = {}) const;

 private:
  void make(const std::string& name, std::vector<std::string> more) const;

  ScratchDir dir_;
};

}  // namespace keelson::test
