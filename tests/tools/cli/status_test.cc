#include <gmock/gmock.h>

#include "api/yaml/yaml.h"
#include "tests/support/check.h"
#include "tests/support/peers.h"
#include "tests/support/plane/plane.h"
#include "tools/client/wait.h"

namespace keelson::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json status_of(const Plane& plane) {
  return json::parse(run(plane.keelson({"status", "-o", "json"})).out);
}

TEST(Status, names_what_is_not_converging_until_it_is_put_right) {
  Plane plane;
  EXPECT_TRUE(eventually([&] { return run(plane.keelson({"status"})).code == 0; }));
  plane.apply(R"({apiVersion: keelson.dev/v1, kind: Process, metadata: {name: typo},
                  spec: {command: [no-such-program]}})");
  Finished status;
  EXPECT_TRUE(eventually([&] {
    status = run(plane.keelson({"status"}));
    return status.out.find("no-such-program") != std::string::npos;
  })) << status.out;
  EXPECT_EQ(status.code, 2);
  EXPECT_THAT(status.out, HasSubstr("Process default/typo"));

  const std::string deleted = run_ok(plane.keelson({"delete", "process", "typo", "-o", "json"}));
  EXPECT_EQ(json::parse(deleted)["deleted"][0]["name"], "typo");
  EXPECT_TRUE(eventually([&] { return status_of(plane)["healthy"] == true; }));
  plane.stop();
  EXPECT_EQ(run(plane.keelson({"status"})).code, 1);
}

TEST(Status, a_program_that_runs_and_is_never_ready_needs_attention) {
  const Plane plane;
  plane.apply(R"({apiVersion: keelson.dev/v1, kind: Process, metadata: {name: deaf}, spec: {
                  command: [sleep, "600"], readinessProbe: {exec: {command: ["false"]}}}})");
  const json status = status_of(plane);
  EXPECT_EQ(status["problems"], json::array());
  EXPECT_EQ(status["notConverged"][0]["name"], "deaf");
  EXPECT_EQ(status["healthy"], false);
}

TEST(Status, a_process_that_has_only_been_placed_is_not_ready) {
  const resource::KindInfo process{.has_status = true};
  EXPECT_EQ(cli::readiness_of(process, {{"status", {{"node", "a"}, {"phase", "Pending"}}}}).state,
            cli::Readiness::State::pending);
}

TEST(Status, counts_only_backups_that_reached_their_file) {
  Plane plane;
  EXPECT_EQ(run(plane.keelson({"backup", plane.scratch() / "absent/backup.db"})).code, 1);
  EXPECT_THAT(run(plane.keelson({"status"})).out, HasSubstr("none; take one"));
  const auto back_up = [&] {
    return json::parse(
        run_ok(plane.keelson({"backup", plane.scratch() / "backup.db", "-o", "json"})))["revision"];
  };
  const json while_serving = back_up();
  EXPECT_EQ(status_of(plane)["lastBackup"]["revision"], while_serving);

  plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: later}}");
  plane.stop();
  const json while_stopped = back_up();
  plane.start();
  EXPECT_GT(while_stopped, while_serving);
  EXPECT_EQ(status_of(plane)["lastBackup"]["revision"], while_stopped);
}

TEST(Status, works_on_the_store_alone) {
  const ScratchDir scratch;
  const EtcdServer server({keelson_binary(), "etcd"}, scratch.path());
  const std::string status = run_ok({{keelson_binary(), "status", "--data-dir", scratch.path()}});
  EXPECT_THAT(status, testing::ContainsRegex("Healthy\nRevision +1\nSize +0 keys"));
}

TEST(Output, yaml_says_what_json_does) {
  const Plane plane;
  plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {k: \"x: y\\n\"}}");
  plane.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}");
  const std::string file = plane.scratch() / "backup.db";
  run_ok(plane.keelson({"backup", file}));
  for (std::vector<std::string> words :
       {std::vector<std::string>{"history", "--prefix", "/keelson/resources/core/configmaps/"},
        {"history", "/none"},
        {"verify", file}}) {
    words.insert(words.end(), {"-o", "json"});
    const json expected = json::parse(run_ok(plane.keelson(words)));
    words.back() = "yaml";
    EXPECT_EQ(must(yaml::parse_one(run_ok(plane.keelson(words)))), expected);
  }
}

}  // namespace
}  // namespace keelson::test
