// Moving to etcd and back, and restoring that cluster, as docs/high-availability.md describes them.
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/cluster/instances.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

// After a restore, nothing new starts until it has run out.
constexpr const char* short_lease = "--node-lease=3s";

resource::Ref map_named(std::string name) {
  return {resource::types::config_maps(), "default", std::move(name)};
}

Json create_map(resource::Client& client, std::string_view name) {
  return must(client.create(resource::types::config_maps(), named(name)));
}

std::string verdict_of_watch(resource::Client& client, Revision after) {
  const auto watch = client.watch(resource::types::config_maps(), {}, {after});
  return watch ? verdict((*watch)->next(std::chrono::seconds(30))) : verdict(watch);
}

TEST(Moving, to_etcd_and_back_keeps_objects_tokens_and_running_processes) {
  EtcdCluster etcd(patient_etcd_flags());
  Plane plane({"--node-name=first", short_lease});
  const auto client = plane.client();
  const Json made = create_map(*client, "from-embedded");
  const int pid = start_sleeper(*client, "sleeper", "node: first");
  const std::string token = create_token(plane, "ann");
  const auto expect_all_kept = [&](Revision earlier, const std::string& new_name) {
    EXPECT_EQ(resource::uid_of(must(client->get(map_named("from-embedded")))),
              resource::uid_of(made));
    EXPECT_EQ(status_of(plane, token, "/version"), 200);
    EXPECT_THAT(verdict_of_watch(*client, earlier), refused(410));
    EXPECT_GT(resource::resource_version_of(create_map(*client, new_name)), earlier);
    start_sleeper(*client, new_name, "node: first");
    EXPECT_EQ(ready_pid(*client, "sleeper"), pid);
    EXPECT_EQ(::kill(pid, 0), 0);
  };

  plane.stop();
  const Path backup = plane.scratch() / "backup.db";
  run_ok(plane.keelson({"backup", backup}));
  etcd.restore(backup, safe_restore_flags());
  Child on_etcd(plane.keelson({"serve", "--listen", fmt::format("127.0.0.1:{}", plane.port()),
                               short_lease, "--store", etcd.url()}));
  ASSERT_TRUE(on_etcd.prints("ready: ")) << on_etcd.err();
  expect_all_kept(resource::resource_version_of(made), "from-etcd");
  {
    Child second({{keelson_binary(), "serve", "--data-dir", plane.scratch() / "second",
                   "--listen=127.0.0.1:0", short_lease, "--store", etcd.url()}});
    ASSERT_TRUE(second.prints("ready: ")) << second.err();
    EXPECT_EQ(read_file(plane.scratch() / "second/credentials/ca.crt"), read_file(plane.ca_file()));
    const Path kubeconfig = plane.scratch() / "second/admin.kubeconfig";
    EXPECT_THAT(run_ok({{keelson_binary(), "token", "list", "--kubeconfig", kubeconfig}}),
                HasSubstr("ann"));
    const Json nodes = must(client->list({"keelson.dev", "v1", "nodes"})).items;
    for (const Json& node : nodes) {
      const std::string name(resource::name_of(node));
      if (name == "first") continue;
      run_ok(plane.keelson({"delete", "node", name}));
    }
    EXPECT_EQ(second.stop(), 0);
  }

  const Revision last_on_etcd = must(client->list(resource::types::config_maps())).version;
  run_ok(plane.keelson({"backup", backup}));
  EXPECT_EQ(on_etcd.stop(), 0);
  run_ok(plane.keelson({"restore", backup}));
  plane.start();
  EXPECT_EQ(verdict(client->get(map_named("from-etcd"))), "ok");
  expect_all_kept(last_on_etcd, "back-again");
}

TEST(Restoring, etcd_is_refused_without_a_bump_and_with_one_leaves_nobody_wrong) {
  const ScratchDir scratch;
  EtcdCluster etcd(patient_etcd_flags());
  Instances instances(etcd.url(), 2, {short_lease});
  const auto client = instances.client();
  create_map(*client, "kept");
  // So that the snapshot shows both nodes in good standing.
  start_sleeper(*client, "on-first", "node: i0");
  start_sleeper(*client, "on-second", "node: i1");
  const std::string revoked = create_token(instances[0], "revoked");
  const Path snapshot = scratch / "snapshot.db";
  run_ok(etcd.etcdctl(etcd.leader(), {"snapshot", "save", snapshot}));
  run_ok(instances[0].keelson({"token", "revoke", "revoked"}));
  const std::string later = create_token(instances[0], "later");
  const Revision lost = resource::resource_version_of(create_map(*client, "lost"));
  const int forgotten = start_sleeper(*client, "forgotten", "node: i1");
  instances[1].stop();

  etcd.restore(snapshot, {});
  EXPECT_TRUE(instances[0].child().prints("gone back in time"));
  EXPECT_THAT(verdict(client->get(map_named("kept"))), refused(503));
  instances[0].stop();
  EXPECT_THAT([&] { instances[1].start(); },
              testing::ThrowsMessage<std::runtime_error>(HasSubstr("--bump-revision")));
  EXPECT_EQ(::kill(forgotten, 0), 0);

  etcd.restore(snapshot, safe_restore_flags());
  instances[0].start();
  EXPECT_THAT(instances[0].child().err(), HasSubstr("has been restored"));
  EXPECT_THAT(verdict_of_watch(*client, lost), refused(410));
  EXPECT_THAT(verdict(client->get(map_named("lost"))), refused(404));
  EXPECT_EQ(verdict(client->get(map_named("kept"))), "ok");
  EXPECT_EQ(status_of(instances[0], revoked, "/version"), 401);
  EXPECT_EQ(status_of(instances[0], later, "/version"), 200);

  // Its first copy still runs on the machine that has not reported, so no second one may start.
  must(client->create(process_type(), named("forgotten", "spec: {command: [sleep, '1000']}")));
  EXPECT_TRUE(reconciles(*client));
  const auto is_placed = [&] {
    const Json process = must(client->get({process_type(), "default", "forgotten"}));
    return !resource::text_of(resource::member(process, "status", "node")).empty();
  };
  EXPECT_FALSE(eventually(is_placed, std::chrono::seconds(6))) << "not even once i1 counts as lost";
  instances[1].start();
  EXPECT_TRUE(eventually([&] { return ready_pid(*client, "forgotten") != 0; }));
  EXPECT_NE(::kill(forgotten, 0), 0);
  EXPECT_THAT(instances[1].child().err(), testing::Not(HasSubstr("has been restored")));
}

}  // namespace
}  // namespace keelson::test
