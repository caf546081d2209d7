#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/scratch.h"
#include "tools/etcd/config.h"

namespace keelson::cli {
namespace {

using namespace std::chrono_literals;
using test::must;
using testing::ElementsAre;
using testing::HasSubstr;

Result<EtcdConfig> configured(const std::string& line,
                              const std::vector<std::string>& variables = {}) {
  return read_etcd_flags(absl::StrSplit(line, absl::ByAnyChar(" \n"), absl::SkipEmpty()), variables)
      .and_then(configure_etcd);
}

std::string refusal(const std::string& line, const std::vector<std::string>& variables = {}) {
  const Result<EtcdConfig> config = configured(line, variables);
  return config ? "accepted" : config.error().message;
}

TEST(EtcdFlags, the_defaults_are_etcds) {
  const EtcdConfig config = must(configured(""));
  EXPECT_EQ(config.store.directory, "default.etcd");
  EXPECT_EQ(config.store.quota_bytes, uint64_t{2} << 30);
  EXPECT_EQ(config.store.retention.age, 0s);
  EXPECT_FALSE(config.store.dense);
  EXPECT_EQ(config.client_endpoints.at(0).url(), "http://localhost:2379");
  EXPECT_EQ(config.service.max_request_bytes, 1'572'864);
  EXPECT_EQ(config.service.progress_interval, 10min);
}

TEST(EtcdFlags, what_kubeadm_and_k0s_pass_is_understood) {
  const EtcdConfig config = must(configured(R"(
      --name=node --data-dir /var/lib/etcd -listen-client-urls=https://127.0.0.1:2379,https://[::1]:2379
      --advertise-client-urls=https://10.0.0.1:2379 --listen-peer-urls=https://10.0.0.1:2380
      --initial-cluster=node=https://10.0.0.1:2380,node=https://10.0.0.2:2380
      --cert-file=s.crt --key-file=s.key --client-cert-auth --trusted-ca-file=ca.crt
      --peer-cert-file=p.crt --peer-client-cert-auth=true --snapshot-count=10000
      --listen-metrics-urls=http://127.0.0.1:2381 --experimental-initial-corrupt-check=true
      --experimental-watch-progress-notify-interval=5s --feature-gates=InitialCorruptCheck=true
      --tls-min-version=TLS1.3 --enable-pprof=false --enable-v2=false
      --auth-token=jwt,pub-key=a,priv-key=b,sign-method=RS512,ttl=10m)"));
  EXPECT_EQ(config.store.directory, "/var/lib/etcd");
  EXPECT_EQ(config.client_endpoints.size(), 2);
  EXPECT_EQ(config.metrics_endpoints.at(0).port, 2381);
  EXPECT_EQ(config.tls.client_certificates, net::ClientCertificates::required);
  EXPECT_EQ(config.tls.min_version, net::TlsVersion::v1_3);
  EXPECT_EQ(config.service.progress_interval, 5s);
  EXPECT_TRUE(config.auth.certificate_login);
  EXPECT_EQ(config.auth.token_ttl, 10min);
}

TEST(EtcdFlags, limits_reach_the_parts_that_enforce_them) {
  const EtcdConfig config =
      must(configured("--max-request-bytes=10 --max-txn-ops=20 --max-concurrent-streams=30 "
                      "--max-connections=40 --quota-backend-bytes=-1"));
  EXPECT_EQ(config.service.max_request_bytes, 10);
  EXPECT_EQ(config.service.max_txn_ops, 20);
  EXPECT_EQ(config.limits.max_streams, 30);
  EXPECT_EQ(config.limits.max_connections, 40);
  EXPECT_EQ(config.store.quota_bytes, 0);
}

TEST(EtcdFlags, retention_is_hours_a_duration_or_revisions) {
  EXPECT_EQ(must(configured("--auto-compaction-retention=2")).store.retention.age, 2h);
  EXPECT_EQ(must(configured("--auto-compaction-retention=1h30m")).store.retention.age, 90min);
  const Retention by_count =
      must(configured("--auto-compaction-mode=revision --auto-compaction-retention=1000"))
          .store.retention;
  EXPECT_EQ(by_count.revisions, 1000);
  EXPECT_EQ(by_count.age, 0s);
}

TEST(EtcdFlags, a_flag_whose_meaning_would_be_lost_or_a_bad_value_is_refused_by_name) {
  for (const std::string line :
       {"--initial-cluster=a=http://a:1,b=http://b:1", "--discovery=http://d", "--discovery-srv=d",
        "--proxy=on", "--enable-v2", "--wal-dir=/w", "--auto-tls",
        "--client-cert-allowed-hostname=h", "--auth-token=jwt,pub-key=a", "--client-cert-auth",
        "--no-such-flag", "--name", "--quota-backend-bytes=8G", "--auto-compaction-retention=-1h",
        "--revisions=sparse", "--pre-vote=maybe", "--listen-client-urls=https://a:1",
        "--listen-client-urls=a:1"}) {
    EXPECT_THAT(refusal(line), HasSubstr(line.substr(0, line.find('='))));
  }
}

TEST(EtcdFlags, variables_stand_for_flags_and_may_not_repeat_them) {
  EXPECT_EQ(must(configured("", {"ETCD_NAME=n", "ETCD_DATA_DIR=", "PATH=/bin"})).store.directory,
            "n.etcd");
  EXPECT_THAT(refusal("--name=a", {"ETCD_NAME=b"}), HasSubstr("both ETCD_NAME and --name"));
  EXPECT_THAT(refusal("", {"ETCD_ENABLE_V2=true"}), HasSubstr("--enable-v2"));
  EXPECT_THAT(must(read_etcd_flags({}, {"ETCD_ROOT_PASSWORD=hunter2"})).warnings,
              ElementsAre(R"(ignoring the unknown variable "ETCD_ROOT_PASSWORD")"));
}

TEST(EtcdFlags, a_config_file_replaces_etcds_flags_however_it_was_saved) {
  const std::string clean = R"(# One node.
name: 7
data-dir: /d
wal-dir:
proxy: off
listen-client-urls: https://127.0.0.1:1, https://127.0.0.1:2
quota-backend-bytes: 8589934592
experimental-watch-progress-notify-interval: 5000000000
cipher-suites: [A, B]
client-transport-security:
  cert-file: c
  key-file: k
  client-cert-auth: false
peer-transport-security:
  cert-file: peer
  auto-tls: true
)";
  const test::ScratchDir dir;
  for (const std::string& text :
       {clean, "\xef\xbb\xbf" + absl::StrReplaceAll(clean, {{"\n", "\r\n"}}),
        "---\n" + clean + "---\n"}) {
    const std::string file = test::write_file(dir / "etcd.yaml", text);
    const EtcdConfig config =
        must(configured("--revisions=dense --config-file=" + file, {"ETCD_DATA_DIR=/other"}));
    EXPECT_EQ(config.store.directory, "/d");
    EXPECT_TRUE(config.store.dense);
    EXPECT_EQ(config.service.name, "7");
    EXPECT_EQ(config.client_endpoints.at(1).port, 2);
    EXPECT_EQ(config.store.quota_bytes, uint64_t{8} << 30);
    EXPECT_EQ(config.service.progress_interval, 5s);
    EXPECT_EQ(config.tls.cert_file, "c");
    EXPECT_THAT(config.tls.cipher_suites, ElementsAre("A", "B"));
  }
  const auto with = [&](std::string_view text) {
    return refusal("--config-file=" + test::write_file(dir / "other.yaml", text).string());
  };
  EXPECT_EQ(with("# nothing\n"), "accepted");
  EXPECT_THAT(with("name: a\nb: [\n"), HasSubstr("other.yaml: line "));
  EXPECT_THAT(with("client-transport-security: {auto-tls: true}"), HasSubstr("auto-tls"));
  EXPECT_THAT(refusal("--config-file=/no/such.yaml"), HasSubstr("/no/such.yaml"));
}

}  // namespace
}  // namespace keelson::cli
