#include "api/net/grpc_client.h"
#include "api/net/grpc_server.h"
#include "tests/api/net/harness.h"
#include "tests/support/certificates/certificates.h"
#include "tests/support/child.h"

namespace keelson::net {
namespace {

using test::read_file;

void name_the_peer(const ExchangePtr& exchange) {
  const Peer& peer = *exchange->request().peer;
  std::string name = peer.has_certificate ? peer.common_name : "anonymous";
  for (const std::string& organization : peer.organizations) name += " of " + organization;
  if (is_grpc(exchange->request())) return GrpcCall(exchange).reply(name);
  exchange->respond({.body = name});
}

class Tls : public ::testing::Test {
 protected:
  [[nodiscard]] TlsClientOptions trusting() const {
    return {.ca_pem = read_file(authority_.cert())};
  }

  [[nodiscard]] TlsClientOptions as(const test::CertificateFiles& files) const {
    return {read_file(authority_.cert()), read_file(files.cert), read_file(files.key)};
  }

  static Result<std::string> ask(const TestServer& server, const TlsClientOptions& tls) {
    return server.client({.tls = tls})->send({}).map([](const Response& got) { return got.body; });
  }

  [[nodiscard]] test::Finished curl(const TestServer& server,
                                    const std::vector<std::string>& flags) const {
    test::Command command{
        {"curl", "-sS", "--noproxy", "*", "--cacert", authority_.cert(), server.endpoint.url()}};
    command.words.insert(command.words.end(), flags.begin(), flags.end());
    return test::run(command);
  }

