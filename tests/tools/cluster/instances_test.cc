// Real instances that share a `keelson etcd`. tests/peers/cluster has those on etcd itself.
#include "tests/support/cluster/instances.h"

#include <csignal>
#include <thread>

#include "api/client/remote_client.h"
#include "api/kubeconfig/kubeconfig.h"
#include "api/remote/remote_kv.h"
#include "tests/controllers/support/own_writes.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/agent/agent.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

const std::string some_objects = "/api/v1/namespaces";

class SharedStoreTest : public testing::Test {
 protected:
  // What `keelson serve` says as it refuses to start.
  [[nodiscard]] static std::string refusal(const Path& data_dir, std::vector<std::string> flags) {
    flags.insert(flags.begin(),
                 {keelson_binary(), "serve", "--listen=127.0.0.1:0", "--data-dir", data_dir});
    Child server({flags});
    return server.prints("ready: ") ? "it started" : server.err();
  }

  ScratchDir scratch;
  EtcdServer store{{keelson_binary(), "etcd"}, scratch / "store"};
  const std::string url = fmt::format("etcd://127.0.0.1:{}", store.port());
  const std::vector<std::string> quick = {"--leader-timeout=2s"};
};

TEST_F(SharedStoreTest, a_token_counts_on_every_instance_from_its_creation_until_its_revocation) {
  Instances instances(url, 2, quick);
  EXPECT_EQ(read_file(instances[0].ca_file()), read_file(instances[1].ca_file()));
  for (int round = 0; round < 5; ++round) {
    const std::string token = create_token(instances[0], "ann");
    const auto http = instances[1].http(token);
    const auto watch = must(http->open({.target = some_objects + "?watch=true"}));
    ASSERT_EQ(watch->head().status, 200);
    must(instances[0].connection()->call({.method = "DELETE", .target = "/keelson/v1/tokens/ann"}));
    EXPECT_EQ(must(http->send({.target = some_objects})).status, 401);
    EXPECT_NE(code_of(watch->read_all(std::chrono::seconds(30))), Code::timeout);
  }

  // One that sleeps through a revocation must not honour the token as it wakes.
  const std::string token = create_token(instances[0], "bob");
  const auto http = instances[1].http(token);
  EXPECT_EQ(must(http->send({.target = some_objects})).status, 200);
  ::kill(instances[1].child().pid(), SIGSTOP);
  run_ok(instances[0].keelson({"token", "revoke", "bob"}));
  ::kill(store.child().pid(), SIGSTOP);
  ::kill(instances[1].child().pid(), SIGCONT);
  EXPECT_EQ(must(http->send({.target = "/version"})).status, 503);
  EXPECT_EQ(status_of(instances[1], "", "/readyz"), 503);
  EXPECT_EQ(status_of(instances[1], "", "/livez"), 200);
  ::kill(store.child().pid(), SIGCONT);
  EXPECT_TRUE(eventually([&] { return status_of(instances[1], token, "/version") == 401; }));

  // An admin's kubeconfig gets a new token, wherever the old one was revoked.
  const kubeconfig::Context admin = must(kubeconfig::read(instances[1].kubeconfig()));
  run_ok(instances[0].keelson({"token", "revoke", admin.user}));
  EXPECT_TRUE(
      eventually([&] { return status_of(instances[0], instances[1].token(), "/version") == 200; }));
}

TEST_F(SharedStoreTest, a_kubeconfig_outlives_its_own_instance_and_another_takes_the_lead) {
  Instances instances(url, 3, quick);
  Plane& leader = instances[instances.await_leader()];
  ASSERT_TRUE(eventually(
      [&] { return must(kubeconfig::read(leader.kubeconfig())).other_servers.size() == 2; }));
  EXPECT_THAT(run(leader.keelson({"status"})).out, HasSubstr("Leader"));
  EXPECT_THAT(must(leader.http(leader.token())->send({.target = "/metrics"})).body,
              HasSubstr("keelson_is_leader 1"));
  leader.stop(SIGKILL);
  EXPECT_THAT(
      run_ok({{keelson_binary(), "get", "namespaces", "--kubeconfig", leader.kubeconfig()}}),
      HasSubstr("default"));
  EXPECT_TRUE(reconciles(*leader.client()));
}

