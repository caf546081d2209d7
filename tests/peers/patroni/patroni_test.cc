// Debian's Patroni, with its etcd3 backend, runs two PostgreSQL instances on `keelson etcd`.
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::minutes patience{3};

fs::path postgres_programs() {
  return fs::directory_iterator("/usr/lib/postgresql")->path() / "bin";
}

class PatroniNode {
 public:
  PatroniNode(const std::string& name, int etcd_port) {
    const std::string api = fmt::format("127.0.0.1:{}", free_port());
    const std::string address = fmt::format("127.0.0.1:{}", port_);
    const nlohmann::json config = {
        {"scope", "db"},
        {"name", name},
        {"restapi", {{"listen", api}, {"connect_address", api}}},
        // With a user name and authentication off, Patroni must recognise the refusal and go on.
        {"etcd3",
         {{"host", fmt::format("127.0.0.1:{}", etcd_port)}, {"username", "u"}, {"password", "p"}}},
        {"bootstrap",
         {{"dcs", {{"ttl", 20}, {"loop_wait", 1}, {"retry_timeout", 9}}},
          {"initdb", {"no-sync", {{"auth", "trust"}}, {{"locale", "C"}}}}}},
        {"watchdog", {{"mode", "off"}}},
        {"postgresql",
         {{"listen", address},
          {"connect_address", address},
          {"data_dir", data_dir()},
          {"bin_dir", postgres_programs()},
          {"pgpass", home_ / "pgpass"},
          {"basebackup", {"no-sync", {{"checkpoint", "fast"}}}},
          {"parameters", {{"unix_socket_directories", ""}, {"fsync", "off"}}},
          {"authentication",
           {{"superuser", {{"username", "postgres"}}},
            {"replication", {{"username", "replicator"}}}}}}}};
    Command command{{"/usr/bin/patroni", write_file(home_ / "patroni.yaml", config.dump())},
                    {{"HOME", home_.path()}},
                    "",
                    home_.path()};
    // PostgreSQL refuses to run as root.
    if (geteuid() == 0) {
      run_ok({{"chown", "-R", "nobody:nogroup", home_.path()}});
      command.words.insert(command.words.begin(),
                           {"setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"});
    }
    patroni_ = std::make_unique<Child>(command);
  }

  ~PatroniNode() { crash(); }
  PatroniNode(const PatroniNode&) = delete;
  PatroniNode& operator=(const PatroniNode&) = delete;

  // PostgreSQL runs in a session of its own, so it is ended by its own process id.
  void crash() {
    patroni_.reset();
    const fs::path pid_file = data_dir() / "postmaster.pid";
    if (!fs::exists(pid_file)) return;
    const int pid = std::stoi(read_file(pid_file));
    if (pid > 1 && ::kill(pid, SIGQUIT) == 0) {
      EXPECT_TRUE(eventually([&] { return !fs::exists(pid_file); }));
    }
  }

  // Empty on an error.
  [[nodiscard]] std::string query(const std::string& sql) const {
    return run({{postgres_programs() / "psql", "-XqAt", "-h", "127.0.0.1", "-p",
                 std::to_string(port_), "-U", "postgres", "-c", sql}})
        .out;
  }

  [[nodiscard]] testing::AssertionResult comes_to_answer(const std::string& sql,
                                                         const std::string& row) const {
    if (eventually([&] { return query(sql) == row + "\n" || !patroni_->running(); }, patience) &&
        patroni_->running()) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << sql << "\n" << patroni_->err();
  }

  [[nodiscard]] Child& patroni() { return *patroni_; }

 private:
  [[nodiscard]] fs::path data_dir() const { return home_ / "data"; }

  ScratchDir home_;
  int port_ = free_port();
  std::unique_ptr<Child> patroni_;
};

TEST(Patroni, elects_a_leader_keeps_it_over_a_restart_of_the_store_and_fails_over) {
  const ScratchDir dir;
  EtcdServer store({keelson_binary(), "etcd"}, dir / "data");
  const auto leader = [&] { return Wire(store.url()).get("/service/db/leader"); };
  PatroniNode one("one", store.port());
  ASSERT_TRUE(one.patroni().prints("initialized a new cluster", patience)) << one.patroni().err();
  PatroniNode two("two", store.port());
  ASSERT_EQ(one.query("create table t as select 'kept' as v; select v from t"), "kept\n");
  ASSERT_TRUE(two.comes_to_answer("select v, pg_is_in_recovery() from t", "kept|t"));
  EXPECT_EQ(leader(), "one");

  store.stop(SIGKILL);
  store.start();
  EXPECT_EQ(leader(), "one");

  // Nothing gives the leader's key up: its lease has to expire.
  one.crash();
  ASSERT_TRUE(two.comes_to_answer("select v, pg_is_in_recovery() from t", "kept|f"));
  EXPECT_EQ(leader(), "two");
}

}  // namespace
}  // namespace keelson::test
