// `keelson agent` and `keelson node`.
#include <csignal>

#include "tests/tools/agent/fixture.h"

namespace keelson::process {
namespace {

using testing::ContainsRegex;
using testing::Not;

std::string secret_manifest(const std::string& value) {
  return "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {word: " + value +
         "}}";
}

TEST_F(WithAgent, it_runs_a_process_with_its_secret_and_follows_changes_over_restarts) {
  declare_on_one(
      "web", "while :; do echo $KEELSON_NODE $(cat $KEELSON_FILES/word); sleep 0.05; done",
      Json::parse(
          R"({"files": [{"path": "word", "secretKeyRef": {"name": "login", "key": "word"}}]})"));
  unready_because("web", "SecretNotFound");
  plane.apply(secret_manifest("first"));
  const int pid = ready("web").status.pid;
  EXPECT_TRUE(logs("web", "one first\n"));
  EXPECT_FALSE(std::filesystem::exists(state_path("web")));

  one.stop(SIGKILL);
  plane.stop(SIGKILL);
  one.start();
  plane.start();
  plane.apply(secret_manifest("second"));
  EXPECT_TRUE(eventually([&] { return keelson({"logs", "web"}).out.ends_with("one second\n"); }));
  EXPECT_EQ(ready("web").status.pid, pid);
  EXPECT_THAT(keelson({"get", "events"}).out, HasSubstr("web"));

  const shim::Identity program = identity_of(pid);
  must(processes().remove("web"));
  ASSERT_TRUE(goes("web"));
  EXPECT_FALSE(shim::is_alive(program));
  EXPECT_EQ(one.stop(), 0);
}

TEST_F(WithAgent, its_credential_opens_no_other_route_of_the_server) {
  declare_on_one("web", "exec sleep 600");
  const auto as_node =
      plane.http(Json::parse(test::read_file(one.data_dir() / "credential")).at("secret"));
  const std::string web = "/apis/keelson.dev/v1/namespaces/default/processes/web";
  ready("web");
  EXPECT_EQ(must(as_node->send({.target = web})).status, 200);
  for (const std::string& path :
       std::vector<std::string>{web + "/exec?command=id", web + "/log", "/metrics",
                                "/keelson/v1/tokens", "/keelson/v1/backup", "/keelson/v1/reach/one",
                                "/keelson/v1/site/x", "/v3/kv/range", "/keelson/v1/preview"}) {
    for (const char* method : {"GET", "POST"}) {
      EXPECT_EQ(must(as_node->send({.method = method, .target = path, .body = ""})).status, 403)
          << path;
    }
  }
  EXPECT_EQ(must(as_node->send({.target = "/keelson/v1/node/../tokens"})).status, 404);
}

TEST_F(WithAgent, it_cannot_relabel_its_node_to_attract_other_work) {
  await_node("one");
  one.stop();
  one.start({"--label", "trusted=yes", "--address", "127.0.0.9"});
  ASSERT_TRUE(eventually(
      [&] { return keelson({"node", "list"}).out.find("127.0.0.9") != std::string::npos; }));
  EXPECT_THAT(keelson({"node", "list"}).out, Not(HasSubstr("trusted")));
}

TEST_F(WithAgent, a_credential_can_be_replaced_and_a_revoked_agent_stops_its_programs) {
  declare_on_one("web", "exec sleep 600");
  const shim::Identity program = identity_of(ready("web").status.pid);
  EXPECT_THAT(keelson({"node", "token", "one"}).err, HasSubstr("revoke it first"));
  const auto revoke = [&] {
    one.stop();
    test::run_ok(plane.keelson({"token", "revoke", "one@node"}));
  };
  const auto rejoin = [&] { one.start({"--token", keelson({"node", "token", "one"}).out}); };
  revoke();
  rejoin();
  EXPECT_TRUE(eventually([&] { return keelson({"exec", "web", "--", "true"}).code == 0; }));
  EXPECT_TRUE(shim::is_alive(program));

  revoke();
  one.start();
  EXPECT_THAT(one.child().err(), HasSubstr("revoked"));
  EXPECT_THAT(keelson({"logs", "web"}).err, HasSubstr("not connected"));
  EXPECT_TRUE(eventually([&] { return !shim::is_alive(program); }));
  one.stop();
  rejoin();
}

TEST_F(WithAgent, it_waits_for_its_server_and_finishes_a_join_that_was_cut_short) {
  const std::string token = keelson({"node", "token", "two"}).out;
  const std::vector<std::string> words{
      test::keelson_binary(),
      "agent",
      "--data-dir",
      scratch / "two",
      "--server",
      fmt::format("127.0.0.1:{},{}", test::free_port(), plane.url())};
  plane.stop();
  test::Child first({.words = words, .environment = {{"KEELSON_JOIN_TOKEN", token}}});
  ASSERT_TRUE(first.prints("Will keep trying"));
  first.stop(SIGKILL);
  plane.start();
  test::Child second({.words = words});
  await_node("two");
}

TEST_F(WithAgent, mistakes_are_explained) {
  const auto refusal = [&](const std::filesystem::path& directory, const std::string& server) {
    const test::Finished finished = test::run(
        {.words = {test::keelson_binary(), "agent", "--data-dir", directory, "--server", server}});
    EXPECT_EQ(finished.code, 1);
    return finished.err;
  };
  EXPECT_THAT(refusal(one.data_dir(), plane.url()), HasSubstr("another agent"));
  EXPECT_THAT(refusal(plane.data_dir(), plane.url()), HasSubstr("belongs to a server"));
  EXPECT_THAT(refusal(scratch / "new", plane.url()), HasSubstr("needs a join token"));
  EXPECT_THAT(refusal(scratch / "new", "http://127.0.0.1:1"), HasSubstr("https://HOST:PORT"));
  EXPECT_THAT(keelson({"node", "cordon", "nobody"}).err, HasSubstr("no node named"));
  await_node("one");
  EXPECT_THAT(keelson({"node", "out", "one"}).err, HasSubstr("is alive"));
}

TEST_F(WithAgent, drain_moves_what_can_move_and_a_followed_log_goes_with_it) {
  declare("web", "echo on $KEELSON_NODE; exec sleep 600",
          {{"nodeSelector", {{"pool", "workers"}}}});
  ASSERT_EQ(ready("web").status.node, "one");
  test::Child follower(plane.keelson({"logs", "web", "-f"}));
  ASSERT_TRUE(follower.prints("on one\n"));
  const test::Agent two(plane, "two", {"--label", "pool=workers"});
  await_node("two");
  declare_on_one("pinned", "exec sleep 600");
  ready("pinned");

  const test::Finished stuck = keelson({"node", "drain", "one"});
  EXPECT_EQ(stuck.code, 1);
  EXPECT_THAT(stuck.err, HasSubstr("pinned"));
  ASSERT_TRUE(follower.prints("on two\n"));
  EXPECT_EQ(follower.out(), "on one\non two\n");
  EXPECT_EQ(keelson({"delete", "process", "pinned"}).code, 0);
  EXPECT_TRUE(
      eventually([&] { return keelson({"node", "drain", "one"}).out == "node/one drained\n"; }));
  EXPECT_THAT(keelson({"node", "list"}).out,
              ContainsRegex("one +Ready,Drained +127.0.0.1 +. +0/1.5 +0/1024Mi +pool=workers"));

  EXPECT_EQ(keelson({"node", "uncordon", "one"}).code, 0);
  EXPECT_EQ(keelson({"node", "remove", "two"}).out, "node/two removed\n");
  await("web",
        [](const ProcessObject& now) { return now.status.node == "one" && now.is("Ready"); });
  EXPECT_THAT(keelson({"node", "list"}).out + keelson({"token", "list"}).out,
              Not(HasSubstr("two")));
}

TEST_F(WithAgent, cordon_keeps_new_work_off_and_out_lets_go_of_a_dead_machine) {
  await_node("one");
  ASSERT_EQ(keelson({"node", "cordon", "one"}).code, 0);
  declare("web", "exec sleep 600", {{"nodeSelector", {{"pool", "workers"}}}});
  await("web", [](const ProcessObject& now) { return !now.conditions.empty(); });
  EXPECT_EQ(must(processes().get("web")).value().status.node, "");
  ASSERT_EQ(keelson({"node", "uncordon", "one"}).code, 0);
  ready("web");

  one.power_off();
  must(processes().remove("web"));
  ASSERT_EQ(keelson({"node", "out", "one", "--force"}).code, 0);
  EXPECT_TRUE(goes("web"));
}

}  // namespace
}  // namespace keelson::process