  test::Authority authority_;
  test::CertificateFiles own_ = authority_.issue("/CN=server");
  TlsServerOptions options_{
      .cert_file = own_.cert, .key_file = own_.key, .client_ca_file = authority_.cert()};
};

TEST_F(Tls, one_port_serves_both_versions_of_http) {
  const TestServer server(name_the_peer, {}, options_);
  EXPECT_EQ(curl(server, {"--http2", "-w", " %{http_version}"}).out, "anonymous 2");
  EXPECT_EQ(curl(server, {"--http1.1", "-w", " %{http_version}"}).out, "anonymous 1.1");
}

TEST_F(Tls, large_bodies_pass_whole) {
  const TestServer server(echo_body, {}, options_);
  const std::string body = patterned(9 * mebibyte);
  const auto client = server.client({.tls = trusting()});
  EXPECT_TRUE(must(client->send({.method = "PUT", .body = body})).body == body);
}

TEST_F(Tls, clients_refuse_a_server_that_they_cannot_verify) {
  const TestServer server(name_the_peer, {}, options_);
  const TlsClientOptions other{.ca_pem = read_file(test::Authority().cert())};
  TlsClientOptions named = trusting();
  named.server_name = "localhost";
  EXPECT_EQ(must(ask(server, named)), "anonymous");
  EXPECT_EQ(code_of(ask(server, other)), Code::unauthenticated);
  EXPECT_EQ(code_of(ask(server, {})), Code::unauthenticated);
  for (const char* wrong : {"elsewhere", "server", "127.0.0.2"}) {
    named.server_name = wrong;
    EXPECT_THAT(ask(server, named).error().message, HasSubstr("mismatch")) << wrong;
  }
  EXPECT_EQ(must(ask(server, {.insecure_skip_verify = true})), "anonymous");

  Loop loop;
  const GrpcReply reply =
      must(GrpcChannel::create(loop, server.endpoint, {.tls = other}))->call("/a/b", "");
  EXPECT_THAT(reply.status.message, HasSubstr("not trusted"));
  EXPECT_TRUE(reply.unsent);
}

TEST_F(Tls, a_handler_learns_only_a_verified_name) {
  const auto ann = authority_.issue("/O=admins/CN=ann");
  test::Authority other;
  const auto forged = other.issue("/CN=root");
  EXPECT_EQ(must(ask(TestServer(name_the_peer, {}, options_), as(forged))), "anonymous");

  options_.client_certificates = ClientCertificates::optional;
  const TestServer lenient(name_the_peer, {}, options_);
  EXPECT_EQ(must(ask(lenient, as(ann))), "ann of admins");
  EXPECT_EQ(must(ask(lenient, trusting())), "anonymous");
  EXPECT_FALSE(ask(lenient, as(forged)));

  options_.client_certificates = ClientCertificates::required;
  const TestServer strict(name_the_peer, {}, options_);
  EXPECT_THAT(ask(strict, trusting()).error().message, HasSubstr("certificate required"));
  Loop loop;
  EXPECT_EQ(
      must(GrpcChannel::create(loop, strict.endpoint, {.tls = as(ann)}))->call("/a/b", "").message,
      "ann of admins");
}

TEST_F(Tls, a_revoked_client_is_refused) {
  const auto ann = authority_.issue("/CN=ann");
  const auto bob = authority_.issue("/CN=bob");
  options_.client_certificates = ClientCertificates::required;
  options_.client_crl_file = authority_.revoke(bob);
  const TestServer server(name_the_peer, {}, options_);
  EXPECT_EQ(must(ask(server, as(ann))), "ann");
  EXPECT_THAT(ask(server, as(bob)).error().message, HasSubstr("revoked"));

  const std::string der = options_.client_crl_file + ".der";
  test::run_ok(
      {{"openssl", "crl", "-in", options_.client_crl_file, "-outform", "DER", "-out", der}});
  options_.client_crl_file = der;
  EXPECT_THAT(ask(TestServer(name_the_peer, {}, options_), as(bob)).error().message,
              HasSubstr("revoked"));
}

TEST_F(Tls, a_file_of_several_revocation_lists_is_refused_rather_than_half_obeyed) {
  const auto file = authority_.revoke(authority_.issue("/CN=bob"));
  options_.client_certificates = ClientCertificates::required;
  options_.client_crl_file = test::write_file(file, read_file(file) + read_file(file));
  EXPECT_THAT([&] { TestServer(name_the_peer, {}, options_); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("several revocation lists")));
}

TEST_F(Tls, a_renewal_takes_effect_once_both_files_are_in_place) {
  const TestServer server(name_the_peer, {}, options_);
  test::Authority next;
  const auto renewed = next.issue("/CN=server");
  const auto connected = server.client({.tls = trusting()});
  must(connected->send({}));

  std::filesystem::rename(renewed.cert, own_.cert);
  EXPECT_TRUE(ask(server, trusting()));
  std::filesystem::rename(renewed.key, own_.key);
  EXPECT_TRUE(ask(server, {.ca_pem = read_file(next.cert())}));
  EXPECT_FALSE(ask(server, trusting()));
  EXPECT_TRUE(connected->send({}));
}

TEST_F(Tls, one_file_with_windows_line_ends_may_hold_key_and_certificate) {
  std::string both = "\xef\xbb\xbf";
  for (const char c : read_file(own_.key) + "a comment\n" + read_file(own_.cert)) {
    both += c == '\n' ? "\r\n" : std::string(1, c);
  }
  options_.cert_file = options_.key_file = test::write_file(own_.cert, both);
  EXPECT_TRUE(ask(TestServer(name_the_peer, {}, options_), trusting()));
}

TEST_F(Tls, versions_and_suites_can_be_restricted) {
  options_.cipher_suites = {"TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305", "TLS_AES_128_GCM_SHA256"};
  const TestServer picky(name_the_peer, {}, options_);
  EXPECT_EQ(curl(picky, {"--tls-max", "1.2", "--ciphers", "CHACHA20"}).code, 0);
  EXPECT_NE(curl(picky, {"--tls-max", "1.2", "--ciphers", "AESGCM"}).code, 0);
  options_.min_version = TlsVersion::v1_3;
  const TestServer modern(name_the_peer, {}, options_);
  EXPECT_EQ(curl(modern, {}).code, 0);
  EXPECT_NE(curl(modern, {"--tls-max", "1.2"}).code, 0);
}

TEST_F(Tls, bad_settings_are_refused_with_their_cause) {
  TestServer server(echo_body);
  const auto refusal = [&](auto change) {
    TlsServerOptions options = options_;
    change(options);
    const auto listening = server.server.listen(any_port(true), echo_body, options);
    return listening ? "" : listening.error().message;
  };
  const auto stranger = authority_.issue("/CN=other");
  EXPECT_THAT(refusal([](auto& o) { o.cert_file += ".gone"; }), HasSubstr(".gone: No such file"));
  EXPECT_THAT(refusal([](auto& o) { o.cert_file = o.key_file; }), HasSubstr("not in PEM form"));
  EXPECT_THAT(refusal([&](auto& o) { o.key_file = stranger.key; }), HasSubstr("mismatch"));
  EXPECT_THAT(refusal([](auto& o) { o.cipher_suites = {"ROT13"}; }), HasSubstr("ROT13"));
  EXPECT_THAT(refusal([](auto& o) {
                o.client_certificates = ClientCertificates::required;
                o.client_ca_file.clear();
              }),
              HasSubstr("trusted authorities"));
}

TEST_F(Tls, a_request_in_the_clear_reaches_no_handler) {
  Parked parked;
  const TestServer server(parked.handler(), {}, options_);
  RawClient client(server.endpoint);
  client.send("GET / HTTP/1.1\r\n\r\n");
  (void)client.read_until_closed();
  EXPECT_EQ(parked.size(), 0);
}

}  // namespace
}  // namespace keelson::net
