#include "api/net/tls_session.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <utility>
#include <vector>

namespace keelson::net {
namespace {

bool expect_server_name(SSL* session, const std::string& name) {
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), name.c_str()) == 1) return true;
  SSL_set_hostflags(session, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  return SSL_set1_host(session, name.c_str()) == 1 &&
         SSL_set_tlsext_host_name(session, name.c_str()) == 1;
}

std::vector<std::string> subject_fields(const X509* certificate, int field) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  std::vector<std::string> values;
  for (int i = -1; (i = X509_NAME_get_index_by_NID(subject, field, i)) >= 0;) {
    unsigned char* text = nullptr;
    const int length =
        ASN1_STRING_to_UTF8(&text, X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, i)));
    if (length < 0) continue;
    values.emplace_back(reinterpret_cast<const char*>(text), length);
    OPENSSL_free(text);
  }
  return values;
}

// A memory BIO never shrinks, so an idle connection would keep the size of its largest input.
void shrink_input(SSL* session, std::size_t received_bytes) {
  constexpr std::size_t kept_bytes = 2048;
  if (received_bytes <= kept_bytes || BIO_ctrl_pending(SSL_get_rbio(session)) > 0) return;
  if (BIO* fresh = BIO_new(BIO_s_mem())) SSL_set0_rbio(session, fresh);
}

}  // namespace

Result<TlsSession> TlsSession::create(TlsContextPtr context) {
  TlsSession tls;
  tls.context_ = std::move(context);
  tls.session_ = {SSL_new(tls.context_->settings.get()), SSL_free};
  SSL* session = tls.session_.get();
  if (session == nullptr) return fail(Code::internal, "cannot start TLS: {}", take_tls_error());
  SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  const std::string& name = tls.context_->server_name;
  if (name.empty()) {
    SSL_set_accept_state(session);
    return tls;
  }
  if (!expect_server_name(session, name)) {
    return fail(Code::invalid_argument, "\"{}\" cannot be a TLS server's name", name);
  }
  SSL_connect(session);
  return tls;
}

Result<> TlsSession::decrypt(std::string_view received, std::string& plain) {
  SSL* session = session_.get();
  ERR_clear_error();
  BIO_write(SSL_get_rbio(session), received.data(), static_cast<int>(received.size()));
  std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  int count = 0;
  while ((count = SSL_read(session, record.data(), record.size())) > 0) {
    plain.append(record.data(), count);
    established_ = true;
    if (BIO_ctrl_pending(SSL_get_rbio(session)) == 0 && SSL_has_pending(session) == 0) break;
  }
  if (count <= 0) {
    const int outcome = SSL_get_error(session, count);
    if (outcome != SSL_ERROR_WANT_READ && outcome != SSL_ERROR_ZERO_RETURN) {
      return fail(last_error());
    }
    established_ = established_ || SSL_is_init_finished(session) == 1;
  }
  shrink_input(session, received.size());
  return {};
}

Result<> TlsSession::encrypt(std::string_view plain) {
  std::size_t written = 0;
  if (plain.empty() || SSL_write_ex(session_.get(), plain.data(), plain.size(), &written) == 1) {
    return {};
  }
  return fail(last_error());
}

void TlsSession::close() {
  SSL_shutdown(session_.get());
  ERR_clear_error();
}

void TlsSession::take_output(std::string& out) {
  BIO* output = SSL_get_wbio(session_.get());
  const std::size_t start = out.size();
  const std::size_t pending = BIO_ctrl_pending(output);
  if (pending == 0) return;
  out.resize(start + pending);
  BIO_read(output, out.data() + start, static_cast<int>(pending));
}

bool TlsSession::peer_closed() const {
  return (SSL_get_shutdown(session_.get()) & SSL_RECEIVED_SHUTDOWN) != 0;
}

void TlsSession::describe(Peer& peer) const {
  peer.tls = true;
  const X509* certificate = SSL_get0_peer_certificate(session_.get());
  if (certificate == nullptr || SSL_get_verify_result(session_.get()) != X509_V_OK) return;
  peer.has_certificate = true;
  // Of several names Go takes the last, so etcd's users expect that one.
  if (auto names = subject_fields(certificate, NID_commonName); !names.empty()) {
    peer.common_name = std::move(names.back());
  }
  peer.organizations = subject_fields(certificate, NID_organizationName);
}

Error TlsSession::last_error() const {
  const int reason = ERR_GET_REASON(ERR_peek_error());
  const std::string text = take_tls_error();
  if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
    return {Code::unauthenticated,
            fmt::format("the other end's TLS certificate is not trusted: {}",
                        X509_verify_cert_error_string(SSL_get_verify_result(session_.get())))};
  }
  if (reason == SSL_R_WRONG_VERSION_NUMBER || reason == SSL_R_HTTP_REQUEST) {
    return {Code::unavailable, "the other end does not speak TLS; check http:// against https://"};
  }
  return {Code::unavailable, "TLS failed: " + text};
}

}  // namespace keelson::net
