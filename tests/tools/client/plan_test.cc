#include <sys/stat.h>

#include <set>

#include "api/net/server.h"
#include "tests/tools/client/scene.h"

namespace keelson::test {
namespace {

class Plan : public Scene {
 protected:
  Finished plan(const std::string& manifests) { return keelson({"plan", "-f", "-"}, manifests); }
};

std::string secret(std::string_view texts) {
  return fmt::format("apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {}\n",
                     texts);
}

TEST_F(Plan, tells_changes_from_none_and_changes_nothing) {
  const std::string marker = path("ran");
  const std::string manifests =
      config_map("a") +
      process("p", fmt::format("command: [sh, -c, 'touch {}; sleep 600']", marker));
  const auto revision = [&] {
    return must<resource::List>(plane_.client()->list(resource::types::config_maps())).version;
  };
  const Revision before = revision();
  const Finished first = plan(manifests);
  EXPECT_EQ(first.code, 2) << first.err;
  EXPECT_THAT(
      first.out,
      AllOf(HasSubstr("+ configmap/a will be created  (<stdin>:2)\n    + data.a: \"one\"\n"),
            HasSubstr("Process default/p\n"), HasSubstr("Plan: 2 to create, 0 to change")));
  EXPECT_EQ(revision(), before);
  EXPECT_FALSE(std::filesystem::exists(marker));

  ok({"apply", "--wait", "-f", file("elsewhere.yaml", manifests)});
  const Finished second = plan(manifests);
  EXPECT_EQ(second.code, 0);
  EXPECT_EQ(second.out, "No changes.\n");
}

TEST_F(Plan, tells_drift_from_an_edit_of_the_files) {
  plane_.apply(
      config_map("a", "{both: one, dropped: one, edited: one, removed: one, same: one, set: one}"));
  patch(resource::types::config_maps(), "a",
        R"({"data": {"added": "x", "both": "x", "removed": null, "set": "x"}})");
  const Finished shown = plan(
      config_map("a", "{both: two, edited: two, new: two, removed: one, same: one, set: one}"));
  EXPECT_EQ(shown.code, 2);
  EXPECT_EQ(shown.out, R"(~ configmap/a will be changed  (<stdin>:2)
    = data.added: "x"  # drift: set by someone; not in the files, so it stays
    ~ data.both: "x" -> "two"  # drift: set by someone; last applied "one"
    - data.dropped: "one"
    ~ data.edited: "one" -> "two"
    + data.new: "two"
    + data.removed: "one"  # drift: removed by someone else; last applied "one"
    ~ data.set: "x" -> "one"  # drift: set by someone; last applied "one"

Plan: 0 to create, 1 to change, 0 to delete, 0 unchanged.
)");
}

TEST_F(Plan, defaults_are_no_drift_and_long_text_is_compared_by_line) {
  const auto manifests = [](std::string_view size, std::string_view word) {
    return widget_definition + widget("w", size) +
           config_map("a",
                      fmt::format(R"({{text: "{0}\n{1}\n{0}\n"}})", std::string(2000, 'x'), word));
  };
  plane_.apply(manifests("1", "old"));
  const Finished shown = plan(manifests("2", "new"));
  EXPECT_THAT(shown.out, AllOf(HasSubstr("    ~ spec.size: 1 -> 2\n"),
                               HasSubstr("    ~ data.text:\n        - old\n        + new\n"),
                               Not(HasSubstr("drift")), Not(HasSubstr("colour"))));
}

TEST_F(Plan, marks_the_steps_that_destroy) {
  ok({"apply", "--wait", "-f", file("a.yaml", process("changed") + process("pruned"))});
  file("a.yaml", process("changed", "command: [sleep, '601']"));
  const Json shown =
      Json::parse(keelson({"plan", "-f", path("a.yaml"), "--prune", "-o", "json"}).out);
  std::set<std::string> hit;
  for (const Json& step : shown["steps"]) {
    if (step["destructive"] == true) hit.insert(step["object"]["name"].get<std::string>());
  }
  EXPECT_EQ(hit, (std::set<std::string>{"changed", "pruned"})) << shown.dump(1);
  EXPECT_THAT(
      keelson({"plan", "-f", path("a.yaml"), "--prune"}).out,
      AllOf(HasSubstr("- process.keelson.dev/pruned will be deleted"), HasSubstr("[destructive]")));
}

TEST_F(Plan, reports_a_missing_program) {
  const Finished shown = plan(process("p", "command: [/absent/program]"));
  EXPECT_EQ(shown.code, 3);
  EXPECT_THAT(shown.out, testing::ContainsRegex("cannot succeed: [^\n]*/absent/program"));
}

TEST_F(Plan, reports_a_taken_port) {
  const auto port = static_cast<std::uint16_t>(free_port());
  const std::string manifest =
      process("p", fmt::format("command: [sleep, '600'], ports: [{{name: http, port: {}}}]", port));
  EXPECT_EQ(plan(manifest).code, 2);
  net::Loop loop;
  net::Server holder(loop);
  must(holder.listen({.host = "127.0.0.1", .port = port}, [](const net::ExchangePtr&) {}));
  const Finished shown = plan(manifest);
  EXPECT_EQ(shown.code, 3);
  EXPECT_THAT(shown.out, testing::ContainsRegex(fmt::format("cannot succeed: [^\n]*{}", port)));
}

TEST_F(Plan, resolves_references_against_the_files_too) {
  const std::string user =
      process("p", "command: [sleep, '600'], envFrom: [{secretRef: {name: s}}]");
  EXPECT_EQ(plan(user).code, 3);
  const Finished shown = plan(secret("{KEY: hunter2}") + user);
  EXPECT_EQ(shown.code, 2) << shown.out << shown.err;
  EXPECT_THAT(shown.out, Not(HasSubstr("hunter2")));
}

TEST_F(Plan, a_refused_object_cannot_succeed_but_a_missing_file_is_an_error) {
  const Finished refused = plan(widget_definition + widget("w", "0"));
  EXPECT_EQ(refused.code, 3);
  EXPECT_THAT(refused.err, HasSubstr("spec.size"));
  EXPECT_EQ(keelson({"plan", "-f", path("absent.yaml")}).code, 1);
}

TEST_F(Plan, hides_the_values_of_secrets) {
  plane_.apply(secret("{edited: hunter1, set: hunter1, dropped: hunter1}"));
  patch(resource::types::secrets(), "s", R"({"stringData": {"set": "hunter2"}})");
  const std::string manifest = secret("{edited: hunter3, set: hunter1}");
  const std::string text = plan(manifest).out;
  EXPECT_THAT(
      text,
      AllOf(HasSubstr("~ data.edited: \"(hidden)\" -> \"(hidden)\"\n"),
            HasSubstr("~ data.set: \"(hidden)\" -> \"(hidden)\"  # drift: set by someone\n")));
  for (const std::string& shown : {text, keelson({"plan", "-f", "-", "-o", "json"}, manifest).out,
                                   get("secret/s")["metadata"].dump()}) {
    EXPECT_THAT(shown,
                AllOf(HasSubstr("dropped"), Not(HasSubstr("hunter")), Not(HasSubstr("aHVudGVy"))));
  }
}

TEST_F(Plan, a_saved_plan_does_what_it_showed_and_only_once) {
  ok({"apply", "-f", file("a.yaml", config_map("a") + config_map("pruned"))});
  file("a.yaml",
       config_map("a", "{a: planned}") + widget_definition + widget("w", "1") + process("p"));
  ASSERT_EQ(keelson({"plan", "-f", path("a.yaml"), "--prune", "--out", path("saved")}).code, 2);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(path("saved")).permissions(),
            perms::owner_read | perms::owner_write);
  file("a.yaml", config_map("a", "{a: edited later}"));
  plane_.apply(config_map("unrelated"));

