// Stock clients against `keelson etcd`.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

class StockClients : public testing::Test {
 protected:
  std::string etcdctl(const std::vector<std::string>& words, std::string input = {}) {
    Command command = server.etcdctl(words);
    command.input = std::move(input);
    return run_ok(command);
  }

  ScratchDir dir;
  EtcdServer server{{keelson_binary(), "etcd"}, dir / "data"};
};

TEST_F(StockClients, etcdctl_puts_gets_deletes_transacts_watches_and_leases) {
  EXPECT_EQ(etcdctl({"put", "k/a", "1"}), "OK\n");
  Child watch(server.etcdctl({"watch", "--prefix", "k/", "--rev=2", "--prev-kv"}));
  EXPECT_EQ(etcdctl({"txn"}, "value(\"k/a\") = \"1\"\n\nput k/b 2\nget k/b\n\nput k/b wrong\n\n"),
            "SUCCESS\n\nOK\n\nk/b\n2\n");
  EXPECT_EQ(etcdctl({"get", "--prefix", "k/", "--order=DESCEND"}), "k/b\n2\nk/a\n1\n");
  EXPECT_EQ(etcdctl({"del", "k/a"}), "1\n");

  const std::string lease = etcdctl({"lease", "grant", "600"}).substr(6, 16);
  etcdctl({"put", "k/c", "3", "--lease=" + lease});
  EXPECT_THAT(etcdctl({"lease", "keep-alive", "--once", lease}), HasSubstr("TTL(600)"));
  EXPECT_THAT(etcdctl({"lease", "timetolive", "--keys", lease}), HasSubstr("attached keys([k/c])"));
  EXPECT_EQ(etcdctl({"lease", "list"}), "found 1 leases\n" + lease + "\n");
  etcdctl({"lease", "revoke", lease});
  EXPECT_TRUE(watch.prints(
      "PUT\nk/a\n1\nPUT\nk/b\n2\nDELETE\nk/a\n1\nk/a\n\nPUT\nk/c\n3\nDELETE\nk/c\n3\n"))
      << watch.out();

  server.stop();
  server.start();
  etcdctl({"put", "k/d", "after a restart"});
  EXPECT_TRUE(watch.prints("PUT\nk/d\nafter a restart\n")) << watch.err();
}

TEST_F(StockClients, etcdctl_locks_and_elects) {
  Wire wire(server.url());
  for (const std::vector<std::string>& words :
       {std::vector<std::string>{"lock", "m"}, {"elect", "e", "me"}}) {
    Child first(server.etcdctl(words));
    ASSERT_TRUE(first.prints(words[1] + "/"));
    Child second(server.etcdctl(words));
    const std::string line = fmt::format("key: '{0}/' range_end: '{0}0'", words[1]);
    ASSERT_TRUE(eventually([&] { return wire.ok(rpc::range, line).count() == 2; }));
    EXPECT_EQ(second.out(), "");
    first.stop(SIGINT);
    EXPECT_TRUE(second.prints(words[1] + "/"));
  }
}

TEST_F(StockClients, etcdctl_inspects_and_maintains) {
  etcdctl({"put", "a", "1"});
  const auto status =
      nlohmann::json::parse(etcdctl({"endpoint", "status", "-w=json"}))[0]["Status"];
  EXPECT_EQ(status["leader"], status["header"]["member_id"]);
  EXPECT_EQ(status["header"]["revision"], 2);
  EXPECT_THAT(etcdctl({"endpoint", "health", "--cluster", "-w=json"}),
              HasSubstr(R"("health":true)"));
  EXPECT_THAT(etcdctl({"member", "list"}), HasSubstr("started, default"));
  EXPECT_THAT(run(server.etcdctl({"member", "add", "b", "--peer-urls=http://127.0.0.1:1"})).err,
              HasSubstr("--store"));
  EXPECT_EQ(etcdctl({"compact", "2", "--physical"}), "compacted revision 2\n");
  EXPECT_THAT(etcdctl({"defrag"}), HasSubstr("Finished defragmenting"));
  etcdctl({"snapshot", "save", dir / "saved.db"});
  EXPECT_THAT(run_ok({{peer("etcdutl"), "snapshot", "status", dir / "saved.db", "-w=json"}}),
              HasSubstr(R"("revision":2)"));
}

// Its verdict also judges speed, which a loaded machine may fail. That every request succeeds does
// not depend on the machine.
TEST_F(StockClients, etcdctl_check_perf_runs_its_minute_without_an_error) {
  Child check(server.etcdctl({"check", "perf", "--load=s", "--auto-compact", "--auto-defrag"}));
  check.wait(std::chrono::minutes(5));
  EXPECT_THAT(check.out(), HasSubstr("Throughput"));
  EXPECT_THAT(check.out(), HasSubstr("Defragmented"));
  EXPECT_THAT(check.out(), testing::Not(HasSubstr("too many errors")));
  EXPECT_GT(Wire(server.url()).ok(rpc::status).header().revision(), 1000);
}

TEST_F(StockClients, python3_etcd3_works) {
  run_ok({{"/usr/bin/python3", source_dir() / "tests/peers/etcd/python_client.py",
           std::to_string(server.port())}});
}

TEST(EtcdsDirectory, is_refused_untouched_with_the_way_to_import_it) {
  const ScratchDir dir;
  const auto keelson_on = [](const std::filesystem::path& data) {
    return run({{keelson_binary(), "etcd", "--data-dir", data, "--listen-client-urls",
                 fmt::format("http://127.0.0.1:{}", free_port())}});
  };
  const auto write_with_etcd = [&](const std::string& value) {
    EtcdServer etcd({peer("etcd")}, dir / "old");
    Wire(etcd.url()).put("a", value);
    etcd.stop();
  };
  write_with_etcd("first");
  const Command listing{{"find", dir / "old", "-printf", "%p %s %T@ %m\n"}};
  const std::string before = run_ok(listing);
  const Finished refused = keelson_on(dir / "old");
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err, HasSubstr("keelson restore " + (dir / "old").string()));
  EXPECT_EQ(run_ok(listing), before);

  const Command import{{keelson_binary(), "restore", dir / "old", "--data-dir", dir / "old"}};
  run_ok(import);
  EtcdServer imported({keelson_binary(), "etcd"}, dir / "old");
  EXPECT_EQ(Wire(imported.url()).get("a"), "first");

  // Somebody goes back to etcd on the same directory, and then forward again.
  imported.stop();
  write_with_etcd("second");
  EXPECT_THAT(keelson_on(dir / "old").err, HasSubstr("written later than"));
  std::filesystem::rename(dir / "old/store", dir / "set aside");
  run_ok(import);
  imported.start();
  EXPECT_EQ(Wire(imported.url()).get("a"), "second");
}

}  // namespace
}  // namespace keelson::test
