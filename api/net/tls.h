// api/net/tls.h: TLS settings for servers and clients.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace keelson::net {

enum class TlsVersion : std::uint8_t { v1_2, v1_3 };

enum class ClientCertificates : std::uint8_t {
  ignored,   // Never asked for.
  optional,  // A client may send none, but one that it sends must be trusted.
  required,
};

// All files are PEM. They are read again when they change, so new connections get a renewed
// certificate. While the files are unusable, as in the middle of a renewal, the old ones serve.
struct TlsServerOptions {
  std::string cert_file;  // The certificate, then any intermediates.
  std::string key_file;   // May be the same file.
  ClientCertificates client_certificates = ClientCertificates::ignored;
  std::string client_ca_file;   // Needed unless client certificates are ignored.
  std::string client_crl_file;  // Optional: revoked client certificates, in PEM or DER.
  TlsVersion min_version = TlsVersion::v1_2;
  TlsVersion max_version = TlsVersion::v1_3;
  // IANA names, such as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256. They restrict TLS 1.2 only. Empty
  // means the AEAD suites with forward secrecy.
  std::vector<std::string> cipher_suites;
};

struct TlsClientOptions {
  std::string ca_pem;    // Whom to trust. Empty means the system's authorities.
  std::string cert_pem;  // An optional client certificate, and its key.
  std::string key_pem;
  std::string server_name;  // The name to verify. Empty means the endpoint's host.
  bool insecure_skip_verify = false;
};

}  // namespace keelson::net