  ok({"apply", "--plan", path("saved"), "--wait"});
  EXPECT_EQ(get("cm/a")["data"]["a"], "planned");
  EXPECT_EQ(names("cm,widgets"), "configmap/a\nconfigmap/unrelated\nwidget.example.com/w\n");
  EXPECT_THAT(keelson({"apply", "--plan", path("saved")}).err, HasSubstr("the plan is stale"));
  EXPECT_THAT(keelson({"apply", "--plan", path("a.yaml")}).err, HasSubstr("is not a plan"));
}

TEST_F(Plan, is_not_saved_over_what_is_no_plain_file) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), S_IRWXU), 0);
  EXPECT_EQ(keelson({"plan", "-f", "-", "--out", path("pipe")}, config_map("a")).code, 1);
  EXPECT_TRUE(std::filesystem::is_fifo(path("pipe")));
}

TEST_F(Plan, a_saved_plan_goes_stale_with_its_objects_or_its_steps) {
  const std::string program = file("program", "#!/bin/sh\nexec sleep 600\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  plane_.apply(config_map("a"));
  const std::string manifests = config_map("a", "{a: planned}") + config_map("b") +
                                process("p", "command: ['" + program + "']");
  const std::vector<std::function<void()>> upsets = {
      [&] { patch(resource::types::config_maps(), "a", R"({"data": {"other": "x"}})"); },
      [&] { plane_.apply(config_map("b", "{a: theirs}")); },
      [&] { std::filesystem::remove(program); }};
  for (const auto& upset : upsets) {
    ASSERT_EQ(keelson({"plan", "-f", "-", "--out", path("saved")}, manifests).code, 2);
    upset();
    const Finished refused = keelson({"apply", "--plan", path("saved")});
    EXPECT_EQ(refused.code, 1);
    EXPECT_THAT(refused.err, HasSubstr("the plan is stale"));
  }
  EXPECT_EQ(get("cm/a")["data"]["a"], "one");
}

}  // namespace
}  // namespace keelson::test