TEST_F(SharedStoreTest, a_pass_over_https_never_reads_a_status_older_than_its_own_last_write) {
  Instances instances(url, 2);
  const auto client = instances.client(1);
  must(client->create(resource::types::definitions(),
                      controllers::definition_of<controllers::Widget>()));
  controllers::expect_passes_to_see_their_own_writes(*client);
}

TEST_F(SharedStoreTest, a_backup_holds_no_credential_and_the_rest_of_recovery_says_what_to_do) {
  Instances instances(url, 1);
  Plane& plane = instances[0];
  must(plane.client()->create(resource::types::events(), named("leased", "reason: Started")));
  run_ok(plane.keelson({"backup", scratch / "backup.db"}));
  run_ok({{keelson_binary(), "verify", scratch / "backup.db"}});
  const std::string backup = read_file(scratch / "backup.db");
  EXPECT_NE(backup.find("events/default/leased"), std::string::npos);
  EXPECT_EQ(backup.find("PRIVATE KEY"), std::string::npos);
  EXPECT_EQ(backup.find("/keelson/cluster/"), std::string::npos);

  EXPECT_THAT(run(plane.keelson({"history"})).err, HasSubstr("etcdctl watch"));
  EXPECT_THAT(run(plane.keelson({"rewind", "--to", "2"})).err, HasSubstr("--bump-revision"));
  const auto gateway =
      must(plane.http(plane.token())->send({.method = "POST", .target = "/v3/kv/range"}));
  EXPECT_EQ(gateway.status, 501);
  plane.stop();
  EXPECT_THAT(run(plane.keelson({"backup", scratch / "other.db"})).err, HasSubstr("is in etcd"));
}

TEST_F(SharedStoreTest, the_first_instance_gives_its_own_credentials_to_the_others) {
  Plane embedded;
  const std::string token = create_token(embedded, "ann");
  const Path first = scratch / "first";
  create_directory(first);
  std::filesystem::copy(embedded.data_dir() / "credentials", first / "credentials");
  ASSERT_EQ(refusal(first, {"--store", url, "--leader-timeout=2s"}), "it started");
  Instances instances(url, 1, quick);
  EXPECT_EQ(read_file(instances[0].ca_file()), read_file(embedded.ca_file()));
  EXPECT_EQ(status_of(instances[0], token, "/version"), 200);
}

TEST_F(SharedStoreTest, an_instance_that_does_not_lead_passes_a_request_on_as_its_caller) {
  Instances instances(url, 2);
  const Plane& follower = instances[1 - instances.await_leader()];
  const std::string mailboxes = "/apis/keelson.dev/v1/mailboxes";
  EXPECT_EQ(status_of(follower, create_token(follower, "ann"), mailboxes), 200);
  EXPECT_EQ(status_of(follower, "", mailboxes), 401);
  const auto again =
      must(follower.http(follower.token())
               ->send({.target = mailboxes, .headers = {{"keelson-forwarded", "true"}}}));
  EXPECT_EQ(again.status, 503) << "a request must not go round in circles";

  // Its own heartbeats go that way too, or it could run nothing.
  const std::string node = &follower == &instances[0] ? "i0" : "i1";
  start_sleeper(*instances.client(), "far", "node: " + node);
  for (size_t index = 0; index < 2; ++index) {
    EXPECT_EQ(run_ok(instances[index].keelson({"exec", "far", "--", "printenv", "KEELSON_NODE"})),
              node + "\n");
  }
}

