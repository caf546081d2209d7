#include "tests/support/certificates/certificates.h"

#include <vector>

#include "tests/support/child.h"

namespace keelson::test {
namespace {

void make_certificate(const CertificateFiles& files, const std::string& subject,
                      const std::vector<std::string>& more) {
  Command command{{"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                   "ec_paramgen_curve:P-256", "-nodes", "-days", "2", "-subj", subject, "-out",
                   files.cert, "-keyout", files.key}};
  command.words.insert(command.words.end(), more.begin(), more.end());
  run_ok(command);
}

}  // namespace

Authority::Authority() { make_certificate(own_, "/CN=test authority", {}); }

CertificateFiles Authority::issue(const std::string& subject) {
  const std::string name = std::to_string(++issued_);
  CertificateFiles files{directory_ / (name + ".crt"), directory_ / (name + ".key")};
  make_certificate(files, subject,
                   {"-CA", own_.cert, "-CAkey", own_.key, "-addext", "basicConstraints=CA:FALSE",
                    "-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"});
  return files;
}

std::filesystem::path Authority::revoke(const CertificateFiles& revoked) {
  write_file(directory_ / "index", "");
  write_file(directory_ / "ca.conf",
             "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=2\n"
             "certificate=ca.crt\nprivate_key=ca.key\n");
  run_ok({.words = {"openssl", "ca", "-config", "ca.conf", "-revoke", revoked.cert},
          .directory = directory_.path()});
  run_ok({.words = {"openssl", "ca", "-config", "ca.conf", "-gencrl", "-out", "revoked.crl"},
          .directory = directory_.path()});
  return directory_ / "revoked.crl";
}

}  // namespace keelson::test
