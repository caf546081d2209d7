#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "api/recovery/recovery.h"
#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

class Daemon : public testing::Test {
 protected:
  EtcdServer start(const std::vector<std::string>& flags = {}) {
    return {{keelson_binary(), "etcd"}, data, flags};
  }
  [[nodiscard]] Finished run_refused() const {
    return run({{keelson_binary(), "etcd", "--data-dir", data, "--listen-client-urls", any_url()}});
  }
  static std::string any_url() { return fmt::format("http://127.0.0.1:{}", free_port()); }

  ScratchDir dir;
  std::filesystem::path data = dir / "data";
};

TEST_F(Daemon, a_signal_ends_open_streams_and_the_server_at_once) {
  for (const int signal : {SIGTERM, SIGINT}) {
    EtcdServer server = start();
    Wire grpc(server.url());
    Wire gateway(server.url(), Via::gateway);
    WatchStream one = grpc.watch("key: 'a'");
    WatchStream other = gateway.watch("key: 'a'");
    EXPECT_EQ(server.stop(signal), 0);
    EXPECT_EQ(one.ending(), "14 etcdserver: server stopped");
    EXPECT_EQ(other.ending(), "14 etcdserver: server stopped");
  }
}

TEST_F(Daemon, under_the_name_etcd_it_reads_variables_and_notifies_systemd) {
  const std::string socket_path = dir / "notify";
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int socket = ::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  ASSERT_EQ(::bind(socket, reinterpret_cast<sockaddr*>(&address), sizeof address), 0);
  const auto is_notified = [&](std::string_view state) {
    return eventually([&] {
      std::array<char, 64> text{};
      return ::recv(socket, text.data(), text.size() - 1, MSG_DONTWAIT) > 0 && text.data() == state;
    });
  };

  std::filesystem::create_symlink(keelson_binary(), dir / "etcd");
  const std::string url = any_url();
  Child server({{dir / "etcd"},
                {{"ETCD_NAME", "debian"},
                 {"ETCD_DATA_DIR", data},
                 {"ETCD_LISTEN_CLIENT_URLS", url},
                 {"NOTIFY_SOCKET", socket_path}}});
  ASSERT_TRUE(is_notified("READY=1"));
  const pb::Member member = Wire(url).ok(rpc::members).members(0);
  EXPECT_EQ(member.name(), "debian");
  EXPECT_EQ(member.clienturls(0), url);
  EXPECT_EQ(server.stop(), 0);
  EXPECT_TRUE(is_notified("STOPPING=1"));
  ::close(socket);
  EXPECT_THAT(run_ok({{dir / "etcd", "--version"}}), testing::StartsWith("etcd Version: 3.5."));
  EXPECT_THAT(run_ok({{dir / "etcd", "-h"}}), HasSubstr("Example:"));
}

TEST_F(Daemon, a_second_server_on_the_directory_is_refused_and_does_no_harm) {
  EtcdServer server = start();
  const Finished second = run_refused();
  EXPECT_EQ(second.code, 1);
  EXPECT_THAT(second.err, HasSubstr("in use"));
  EXPECT_EQ(Wire("unix://" + (data / "keelson.sock").string()).put("a", "1"), 2);
}

TEST_F(Daemon, each_listener_serves_only_its_own_routes) {
  const std::string metrics_url = any_url();
  EtcdServer server = start({"--listen-metrics-urls", metrics_url, "--archive", dir / "archive"});
  Wire client(server.url());
  Wire monitor(metrics_url);
  client.put("a", "1");
  EXPECT_THAT(monitor.page("/metrics").body, HasSubstr("\nkeelson_archive_"));
  EXPECT_NE(monitor.error(rpc::range, "key: 'a'"), "");
  EXPECT_EQ(monitor.post("/v3/kv/range", R"({"key":"YQ=="})").status, 404);

  EXPECT_EQ(client.post(std::string(recovery_routes) + "backup", "").body, "404 page not found\n");
  run_ok({{keelson_binary(), "backup", dir / "backup.db", "--data-dir", data}});
  EXPECT_TRUE(std::filesystem::exists(dir / "backup.db"));
}

TEST_F(Daemon, revisions_leap_at_a_restart_unless_they_are_dense) {
  const auto put_once = [&](const std::string& flag) {
    const EtcdServer server = start({flag});
    return Wire(server.url()).put("a", "v");
  };
  EXPECT_EQ(put_once("--revisions=runs"), 2);
  EXPECT_EQ(put_once("--revisions=dense"), 3);
  EXPECT_GT(put_once("--revisions=runs"), 1'000'000);
}

TEST_F(Daemon, history_is_compacted_by_itself_when_asked) {
  EtcdServer server = start({"--auto-compaction-mode=revision", "--auto-compaction-retention=5"});
  Wire wire(server.url());
  int64_t head = 0;
  ASSERT_TRUE(eventually([&] {
    head = wire.put("a", "v");
    return !wire.error(rpc::range, "key: 'a' revision: 2").empty();
  }));
  EXPECT_EQ(wire.error(rpc::range, fmt::format("key: 'a' revision: {}", head - 4)), "");
}

}  // namespace
}  // namespace keelson::test
