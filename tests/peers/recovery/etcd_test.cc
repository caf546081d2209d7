// Moving from etcd to Keelson and back.
#include <nlohmann/json.hpp>

#include "tests/support/past/site.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

class Moving : public testing::Test {
 protected:
  EtcdServer start_etcd(std::string_view name, const std::vector<std::string>& flags = {}) {
    return {{peer("etcd")}, scratch / name, flags};
  }
  EtcdServer start_keelson() { return {{keelson_binary(), "etcd"}, data}; }

  [[nodiscard]] Command restore(const Path& source) const {
    return {{keelson_binary(), "restore", source, "--data-dir", data}};
  }

  void etcdutl_restore(const Path& snapshot, std::string_view name,
                       const std::vector<std::string>& flags = {}) {
    Command command{
        {peer("etcdutl"), "snapshot", "restore", snapshot, "--data-dir", scratch / name}};
    command.words.insert(command.words.end(), flags.begin(), flags.end());
    run_ok(command);
  }

  // Everything but the revisions of the last changes, which a restore makes anew.
  static nlohmann::json all_keys(const EtcdServer& server, std::vector<std::string> flags = {}) {
    flags.insert(flags.end(), {"get", "", "--from-key", "-w", "json"});
    auto entries = nlohmann::json::parse(run_ok(server.etcdctl(flags))).at("kvs");
    for (auto& entry : entries) entry.erase("mod_revision");
    return entries;
  }

  // Leaves history, deletions, a lease, values of many pages and a tree with branches.
  static void fill(const EtcdServer& server) {
    for (int round = 0; round < 3; ++round) {
      Command txn = server.etcdctl({"txn"});
      txn.input = "\n";
      for (int key = round * 50; key < round * 50 + 100; ++key) {
        txn.input += fmt::format("put app/{} {}\n", key,
                                 std::string(key * 3 + 1, static_cast<char>('a' + round)));
      }
      txn.input += "\n\n";
      run_ok(txn);
    }
    Command large = server.etcdctl({"put", "large"});
    large.input = std::string(1 << 20, '\xfe');
    run_ok(large);
    const auto lease =
        nlohmann::json::parse(run_ok(server.etcdctl({"lease", "grant", "900", "-w", "json"})));
    run_ok(server.etcdctl(
        {"put", "leased", "", "--lease", fmt::format("{:x}", lease["ID"].get<int64_t>())}));
    run_ok(server.etcdctl({"del", "app/1", "--prefix"}));
  }

  ScratchDir scratch;
  Path data = scratch / "keelson";
  Path snapshot = scratch / "snapshot.db";
};

TEST_F(Moving, a_snapshot_goes_to_keelson_and_back_with_keys_versions_users_and_roles) {
  const std::vector<std::string> as_root = {"--user", "root:secret"};
  const auto expect_auth = [](const EtcdServer& server) {
    EXPECT_NE(run(server.etcdctl({"get", "app/2"})).code, 0);
    EXPECT_THAT(run_ok(server.etcdctl({"--user", "reader:word", "get", "app/2"})),
                HasSubstr("aaa"));
    EXPECT_THAT(run(server.etcdctl({"--user", "reader:word", "get", "large"})).err,
                HasSubstr("permission denied"));
  };
  EtcdServer first = start_etcd("first", {"--bcrypt-cost", "4"});
  fill(first);
  for (const auto& words : std::vector<std::vector<std::string>>{
           {"user", "add", "root:secret"},
           {"user", "add", "reader:word"},
           {"role", "add", "app"},
           {"role", "grant-permission", "app", "read", "app/", "--prefix"},
           {"user", "grant-role", "reader", "app"},
           {"auth", "enable"}}) {
    run_ok(first.etcdctl(words));
  }
  const auto original = all_keys(first, as_root);
  ASSERT_GT(original.size(), 80);
  run_ok(first.etcdctl({"--user", "root:secret", "snapshot", "save", snapshot}));
  first.stop();

  run_ok(restore(snapshot));
  EtcdServer keelson = start_keelson();
  EXPECT_TRUE(all_keys(keelson, as_root) == original);
  expect_auth(keelson);
  EXPECT_NE(run(keelson.etcdctl({"snapshot", "save", scratch / "stolen.db"})).code, 0);
  run_ok(keelson.etcdctl({"--user", "root:secret", "snapshot", "save", scratch / "by-etcdctl.db"}));
  run_ok({{keelson_binary(), "backup", scratch / "by-keelson.db", "--data-dir", data}});

  for (const std::string name : {"by-etcdctl", "by-keelson"}) {
    run_ok({{peer("etcdutl"), "snapshot", "status", scratch / (name + ".db")}});
    etcdutl_restore(scratch / (name + ".db"), name);
    const EtcdServer back = start_etcd(name);
    EXPECT_TRUE(all_keys(back, as_root) == original);
    expect_auth(back);
  }
}

TEST_F(Moving, etcd_can_rewrite_the_tree_that_keelson_wrote) {
  Site site;
  site.open();
  site.put_many("k", 330, std::string(17000, 'v'));
  const Revision head = site.erase("k0");
  etcdutl_restore(site.backup(), "etcd");
  EtcdServer etcd = start_etcd("etcd");
  const auto deleted =
      nlohmann::json::parse(run_ok(etcd.etcdctl({"del", "k1", "k9", "-w", "json"})));
  EXPECT_EQ(deleted["header"]["revision"], head.next().value);
  run_ok(etcd.etcdctl({"compact", std::to_string(head.next().value), "--physical"}));
  run_ok(etcd.etcdctl({"snapshot", "save", snapshot}));

  const auto image = must(open_source({snapshot}));
  EXPECT_EQ(values_of(*image).size(), 11);
  EXPECT_EQ(image->info().revision, head.next());
  EXPECT_EQ(image->info().store_id, 0);
}

TEST_F(Moving, a_snapshot_of_an_etcd_whose_revision_was_bumped_imports) {
  Site site;
  site.open();
  const Revision head = site.put("a", "1");
  etcdutl_restore(site.backup(), "etcd", {"--bump-revision", "1000000", "--mark-compacted"});
  const EtcdServer etcd = start_etcd("etcd");
  run_ok(etcd.etcdctl({"snapshot", "save", snapshot}));
  const auto image = must(open_source({snapshot}));
  EXPECT_EQ(values_of(*image), (Values{{"a", "1"}}));
  EXPECT_EQ(image->info().revision.value, head.value + 1000000);
}

TEST_F(Moving, the_directory_of_etcd_imports_only_once_it_has_stopped_cleanly) {
  // The database is then written only when etcd stops.
  EtcdServer etcd = start_etcd("keelson", {"--backend-batch-interval", "1h"});
  fill(etcd);
  run_ok(etcd.etcdctl({"put", "only-in-the-log", "v"}));
  const auto original = all_keys(etcd);
  EXPECT_THAT(run(restore(data)).err, HasSubstr("etcd is running"));
  etcd.stop(SIGKILL);
  EXPECT_THAT(run(restore(data)).err,
              testing::AllOf(HasSubstr("is ahead of its database"), HasSubstr("Start etcd on it")));
  EXPECT_FALSE(exists(store_path(data)));

  etcd.start();
  etcd.stop();
  const auto before = files_under(data / "member");
  run_ok(restore(data));
  EXPECT_TRUE(all_keys(start_keelson()) == original);
  EXPECT_EQ(files_under(data / "member"), before);
}

}  // namespace
}  // namespace keelson::test
