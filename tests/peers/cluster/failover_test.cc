// Three servers on three etcd members, with one of each killed or frozen under load.
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "tests/support/certificates/certificates.h"
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/cluster/instances.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using resource::types::config_maps;

// A writer through each instance, and a watcher. The server makes up each name, so a write that is
// sent twice shows as two objects with one label.
class Load {
 public:
  explicit Load(Instances& instances) {
    for (size_t first = 0; first < 3; ++first) {
      writers_.emplace_back(
          [this, first, client = instances.client(first)](const std::stop_token& stop) {
            for (int count = 0; !stop.stop_requested(); ++count)
              write(*client, fmt::format("{}-{}", first, count));
          });
    }
    std::unique_ptr<resource::Client> client = instances.client();
    watcher_ = std::jthread(
        [this, client = std::move(client)](const std::stop_token& stop) { follow(*client, stop); });
  }

  [[nodiscard]] size_t acknowledged() const {
    const std::lock_guard lock(mutex_);
    return acknowledged_.size();
  }
  void stop_writing() { writers_.clear(); }

  void check(resource::Client& client) const {
    std::multiset<std::string> stored;
    for (const Json& map : must(client.list(config_maps(), {.labels = "write"})).items)
      stored.insert(label_of(map));
    EXPECT_TRUE(eventually([&] {
      const std::lock_guard lock(mutex_);
      return watched_ == stored;
    })) << "the watcher has missed or repeated a change";
    EXPECT_EQ(std::ranges::adjacent_find(stored), stored.end()) << "a write was made twice";
    const std::lock_guard lock(mutex_);
    EXPECT_TRUE(std::ranges::includes(stored, acknowledged_)) << "an acknowledged write is lost";
  }

 private:
  static std::string label_of(const Json& map) { return map["metadata"]["labels"]["write"]; }

  void write(resource::Client& client, const std::string& label) {
    const Json map = {
        {"metadata",
         {{"generateName", "w-"}, {"namespace", "default"}, {"labels", {{"write", label}}}}}};
    if (client.create(config_maps(), map)) {
      const std::lock_guard lock(mutex_);
      acknowledged_.insert(label);
    }
    std::this_thread::sleep_for(50ms);
  }

  void follow(resource::Client& client, const std::stop_token& stop) {
    for (Revision after{1}; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
      const auto watch = client.watch(config_maps(), {.labels = "write"}, {after});
      while (watch && !stop.stop_requested()) {
        const auto events = (*watch)->next(100ms);
        if (!events) break;
        after = (*watch)->progress();
        const std::lock_guard lock(mutex_);
        for (const resource::Event& event : *events) {
          if (event.type == resource::EventType::added) watched_.insert(label_of(event.object));
        }
      }
    }
  }

  mutable std::mutex mutex_;
  std::set<std::string> acknowledged_;
  std::multiset<std::string> watched_;
  std::vector<std::jthread> writers_;
  std::jthread watcher_;
};

struct Blow {
  int signal;
  bool hits_leader;
};

TEST(ThreeOnThree, losing_one_of_each_loses_no_write_and_reconciling_resumes_in_time) {
  constexpr std::chrono::seconds promised{15};
  EtcdCluster etcd;
  Instances instances(etcd.url(), 3);
  Load load(instances);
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
  for (size_t index = 0; index < 3; ++index) load.check(*instances.client(index));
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