TEST_F(SharedStoreTest, an_agent_keeps_its_process_and_stays_in_reach_as_its_instances_fail) {
  constexpr std::chrono::seconds lease{9};
  Instances instances(url, 3,
                      {"--leader-timeout=2s", fmt::format("--node-lease={}s", lease.count())});
  const size_t leader = instances.await_leader();
  Plane& first = instances[leader];
  Plane& second = instances[(leader + 1) % 3];
  Plane& last = instances[(leader + 2) % 3];
  const Agent agent(run_ok(last.keelson({"node", "token", "far"})),
                    {"--server", fmt::format("{},{},{}", first.url(), second.url(), last.url())});
  const auto client = instances.client(leader + 2);
  // It is not pinned, so it is fenced: it would be stopped if the agent's lease ran out.
  last.apply(
      "{apiVersion: keelson.dev/v1, kind: Process, metadata: {name: kept}, spec: {command: [sh, "
      "-c, 'echo hello; exec sleep 600'], nodeSelector: {keelson.dev/node: far}}}");
  int pid = 0;
  ASSERT_TRUE(eventually([&] { return (pid = ready_pid(*client, "kept")) != 0; }));
  ASSERT_EQ(must(client->get({process_type(), "default", "kept"}))["status"]["fenced"], true);
  const auto expect_agent_at_work = [&](const std::string& when) {
    SCOPED_TRACE(when);
    start_sleeper(*client, when, "node: far");
    EXPECT_TRUE(eventually([&] {
      return run(last.keelson({"logs", "kept"})).out == "hello\n" &&
             run(last.keelson({"exec", "kept", "--", "printenv", "KEELSON_NODE"})).out == "far\n";
    }));
    EXPECT_EQ(ready_pid(*client, "kept"), pid);
  };

  // The leader, which is also the instance that the agent uses.
  ::kill(first.child().pid(), SIGSTOP);
  const auto lapse = std::chrono::steady_clock::now() + lease;
  expect_agent_at_work("after-freeze");
  // Which the agent has moved to, and which may lead by now.
  second.stop(SIGKILL);
  expect_agent_at_work("after-kill");
  std::this_thread::sleep_until(lapse);
  expect_agent_at_work("after-a-whole-lease");
  EXPECT_EQ(::kill(pid, 0), 0);

  run_ok(last.keelson({"delete", "processes", "--all"}));
}

TEST_F(SharedStoreTest, the_leader_compacts_the_history) {
  Instances instances(url, 1, {"--history=1s"});
  const auto client = instances.client();
  const Revision early = must(client->list(resource::types::namespaces())).version;
  EXPECT_TRUE(eventually([&] {
    return verdict(
               client->list(resource::types::namespaces(), {}, {.version = early, .exact = true}))
        .starts_with("410");
  }));
}

TEST_F(SharedStoreTest, mistakes_are_refused_before_anything_is_lost) {
  Instances instances(url, 1, quick);
  const Path fresh = scratch / "fresh";
  EXPECT_THAT(refusal(fresh, {"--store=mysql://db"}), HasSubstr("etcd://"));
  EXPECT_THAT(refusal(fresh, {"--store="}), HasSubstr("--store"));
  EXPECT_THAT(refusal(fresh, {"--store", url, "--archive", scratch / "archive"}),
              HasSubstr("--archive"));
  EXPECT_THAT(refusal(fresh, {"--store", url, "--store-ca", scratch / "none"}), HasSubstr("none"));
  EXPECT_THAT(refusal(fresh, {"--store", url, "--store-key", scratch / "key"}),
              HasSubstr("together"));
  EXPECT_THAT(refusal(fresh, {"--store", url, "--advertise=0.0.0.0:1"}), HasSubstr("--advertise"));
  EXPECT_FALSE(exists(fresh));
  EXPECT_THAT(refusal(fresh, {"--store", url, "--leader-timeout=2s", "--node-name=i0"}),
              HasSubstr("named i0 too"));

  Plane embedded;
  embedded.stop();
  EXPECT_THAT(refusal(embedded.data_dir(), {"--store", url}), HasSubstr("has not taken over"));
  const Path stranger = scratch / "stranger";
  create_directory(stranger);
  std::filesystem::copy(embedded.data_dir() / "credentials", stranger / "credentials");
  EXPECT_THAT(refusal(stranger, {"--store", url}), HasSubstr("another authority"));

  instances[0].stop();
  EXPECT_THAT(refusal(instances[0].data_dir(), {}), HasSubstr("give --store"));
  const EtcdServer empty({keelson_binary(), "etcd"}, scratch / "empty");
  EXPECT_THAT(refusal(instances[0].data_dir(), {"--store", empty.url()}),
              HasSubstr("gone back in time"));

  // Somebody else's etcd, which is further on, and whose history does not reach back to the pulse.
  const auto foreign =
      must(remote::make_kv({.endpoints = {must(net::Endpoint::parse(empty.url()))}}));
  const Revision pulse{std::stoll(read_file(instances[0].data_dir() / "shared-store"))};
  Revision head;
  while (head <= pulse) head = must(foreign->commit(Txn{}.put("theirs", ""))).revision;
  must(foreign->compact(head));
  EXPECT_THAT(refusal(instances[0].data_dir(), {"--store", empty.url()}),
              HasSubstr("does not hold the state"));
  EXPECT_EQ(must(foreign->range({.keys = KeyRange::prefix("/keelson/")})).count, 0);
}

}  // namespace
}  // namespace keelson::test
