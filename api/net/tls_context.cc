#include "api/net/tls_context.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <system_error>
#include <utility>

namespace keelson::net {
namespace {

using BioPtr = std::unique_ptr<BIO, decltype(&BIO_free)>;
using CertificatePtr = std::unique_ptr<X509, decltype(&X509_free)>;

// Without this, OpenSSL would ask for an encrypted key's passphrase on the terminal.
int no_passphrase(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*data*/) { return -1; }

tl::unexpected<Error> unusable(std::string_view what, std::string_view file = {}) {
  return fail(Code::invalid_argument, "cannot use {}{}{}: {}", what, file.empty() ? "" : " ", file,
              take_tls_error());
}

Result<std::shared_ptr<SSL_CTX>> new_settings(const SSL_METHOD* method) {
  ERR_clear_error();
  std::shared_ptr<SSL_CTX> settings(SSL_CTX_new(method), SSL_CTX_free);
  if (!settings) return unusable("TLS");
  SSL_CTX_set_min_proto_version(settings.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(settings.get(), SSL_MODE_RELEASE_BUFFERS);
  // With no resumption, each connection's certificates are checked against today's files.
  SSL_CTX_set_options(settings.get(), SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(settings.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(settings.get(), 0);
  SSL_CTX_set_default_passwd_cb(settings.get(), no_passphrase);
  // As in Go, an intermediate authority may be trusted without its root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(settings.get()), X509_V_FLAG_PARTIAL_CHAIN);
  return settings;
}

BioPtr read_from(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free};
}

std::vector<CertificatePtr> read_certificates(const std::string& pem) {
  const BioPtr input = read_from(pem);
  std::vector<CertificatePtr> certificates;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, no_passphrase, nullptr)) {
    certificates.emplace_back(next, X509_free);
  }
  if (!certificates.empty()) ERR_clear_error();  // The end of the text counts as an error.
  return certificates;
}

Result<> trust_servers(SSL_CTX* settings, const std::string& ca_pem) {
  SSL_CTX_set_verify(settings, SSL_VERIFY_PEER, nullptr);
  if (ca_pem.empty()) {
    SSL_CTX_set_default_verify_paths(settings);
    return {};
  }
  const auto authorities = read_certificates(ca_pem);
  if (authorities.empty()) return unusable("the CA certificate");
  for (const auto& authority : authorities) {
    X509_STORE_add_cert(SSL_CTX_get_cert_store(settings), authority.get());
  }
  return {};
}

Result<> use_client_certificate(SSL_CTX* settings, const TlsClientOptions& options) {
  const auto chain = read_certificates(options.cert_pem);
  if (chain.empty() || SSL_CTX_use_certificate(settings, chain.front().get()) != 1) {
    return unusable("the client certificate");
  }
  for (std::size_t i = 1; i < chain.size(); ++i) SSL_CTX_add1_chain_cert(settings, chain[i].get());
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(read_from(options.key_pem).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free);
  if (!key || SSL_CTX_use_PrivateKey(settings, key.get()) != 1 ||
      SSL_CTX_check_private_key(settings) != 1) {
    return unusable("the client key");
  }
  return {};
}

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* chosen_length,
                    const unsigned char* offered, unsigned int offered_length, void* /*data*/) {
  static constexpr unsigned char spoken[] = "\x02h2\x08http/1.1";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_length,
                                            spoken, sizeof(spoken) - 1, offered, offered_length);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

// OpenSSL's name for a TLS 1.2 suite, or an empty one for a TLS 1.3 suite.
Result<std::string> openssl_suite(const std::string& name) {
  // Go also knows the ChaCha20 suites by names that leave out the hash.
  const bool short_form = name.ends_with("_CHACHA20_POLY1305");
  const std::string_view found =
      OPENSSL_cipher_name((short_form ? name + "_SHA256" : name).c_str());
  if (found == "(NONE)") {
    return fail(Code::invalid_argument, "unknown cipher suite \"{}\"; use its IANA name", name);
  }
  return std::string(found.starts_with("TLS_") ? "" : found);
}

Result<> restrict_protocols(SSL_CTX* settings, const TlsServerOptions& options) {
  std::string suites = options.cipher_suites.empty() ? "ECDHE+AESGCM:ECDHE+CHACHA20" : "";
  for (const std::string& name : options.cipher_suites) {
    KEELSON_LET(suite, openssl_suite(name));
    if (!suite.empty()) suites += suite + ":";
  }
  const TlsVersion min_version = suites.empty() ? TlsVersion::v1_3 : options.min_version;
  if (min_version > options.max_version) {
    return fail(Code::invalid_argument, "no TLS version is left by these versions and suites");
  }
  const auto number = [](TlsVersion version) {
    return version == TlsVersion::v1_2 ? TLS1_2_VERSION : TLS1_3_VERSION;
  };
  SSL_CTX_set_min_proto_version(settings, number(min_version));
  SSL_CTX_set_max_proto_version(settings, number(options.max_version));
  if (!suites.empty() && SSL_CTX_set_cipher_list(settings, suites.c_str()) != 1) {
    return unusable("the cipher suites");
  }
  return {};
}

// Only look the certificates up: OpenSSL's own check would also refuse every client once
// the list is past its date, and every client of another authority.
int verify_unrevoked(X509_STORE_CTX* verification, void* revoked) {
  if (X509_verify_cert(verification) != 1) return 0;
  auto* chain = X509_STORE_CTX_get0_chain(verification);
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    if (X509_CRL_get0_by_cert(static_cast<X509_CRL*>(revoked), nullptr, sk_X509_value(chain, i)) ==
        1) {
      X509_STORE_CTX_set_error(verification, X509_V_ERR_CERT_REVOKED);
      return 0;
    }
  }
  return 1;
}

