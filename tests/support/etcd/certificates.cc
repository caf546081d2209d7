#include "tests/support/etcd/certificates.h"

#include "tests/support/child.h"

namespace keelson::test {

TestAuthority::TestAuthority() { make("ca", {}); }

void TestAuthority::issue(const std::string& name) const {
  make(name, {"-CA", ca_file(), "-CAkey", key_file("ca"), "-addext", "basicConstraints=CA:FALSE",
              "-addext", "subjectAltName=IP:127.0.0.1"});
}

void TestAuthority::make(const std::string& name, std::vector<std::string> more) const {
  more.insert(more.begin(), {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                             "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj",
                             "/CN=" + name, "-keyout", key_file(name), "-out", cert_file(name)});
  run_ok({more});
}

net::TlsClientOptions TestAuthority::client(const std::string& name) const {
  if (name.empty()) return {read_file(ca_file())};
  return {read_file(ca_file()), read_file(cert_file(name)), read_file(key_file(name))};
}

}  // namespace keelson::test
