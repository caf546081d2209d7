// Three servers on three etcd members, with one of each killed or frozen under load.
#include "tests/support/certificates/certificates.h"
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/cluster/instances.h"
#include "tests/support/peers.h"
#include "tools/drill/features/cluster/object_load.h"

namespace keelson::test {
namespace {

struct Blow {
  int signal;
  bool hits_leader;
};

TEST(ThreeOnThree, losing_one_of_each_loses_no_write_and_reconciling_resumes_in_time) {
  constexpr std::chrono::seconds promised{15};
  EtcdCluster etcd;
  Instances instances(etcd.url(), 3);
  // None is pinned, so each is fenced: it would be stopped if its node's lease ran out.
  const auto steady = instances.client();
  std::vector<int> pids;
  for (const std::string node : {"i0", "i1", "i2"}) {
    pids.push_back(
        start_sleeper(*steady, node, fmt::format("nodeSelector: {{keelson.dev/node: {}}}", node)));
  }
  drill::ObjectLoad load;
  must(load.start({instances.client(0), instances.client(1), instances.client(2)}));
  const auto writes_go_on = [&] {
    return eventually(
        [&, before = load.acknowledged()] { return load.acknowledged() > before + 10; });
  };
  for (const auto& [on_server, on_etcd] :
       std::vector<std::pair<Blow, Blow>>{{{SIGSTOP, true}, {SIGSTOP, true}},
                                          {{SIGKILL, true}, {SIGKILL, true}},
                                          {{SIGSTOP, false}, {SIGKILL, false}},
                                          {{SIGKILL, false}, {SIGSTOP, false}}}) {
    const size_t server = (instances.await_leader() + (on_server.hits_leader ? 0 : 1)) % 3;
    const size_t member = (etcd.leader() + (on_etcd.hits_leader ? 0 : 1)) % 3;
    const std::string round = fmt::format("signal {} to server {}, and {} to member {}",
                                          on_server.signal, server, on_etcd.signal, member);
    SCOPED_TRACE(round);
    const auto client = instances.client(server);
    ASSERT_TRUE(writes_go_on());

    const auto start = std::chrono::steady_clock::now();
    ::kill(instances[server].child().pid(), on_server.signal);
    ::kill(etcd.child(member).pid(), on_etcd.signal);
    EXPECT_TRUE(reconciles(*client));
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    fmt::print("{}: reconciled after {:.1f} s\n", round, took.count());
    EXPECT_LT(took, promised);
    EXPECT_TRUE(writes_go_on());

    ::kill(etcd.child(member).pid(), SIGCONT);
    ::kill(instances[server].child().pid(), SIGCONT);
    if (on_etcd.signal == SIGKILL) etcd.start(member);
    if (on_server.signal == SIGKILL) instances[server].start();
    etcd.await_health();
  }
  load.stop_writing();
  std::ignore = instances.await_leader();
  for (size_t index = 0; index < 3; ++index) {
    const auto client = instances.client(index);
    drill::ObjectLoad::Findings findings;
    std::ignore = eventually([&] { return !(findings = must(load.compare_with(*client))).misled; });
    EXPECT_EQ(findings.lost, std::nullopt);
    EXPECT_EQ(findings.doubled, std::nullopt);
    EXPECT_EQ(findings.misled, std::nullopt);
    EXPECT_TRUE(
        eventually([&] { return ready_pid(*client, fmt::format("i{}", index)) == pids[index]; }));
  }
}

TEST(StoreTls, takes_a_client_certificate_and_checks_the_servers) {
  const ScratchDir scratch;
  Authority authority;
  const CertificateFiles own = authority.issue("/CN=etcd");
  const CertificateFiles client = authority.issue("/CN=keelson");
  const std::string address = fmt::format("127.0.0.1:{}", free_port());
  const std::string peers = fmt::format("http://127.0.0.1:{}", free_port());
  Child etcd(
      {{peer("etcd"), "--data-dir", scratch / "etcd", "--listen-client-urls=https://" + address,
        "--advertise-client-urls=https://" + address, "--listen-peer-urls=" + peers,
        "--initial-advertise-peer-urls=" + peers, "--initial-cluster=default=" + peers,
        "--cert-file", own.cert, "--key-file", own.key, "--client-cert-auth", "--trusted-ca-file",
        authority.cert()}});
  ASSERT_TRUE(etcd.prints("serving client traffic securely"));
  const auto flags = [&](const Path& trusted) {
    return std::vector<std::string>{"--store=etcd://" + address,
                                    "--store-ca",
                                    trusted,
                                    "--store-cert",
                                    client.cert,
                                    "--store-key",
                                    client.key};
  };
  const Authority stranger;
  Command mistaken{
      {keelson_binary(), "serve", "--listen=127.0.0.1:0", "--data-dir", scratch / "data"}};
  std::ranges::copy(flags(stranger.cert()), std::back_inserter(mistaken.words));
  Child refused_server(mistaken);

  const Plane plane(flags(authority.cert()));
  EXPECT_TRUE(reconciles(*plane.client()));
  EXPECT_THAT(run_ok(plane.kubectl({"get", "namespaces"})), testing::HasSubstr("default"));
  EXPECT_NE(refused_server.wait(), 0);
  EXPECT_THAT(refused_server.err(), testing::HasSubstr("certificate"));
}

}  // namespace
}  // namespace keelson::test