Result<std::shared_ptr<X509_CRL>> read_revocations(const std::string& file) {
  const BioPtr input(BIO_new_file(file.c_str(), "rbe"), BIO_free);
  X509_CRL* list =
      input ? PEM_read_bio_X509_CRL(input.get(), nullptr, no_passphrase, nullptr) : nullptr;
  if (input && list == nullptr && BIO_seek(input.get(), 0) == 0) {
    list = d2i_X509_CRL_bio(input.get(), nullptr);
  }
  if (list == nullptr) return unusable("the revocation list", file);
  std::shared_ptr<X509_CRL> first(list, X509_CRL_free);
  X509_CRL* second = PEM_read_bio_X509_CRL(input.get(), nullptr, no_passphrase, nullptr);
  ERR_clear_error();
  if (second == nullptr) return first;
  X509_CRL_free(second);
  return fail(Code::invalid_argument, "{} holds several revocation lists; give one", file);
}

Result<> trust_clients(TlsContext& context, const TlsServerOptions& options) {
  SSL_CTX* settings = context.settings.get();
  if (options.client_ca_file.empty()) {
    return fail(Code::invalid_argument, "client certificates need a file of trusted authorities");
  }
  if (SSL_CTX_load_verify_file(settings, options.client_ca_file.c_str()) != 1) {
    return unusable("the CA file", options.client_ca_file);
  }
  const bool required = options.client_certificates == ClientCertificates::required;
  SSL_CTX_set_verify(settings, SSL_VERIFY_PEER | (required ? SSL_VERIFY_FAIL_IF_NO_PEER_CERT : 0),
                     nullptr);
  if (options.client_crl_file.empty()) return {};
  KEELSON_LET(revoked, read_revocations(options.client_crl_file));
  context.revoked = revoked;
  SSL_CTX_set_cert_verify_callback(settings, verify_unrevoked, revoked.get());
  return {};
}

Result<TlsContextPtr> make_server_tls(const TlsServerOptions& options) {
  KEELSON_LET(settings, new_settings(TLS_server_method()));
  TlsContext context{.settings = settings};
  if (SSL_CTX_use_certificate_chain_file(settings.get(), options.cert_file.c_str()) != 1) {
    return unusable("the certificate", options.cert_file);
  }
  if (SSL_CTX_use_PrivateKey_file(settings.get(), options.key_file.c_str(), SSL_FILETYPE_PEM) !=
          1 ||
      SSL_CTX_check_private_key(settings.get()) != 1) {
    return unusable("the key", options.key_file);
  }
  KEELSON_TRY(restrict_protocols(settings.get(), options));
  if (options.client_certificates != ClientCertificates::ignored) {
    KEELSON_TRY(trust_clients(context, options));
  }
  SSL_CTX_set_alpn_select_cb(settings.get(), choose_protocol, nullptr);
  return std::make_shared<const TlsContext>(std::move(context));
}

}  // namespace

std::string take_tls_error() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  if (ERR_GET_REASON(error) == PEM_R_NO_START_LINE) return "it is not in PEM form";
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown TLS error";
}

Result<TlsContextPtr> make_client_tls(const Endpoint& endpoint, const TlsClientOptions& options,
                                      std::string_view protocol) {
  if (!endpoint.tls) return nullptr;
  KEELSON_LET(settings, new_settings(TLS_client_method()));
  if (!options.insecure_skip_verify) KEELSON_TRY(trust_servers(settings.get(), options.ca_pem));
  if (!options.cert_pem.empty() || !options.key_pem.empty()) {
    KEELSON_TRY(use_client_certificate(settings.get(), options));
  }
  const std::string offer = static_cast<char>(protocol.size()) + std::string(protocol);
  SSL_CTX_set_alpn_protos(settings.get(), reinterpret_cast<const unsigned char*>(offer.data()),
                          static_cast<unsigned>(offer.size()));
  const std::string host = endpoint.host.empty() ? "localhost" : endpoint.host;
  return std::make_shared<const TlsContext>(
      TlsContext{.settings = settings,
                 .server_name = options.server_name.empty() ? host : options.server_name});
}

Result<ServerTls> ServerTls::load(const TlsServerOptions& options) {
  ServerTls tls;
  tls.options_ = options;
  tls.stamp_ = tls.stamp_files();
  KEELSON_LET(context, make_server_tls(options));
  tls.context_ = context;
  return tls;
}

const TlsContextPtr& ServerTls::current() {
  auto stamp = stamp_files();
  if (stamp == stamp_) return context_;
  if (auto renewed = make_server_tls(options_)) {
    context_ = *renewed;
    stamp_ = std::move(stamp);
    spdlog::info("loaded the renewed TLS files for {}", options_.cert_file);
  } else if (std::exchange(unusable_stamp_, stamp) != stamp) {
    spdlog::warn("still serving the earlier certificate: {}", renewed.error().message);
  }
  return context_;
}

std::vector<std::int64_t> ServerTls::stamp_files() const {
  std::vector<std::int64_t> stamp;
  for (const std::string* file : {&options_.cert_file, &options_.key_file, &options_.client_ca_file,
                                  &options_.client_crl_file}) {
    struct stat status{};
    if (!file->empty()) ::stat(file->c_str(), &status);
    stamp.insert(stamp.end(), {static_cast<std::int64_t>(status.st_ino), status.st_size,
                               status.st_ctim.tv_sec, status.st_ctim.tv_nsec});
  }
  return stamp;
}

}  // namespace keelson::net
