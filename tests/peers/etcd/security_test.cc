// etcdctl over TLS, with client certificates and users.
#include <gmock/gmock.h>

#include "tests/support/certificates/certificates.h"
#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

class Secured : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(server.prints("ready to serve")) << server.err(); }

  [[nodiscard]] Command etcdctl(const CertificateFiles& who, const Words& words,
                                std::string input = {}) const {
    Command command{{peer("etcdctl"), "--endpoints", url, "--cacert", authority.cert(), "--cert",
                     who.cert, "--key", who.key, "--dial-timeout=30s", "--command-timeout=60s"}};
    command.words.insert(command.words.end(), words.begin(), words.end());
    command.input = std::move(input);
    return command;
  }

  [[nodiscard]] Command curl(const CertificateFiles& who, const std::string& path,
                             const std::string& body) const {
    return {{"curl", "-sS", "--noproxy", "*", "--cacert", authority.cert(), "--cert", who.cert,
             "--key", who.key, "-d", body, url + path}};
  }

  ScratchDir dir;
  Authority authority;
  CertificateFiles own = authority.issue("/CN=first");
  CertificateFiles root = authority.issue("/CN=root");
  std::string url = fmt::format("https://127.0.0.1:{}", free_port());
  Child server{{{keelson_binary(), "etcd", "--data-dir", dir / "data", "--listen-client-urls", url,
                 "--cert-file", own.cert, "--key-file", own.key, "--client-cert-auth",
                 "--trusted-ca-file", authority.cert(), "--bcrypt-cost=4"}}};
};

TEST_F(Secured, a_certificate_logs_in_and_its_user_is_held_to_one_prefix) {
  const std::string lease = run_ok(etcdctl(root, {"lease", "grant", "600"})).substr(6, 16);
  for (const Words& words :
       std::vector<Words>{{"put", "secret", "hidden", "--lease", lease},
                          {"user", "add", "root", "--no-password"},
                          {"user", "add", "ann:password"},
                          {"role", "add", "app"},
                          {"role", "grant-permission", "app", "readwrite", "app/", "--prefix"},
                          {"user", "grant-role", "ann", "app"},
                          {"auth", "enable"}}) {
    run_ok(etcdctl(root, words));
  }
  const CertificateFiles ann = authority.issue("/CN=ann");
  const CertificateFiles stranger = authority.issue("/CN=stranger");
  EXPECT_EQ(run_ok(etcdctl(ann, {"put", "app/a", "1"})), "OK\n");
  EXPECT_EQ(run_ok(etcdctl(stranger, {"--user=ann:password", "get", "app/a"})), "app/a\n1\n");
  EXPECT_THAT(run_ok(curl(ann, "/v3/kv/range", R"({"key":"YXBwL2E="})")),
              HasSubstr(R"("value":"MQ==")"));

  for (const Command& command :
       {etcdctl(stranger, {"get", "app/a"}), etcdctl(ann, {"get", "secret"}),
        etcdctl(ann, {"get", "app/", "--from-key"}), etcdctl(ann, {"put", "secret", "x"}),
        etcdctl(ann, {"del", "", "--prefix"}), etcdctl(ann, {"txn"}, "\nget secret\n\n\n"),
        etcdctl(ann, {"txn"}, "value(\"secret\") = \"hidden\"\n\n\n\n"),
        etcdctl(ann, {"watch", "secret", "--rev=1"}), etcdctl(ann, {"lease", "revoke", lease}),
        etcdctl(ann, {"lease", "timetolive", "--keys", lease}),
        etcdctl(ann, {"put", "app/b", "x", "--lease", lease}), etcdctl(ann, {"lock", "secret"}),
        etcdctl(ann, {"elect", "secret", "me"}), etcdctl(ann, {"snapshot", "save", dir / "stolen"}),
        etcdctl(ann, {"compact", "2"}), etcdctl(ann, {"user", "grant-role", "ann", "root"}),
        etcdctl(root, {"--user=ann:password", "get", "secret"}),
        curl(ann, "/v3/kv/range", R"({"key":"c2VjcmV0"})"),
        curl(ann, "/v3beta/kv/txn", R"({"success":[{"request_range":{"key":"c2VjcmV0"}}]})")}) {
    const Finished refused = run(command);
    EXPECT_THAT(refused.out + refused.err, HasSubstr("permission denied"))
        << testing::PrintToString(command.words);
  }
  EXPECT_EQ(run_ok(etcdctl(root, {"get", "secret"})), "secret\nhidden\n");
}

TEST_F(Secured, a_client_without_a_trusted_certificate_is_not_served) {
  const std::string trusted = read_file(authority.cert());
  const CertificateFiles forged = [&] {
    Authority other;
    const CertificateFiles files = other.issue("/CN=root");
    return CertificateFiles{write_file(dir / "forged.crt", read_file(files.cert)),
                            write_file(dir / "forged.key", read_file(files.key))};
  }();
  const auto error_with = [&](const CertificateFiles& who) {
    return Wire(url, Via::grpc, {trusted, read_file(who.cert), read_file(who.key)})
        .error(rpc::status);
  };
  EXPECT_EQ(error_with(root), "");
  EXPECT_NE(error_with(forged), "");
  EXPECT_NE(Wire(url, Via::grpc, {trusted}).error(rpc::status), "");
}

TEST_F(Secured, a_renewed_certificate_is_served_without_a_restart) {
  run_ok(etcdctl(root, {"put", "a", "before"}));
  Child watch(etcdctl(root, {"watch", "a", "--rev=1"}));
  ASSERT_TRUE(watch.prints("before"));

  // From a new authority, so that a client which trusts only that one shows what is served.
  Authority next;
  const CertificateFiles renewed = next.issue("/CN=second");
  const Command put =
      etcdctl(root, {"put", "a", "after", "--cacert", next.cert(), "--command-timeout=2s"});
  EXPECT_NE(run(put).code, 0);
  write_file(own.cert, read_file(renewed.cert));
  write_file(own.key, read_file(renewed.key));
  EXPECT_TRUE(eventually([&] { return run(put).code == 0; }));
  EXPECT_TRUE(watch.prints("after"));
}

}  // namespace
}  // namespace keelson::test
