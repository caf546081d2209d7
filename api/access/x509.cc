#include "api/access/x509.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <ctime>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace keelson::access {
namespace {

template <auto release>
struct Releaser {
  void operator()(auto* object) const { release(object); }
};
template <typename T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;
using Bio = Owned<BIO, BIO_free>;
using Extensions = std::vector<std::pair<int, std::string>>;

constexpr std::size_t max_host_name_bytes = 253;
constexpr int serial_bits = 127;

struct Pair {
  Owned<X509, X509_free> certificate;
  Owned<EVP_PKEY, EVP_PKEY_free> key;
};

tl::unexpected<Error> openssl_failure(Code code, std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail(code, "{} ({})", what, reason != nullptr ? reason : "no further reason");
}

std::string address_text(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, bytes, text.data(), text.size());
  return text.data();
}

std::optional<std::string> as_address(const std::string& name) {
  in6_addr bytes{};
  for (const int family : {AF_INET, AF_INET6}) {
    if (inet_pton(family, name.c_str(), &bytes) == 1) return address_text(family, &bytes);
  }
  return std::nullopt;
}

Result<Pair> read_pair(const std::string& pem) {
  const auto source = [&] {
    return Bio(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  };
  const auto no_password = [](char*, int, int, void*) { return -1; };
  Pair pair;
  pair.certificate.reset(PEM_read_bio_X509(source().get(), nullptr, no_password, nullptr));
  pair.key.reset(PEM_read_bio_PrivateKey(source().get(), nullptr, no_password, nullptr));
  if (pair.certificate && pair.key &&
      X509_check_private_key(pair.certificate.get(), pair.key.get()) == 1) {
    return pair;
  }
  return openssl_failure(Code::corrupt, "not a certificate with its key");
}

Result<std::string> write_pem(X509* certificate, EVP_PKEY* key) {
  const Bio out(BIO_new(BIO_s_mem()));
  if (PEM_write_bio_X509(out.get(), certificate) != 1 ||
      (key != nullptr &&
       PEM_write_bio_PrivateKey(out.get(), key, nullptr, nullptr, 0, nullptr, nullptr) != 1)) {
    return openssl_failure(Code::internal, "cannot encode a certificate");
  }
  char* text = nullptr;
  const long size = BIO_get_mem_data(out.get(), &text);
  return std::string(text, static_cast<std::size_t>(size));
}

bool add_extensions(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

bool set_random_serial(X509* certificate) {
  const Owned<BIGNUM, BN_free> serial(BN_new());
  return serial && BN_rand(serial.get(), serial_bits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
         BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(certificate)) != nullptr;
}

// With no `issuer`, the new pair signs itself.
Result<std::string> issue_pair(std::string_view common_name, Time expires,
                               const Extensions& extensions, const Pair* issuer) {
  Pair made;
  made.certificate.reset(X509_new());
  made.key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  X509* const certificate = made.certificate.get();
  const Pair& signer = issuer != nullptr ? *issuer : made;
  const bool signed_off =
      made.certificate && made.key && X509_set_version(certificate, X509_VERSION_3) == 1 &&
      set_random_serial(certificate) && X509_set_pubkey(certificate, made.key.get()) == 1 &&
      ASN1_TIME_set(X509_getm_notBefore(certificate), 0) != nullptr &&
      ASN1_TIME_set(X509_getm_notAfter(certificate),
                    expires.time_since_epoch() / std::chrono::seconds(1)) != nullptr &&
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "CN", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(common_name.data()),
                                 static_cast<int>(common_name.size()), -1, 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1 &&
      add_extensions(certificate, signer.certificate.get(), extensions) &&
      X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0;
  if (!signed_off) return openssl_failure(Code::internal, "cannot make a certificate");
  return write_pem(certificate, made.key.get());
}

std::set<std::string> names_in(const X509* certificate) {
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> all(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  std::set<std::string> names;
  for (int i = 0; i < sk_GENERAL_NAME_num(all.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(all.get(), i), &type));
    if (type != GEN_DNS && type != GEN_IPADD) continue;
    const unsigned char* bytes = ASN1_STRING_get0_data(value);
    const auto size = static_cast<std::size_t>(ASN1_STRING_length(value));
    if (type == GEN_DNS) {
      names.emplace(bytes, bytes + size);
    } else if (size == sizeof(in_addr) || size == sizeof(in6_addr)) {
      names.insert(address_text(size == sizeof(in_addr) ? AF_INET : AF_INET6, bytes));
    }
  }
  return names;
}

}  // namespace

Result<std::string> canonical_name(const std::string& name) {
  if (auto address = as_address(name)) return *std::move(address);
  std::string host = absl::AsciiStrToLower(name);
  if (host.ends_with('.')) host.pop_back();
  const std::size_t start = host.starts_with("*.") ? 2 : 0;
  if (host.size() > start && host.size() <= max_host_name_bytes &&
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.", start) ==
          std::string::npos) {
    return host;
  }
  return fail(Code::invalid_argument,
              "\"{}\" cannot go in a certificate: give a host name or an IP address, with no port",
              name);
}

Result<std::string> make_authority_pair() {
  return issue_pair("Keelson authority", never_expires,
                    {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                     {NID_key_usage, "critical,keyCertSign,cRLSign"},
                     {NID_subject_key_identifier, "hash"}},
                    nullptr);
}

Result<std::string> make_server_pair(const std::string& authority_pair,
                                     const CertificateFacts& facts) {
  KEELSON_LET(authority, read_pair(authority_pair));
  std::vector<std::string> entries;
  for (const std::string& name : facts.names) {
    KEELSON_LET(checked, canonical_name(name));
    entries.push_back((as_address(checked) ? "IP:" : "DNS:") + checked);
  }
  return issue_pair("keelson", facts.expires,
                    {{NID_basic_constraints, "critical,CA:FALSE"},
                     {NID_key_usage, "critical,digitalSignature"},
                     {NID_ext_key_usage, "serverAuth"},
                     {NID_subject_key_identifier, "hash"},
                     {NID_authority_key_identifier, "keyid"},
                     {NID_subject_alt_name, absl::StrJoin(entries, ",")}},
                    &authority);
}

Result<std::string> certificate_of(const std::string& pair) {
  KEELSON_LET(parts, read_pair(pair));
  return write_pem(parts.certificate.get(), nullptr);
}

Result<CertificateFacts> inspect_server_pair(const std::string& pair,
                                             const std::string& authority_pair) {
  KEELSON_LET(server, read_pair(pair));
  KEELSON_LET(authority, read_pair(authority_pair));
  std::tm expires{};
  if (X509_verify(server.certificate.get(), authority.key.get()) != 1 ||
      ASN1_TIME_to_tm(X509_get0_notAfter(server.certificate.get()), &expires) != 1) {
    return openssl_failure(Code::corrupt, "the certificate is not from this authority");
  }
  return CertificateFacts{names_in(server.certificate.get()),
                          Time(std::chrono::seconds(timegm(&expires)))};
}

}  // namespace keelson::access
