#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <thread>

#include "store/descriptor.h"
#include "tests/support/check.h"
#include "tests/support/plane/plane.h"

namespace keelson::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

const std::string settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

Command serve(const fs::path& data_dir, std::vector<std::string> flags) {
  flags.insert(flags.begin(), {keelson_binary(), "serve", "--data-dir", data_dir});
  return {.words = std::move(flags)};
}

TEST(Serve, keeps_its_files_to_its_owner) {
  Plane plane;
  plane.apply(settings);
  const auto is_private = [](const fs::path& path) {
    return (fs::status(path).permissions() & (fs::perms::group_all | fs::perms::others_all)) ==
           fs::perms::none;
  };
  EXPECT_TRUE(is_private(plane.data_dir()));
  for (const auto& entry : fs::recursive_directory_iterator(plane.data_dir())) {
    EXPECT_TRUE(is_private(entry.path())) << entry.path();
  }
}

TEST(Serve, gives_back_the_memory_of_a_large_request) {
  Plane plane({"--memory-budget", "64MiB"});
  const auto client = plane.client();
  const resource::Type& type = resource::types::config_maps();
  Revision full;
  for (int number = 0; number < 120; ++number) {
    resource::Json map = {{"data", {{"k", std::string(1'000'000, 'x')}}}};
    map["metadata"] = {{"name", fmt::format("m{}", number)}, {"namespace", "default"}};
    full = resource::resource_version_of(client->create(type, std::move(map)).value());
  }
  for (int number = 0; number < 120; ++number) {
    ASSERT_TRUE(client->remove({type, "default", fmt::format("m{}", number)}));
  }
  run_ok(plane.keelson({"rewind", "--to", std::to_string(full.value), "--dry-run"}));
  const auto kibibytes = [&](const std::string& label) {
    const std::string status = read_file(fmt::format("/proc/{}/status", plane.child().pid()));
    return std::stoll(status.substr(status.find(label) + label.size()));
  };
  ASSERT_GT(kibibytes("VmHWM:"), 120'000);
  EXPECT_TRUE(eventually([&] { return kibibytes("RssAnon:") < 60'000; })) << kibibytes("RssAnon:");
}

TEST(Serve, old_credentials_reach_old_objects_after_a_kill) {
  Plane plane;
  plane.apply(settings);
  const auto client = plane.client();
  plane.stop(SIGKILL);
  plane.start();
  EXPECT_TRUE(client->get({resource::types::config_maps(), "default", "settings"}));
}

TEST(Serve, writes_nothing_while_it_is_idle) {
  // Several heartbeats would fall in each quiet spell.
  constexpr std::chrono::seconds spell{2};
  Plane plane({"--node-lease=3s"});
  const auto write_calls = [&] {
    const std::string counts = read_file(fmt::format("/proc/{}/io", plane.child().pid()));
    return std::stoll(counts.substr(counts.find(' ', counts.find("syscw"))));
  };
  EXPECT_TRUE(eventually([&] {
    const auto before = write_calls();
    std::this_thread::sleep_for(spell);
    return write_calls() == before;
  }));
}

TEST(Serve, speaks_no_clear_text_on_tcp) {
  const Plane plane;
  const auto clear = must(net::HttpClient::create(
      {.host = "127.0.0.1", .port = static_cast<std::uint16_t>(plane.port())}));
  const auto reply = clear->send({.target = "/readyz"});
  EXPECT_TRUE(!reply || reply->status == 400);
  EXPECT_EQ(must(plane.http("")->send({.target = "/readyz"})).status, 200);
}

TEST(Serve, a_second_server_is_refused_and_harms_nothing) {
  Plane plane;
  const std::string kubeconfig = read_file(plane.kubeconfig());
  EXPECT_EQ(run(serve(plane.data_dir(), {"--listen", "127.0.0.1:0"})).code, 1);
  const Finished same_port = run(
      serve(plane.scratch() / "other", {"--listen", fmt::format("127.0.0.1:{}", plane.port())}));
  EXPECT_EQ(same_port.code, 1);
  EXPECT_THAT(same_port.err, HasSubstr(std::to_string(plane.port())));
  EXPECT_EQ(read_file(plane.kubeconfig()), kubeconfig);
  plane.apply(settings);
}

TEST(Serve, bad_flags_are_refused_by_name) {
  const ScratchDir scratch;
  const std::vector<std::pair<std::vector<std::string>, std::string>> mistakes = {
      {{"--listen", "127.0.0.1:port"}, "127.0.0.1:port"},
      {{"--listen", "127.0.0.1:0", "--history", "soon"}, "--history"},
      {{"--listen", "127.0.0.1:0", "--history-size", "much"}, "--history-size"},
      {{"--listen", "127.0.0.1:0", "--log-level", "loud"}, "loud"},
      {{"--listen", "127.0.0.1:0", "--tls-name", "a b"}, "a b"},
      {{"--listen", "127.0.0.1:0", "--archive-retention", "7d"}, "--archive"}};
  for (const auto& [flags, named] : mistakes) {
    const Finished refused = run(serve(scratch / "data", flags));
    EXPECT_NE(refused.code, 0) << named;
    EXPECT_THAT(refused.err, HasSubstr(named));
  }
}

TEST(Serve, tells_systemd_when_its_kubeconfig_works) {
  const ScratchDir scratch;
  const Descriptor manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  (scratch / "notify").string().copy(address.sun_path, sizeof(address.sun_path) - 1);
  ASSERT_EQ(bind(manager.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)), 0);
  Command command = serve(scratch / "data", {"--listen", "127.0.0.1:0"});
  command.environment = {{"NOTIFY_SOCKET", scratch / "notify"}};
  Child server(command);

  std::array<char, 256> message{};
  ASSERT_TRUE(eventually(
      [&] { return recv(manager.get(), message.data(), message.size() - 1, MSG_DONTWAIT) > 0; }));
  EXPECT_THAT(message.data(), HasSubstr("READY=1"));
  run_ok({.words = {keelson_binary(), "get", "ns", "--kubeconfig",
                    scratch / "data/admin.kubeconfig"}});
  EXPECT_EQ(server.stop(SIGINT), 0);
  EXPECT_FALSE(fs::exists(scratch / "data/keelson.sock"));
}

TEST(Serve, can_do_with_its_socket_alone) {
  const ScratchDir scratch;
  Child server(serve(scratch / "data", {"--listen", ""}));
  ASSERT_TRUE(server.prints("on its Unix socket")) << server.err();
  run_ok({.words = {keelson_binary(), "get", "ns", "--data-dir", scratch / "data"}});
  EXPECT_FALSE(fs::exists(scratch / "data/admin.kubeconfig"));
}

TEST(Serve, its_archive_outlives_its_directory) {
  const ScratchDir other_disk;
  Plane plane({"--archive", other_disk / "archive", "--archive-retention", "2d"});
  plane.apply(settings);
  plane.stop();
  fs::remove_all(plane.data_dir());
  run_ok(plane.keelson({"restore", other_disk / "archive"}));
  plane.start();
  run_ok(plane.keelson({"get", "cm", "settings"}));
}

}  // namespace
}  // namespace keelson::test
