// Agents of three instances on a real etcd.
#include "tests/support/cluster/instances.h"

#include <csignal>

#include "tests/support/agent/agent.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

std::string greeter_on(const std::string& node) {
  return fmt::format(
      "{{apiVersion: keelson.dev/v1, kind: Process, metadata: {{name: on-{0}}}, spec: {{node: {0}, "
      "command: [sh, -c, 'echo $WORD $KEELSON_NODE; exec sleep 600'], envFrom: [{{secretRef: "
      "{{name: words}}}}]}}}}",
      node);
}

bool reaches(const Plane& instance, const std::string& node) {
  return eventually([&] {
    return run(instance.keelson({"logs", "on-" + node})).out == fmt::format("hello {}\n", node) &&
           run(instance.keelson({"exec", "on-" + node, "-i", "--", "cat"}, "echo")).out == "echo";
  });
}

TEST(AgentsOfInstances, every_instance_reaches_every_node_and_an_agent_outlives_its_instance) {
  const ScratchDir scratch;
  const EtcdServer etcd({peer("etcd")}, scratch / "etcd");
  Instances instances(
      fmt::format("etcd://{}", etcd.url().substr(std::string_view("http://").size())), 3);
  std::ignore = instances.await_leader();
  const auto token_for = [&](const char* name) {
    return run_ok(instances[0].keelson({"node", "token", name}));
  };
  // Each joins through another instance than the one that made its token.
  const Agent single(token_for("single"), {"--server", instances[2].url()});
  const Agent several(token_for("several"),
                      {"--server", fmt::format("{},{},{}", instances[1].url(), instances[2].url(),
                                               instances[0].url())});
  instances[0].apply(
      "{apiVersion: v1, kind: Secret, metadata: {name: words}, stringData: {WORD: hello}}");
  for (const char* node : {"single", "several", "i1"}) instances[0].apply(greeter_on(node));
  for (size_t index = 0; index < 3; ++index) {
    for (const char* node : {"single", "several", "i1"}) {
      ASSERT_TRUE(reaches(instances[index], node)) << node << " through instance " << index;
    }
  }

  instances[1].stop(SIGKILL);
  run_ok(instances[0].keelson({"delete", "process", "on-several"}));
  instances[0].apply(greeter_on("several"));
  EXPECT_TRUE(reaches(instances[0], "several"));
  instances[1].start();
  run_ok(instances[0].keelson({"delete", "processes", "--all"}));

  run_ok(instances[0].keelson({"token", "revoke", "single@node"}));
  const std::string secret = Json::parse(read_file(single.data_dir() / "credential")).at("secret");
  EXPECT_TRUE(
      eventually([&] { return status_of(instances[2], secret, "/keelson/v1/kinds") == 401; }));
}

}  // namespace
}  // namespace keelson::test
