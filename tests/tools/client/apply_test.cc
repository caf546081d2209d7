#include "tests/tools/client/scene.h"

namespace keelson::test {
namespace {

using Apply = Scene;

TEST_F(Apply, creates_changes_and_leaves_alone) {
  const std::string manifest = file("a.yaml", config_map("a", "{a: one, b: two}"));
  EXPECT_EQ(ok({"apply", "-f", manifest}), "configmap/a created\n");
  const Json first = get("cm/a");
  EXPECT_EQ(ok({"apply", "-f", manifest}), "configmap/a unchanged\n");
  EXPECT_EQ(get("cm/a"), first);

  patch(resource::types::config_maps(), "a", R"({"data": {"a": "drifted", "theirs": "kept"}})");
  file("a.yaml", config_map("a", "{a: one}"));
  EXPECT_EQ(ok({"apply", "-f", manifest}), "configmap/a configured\n");
  EXPECT_EQ(get("cm/a")["data"], Json({{"a", "one"}, {"theirs", "kept"}}));
}

TEST_F(Apply, commits_a_folder_at_one_revision_whatever_the_order) {
  file("site/1.yaml", widget("w", "9007199254740993"));
  file("site/2.yml", widget_definition + namespace_named("shop"));
  file("site/3.json", R"({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "j"}})");
  file("site/deeper/4.yaml", config_map("deep"));
  file("site/README.md", "Not: [a manifest");
  file("site/.#1.yaml", "Not: [a manifest");
  ok({"apply", "-f", path("site"), "-n", "shop"});

  const Json all = Json::parse(ok({"get", "widgets,cm,crd", "-A", "-o", "json"}))["items"];
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[0]["spec"]["size"].dump(), "9007199254740993");
  for (const Json& object : all) {
    EXPECT_EQ(resource::resource_version_of(object), resource::resource_version_of(get("ns/shop")));
  }
  EXPECT_THAT(ok({"apply", "-R", "-f", path("site"), "-n", "shop"}),
              HasSubstr("configmap/deep created"));
}

TEST_F(Apply, one_bad_object_leaves_the_whole_apply_undone) {
  ok({"apply", "-f", file("site/a.yaml", config_map("old") + config_map("pruned"))});
  const Json before = get("cm");
  file("site/a.yaml", config_map("old", "{a: changed}") + config_map("new") + widget_definition);
  const std::string bad = file("site/b.yaml", widget("good", "1") + widget("bad", "0"));

  const Finished refused = keelson({"apply", "-f", path("site"), "--prune"});
  EXPECT_EQ(refused.code, 1);
  EXPECT_THAT(refused.err,
              HasSubstr(bad + ":14: widget.example.com/bad: spec.size: Invalid value: 0"));
  EXPECT_EQ(refused.out, "");
  EXPECT_EQ(get("cm"), before);
  EXPECT_EQ(names("crd"), "");
}

TEST_F(Apply, each_kind_of_mistake_names_its_file_and_line) {
  const std::string header = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: b\n";
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {header + "data:\n\ta: b\n", ":6: not valid YAML"},
      {header + "data:\n  fine: a\n  port: 80\n", ":7: configmap/b: "},
      {header + "\n\ndta: {}\n", ":7: configmap/b: "},
      {header + "  namespace: absent\n",
       ":5: configmap/b (in absent): namespaces \"absent\" not found"},
      {header + "  labels:\n    a: b c\n", ":5: configmap/b: metadata.labels"},
      {"apiVersion: v1\nkind: Gadget\nmetadata: {name: b}\n", ":2: the server has no kind Gadget"},
      {"apiVersion: v1\nkind: Process\nmetadata: {name: b}\n",
       ":1: the server has no kind Process in v1; it has one in keelson.dev/v1"},
      {"apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: no\n",
       ":4: metadata.name must be text"},
      {"kind: ConfigMap\n", ":1: apiVersion is required"},
      {header + "---\n" + header, ":6: configmap/b is also declared at "},
  };
  for (const auto& [text, message] : mistakes) {
    const std::string manifest = file("b.yaml", text);
    const Finished refused = keelson({"apply", "-f", "-", "-f", manifest}, config_map("a"));
    EXPECT_EQ(refused.code, 1) << text;
    EXPECT_THAT(refused.err, HasSubstr(manifest + message));
  }
  EXPECT_THAT(keelson({"apply", "-f", path("absent.yaml")}).err,
              HasSubstr("absent.yaml: No such file"));
  EXPECT_THAT(keelson({"apply", "-f", "-"}, "# nothing\n").err, HasSubstr("holds no objects"));
  EXPECT_THAT(keelson({"apply", "-f", "-", "-n", "other"}, header + "  namespace: default\n").err,
              HasSubstr("<stdin>:5: the object is in \"default\", but -n says \"other\""));
  EXPECT_EQ(names("cm"), "");
}

TEST_F(Apply, takes_back_what_get_printed) {
  plane_.apply(config_map("a", R"({text: "two\nlines\n", word: "no"})") + config_map("b"));
  EXPECT_EQ(ok({"apply", "-f", "-"}, ok({"get", "cm", "-o", "yaml", "--show-managed-fields"})),
            "configmap/a unchanged\nconfigmap/b unchanged\n");
}

TEST_F(Apply, takes_an_object_too_large_for_an_annotation) {
  std::string data = "{big: " + std::string(600'000, 'x');
  for (int i = 0; i < 3000; ++i) data += fmt::format(", key-{}: {}", i, std::string(100, 'y'));
  plane_.apply(config_map("large", data + "}"));
  EXPECT_EQ(get("cm/large")["data"].size(), 3001U);
}

TEST_F(Apply, prunes_only_what_came_from_the_same_paths) {
  plane_.apply(config_map("piped") + namespace_named("other"));
  ok({"apply", "-f", file("site-2/a.yaml", config_map("neighbour"))});
  ok({"apply", "-f", file("site/deeper/a.yaml", config_map("deeper"))});
  ok({"apply", "-f", file("site/gone.yaml", config_map("gone"))});
  ok({"apply", "-f", path("site/gone.yaml"), "-n", "other"});
  ok({"apply", "-f", file("site/a.yaml", config_map("kept") + config_map("moved"))});
  ok({"apply", "-f", file("site-2/b.yaml", config_map("moved"))});
  Json copy = get("cm/gone");
  copy["metadata"] = {
      {"name", "copy"}, {"namespace", "default"}, {"annotations", copy["metadata"]["annotations"]}};
  must<Json>(plane_.client()->create(resource::types::config_maps(), copy));

  std::filesystem::remove(path("site/gone.yaml"));
  file("site/a.yaml", config_map("kept"));
  EXPECT_EQ(ok({"apply", "-f", path("site")}), "configmap/kept unchanged\n");
  EXPECT_EQ(ok({"apply", "-f", path("site/"), "--prune"}),
            "configmap/kept unchanged\nconfigmap/gone pruned\n");
  EXPECT_EQ(
      names("cm"),
      "configmap/copy\nconfigmap/deeper\nconfigmap/kept\nconfigmap/moved\nconfigmap/neighbour\n"
      "configmap/piped\nconfigmap/gone\n");
}

TEST_F(Apply, prunes_a_named_set_wherever_it_comes_from) {
  plane_.apply(config_map("stranger"));
  ok({"apply", "-f", file("a.yaml", config_map("a") + config_map("b")), "--set", "site"});
  EXPECT_THAT(keelson({"apply", "-f", "-", "--prune"}, config_map("a")).err,
              HasSubstr("--set NAME"));
  ok({"apply", "-f", "-", "--prune", "--set", "site"}, config_map("a"));
  EXPECT_EQ(names("cm"), "configmap/a\nconfigmap/stranger\n");
}

TEST_F(Apply, does_not_prune_a_namespace_from_under_its_own_objects) {
  ok({"apply", "-n", "shop", "-f", file("a.yaml", namespace_named("shop") + config_map("a"))});
  const Finished refused =
      keelson({"apply", "-n", "shop", "--prune", "-f", file("a.yaml", config_map("a"))});
  EXPECT_THAT(refused.err, HasSubstr("pruning namespace/shop would delete configmap/a too"));
  EXPECT_EQ(get("ns/shop")["status"]["phase"], "Active");
}

TEST_F(Apply, waits_until_processes_are_ready_and_pruned_ones_gone) {
  const std::string probed = fmt::format(
      "command: [sleep, '600'], readinessProbe: {{exec: {{command: [test, -e, '{}']}}, "
      "periodSeconds: 1}}",
      path("go"));
  Child waiting(plane_.keelson(
      {"apply", "--wait", "-f", file("a.yaml", process("old", probed) + widget_definition)}));
  ASSERT_TRUE(waiting.prints("waiting for process.keelson.dev/old"));
  file("go", "");
  ASSERT_EQ(waiting.wait(), 0) << waiting.err();
  const int pid = get("process/old")["status"]["pid"];

  ok({"apply", "--wait", "--prune", "-f", file("a.yaml", process("new"))});
  EXPECT_EQ(names("processes,crd"), "process.keelson.dev/new\n");
  EXPECT_EQ(get("process/new")["status"]["phase"], "Running");
  EXPECT_NE(kill(pid, 0), 0);
}

TEST_F(Apply, a_wait_that_fails_says_why) {
  const Finished late = keelson({"apply", "-f", "-", "--wait", "--timeout", "3s"},
                                process("a", "command: [/absent/program]"));
  EXPECT_EQ(late.code, 1);
  EXPECT_THAT(late.err, HasSubstr("process.keelson.dev/a timed out"));
  const std::string unready = "restartPolicy: Never, readinessProbe: {exec: {command: ['false']}}";
  const Finished failed =
      keelson({"apply", "-f", "-", "--wait"}, process("b", "command: ['false'], " + unready));
  EXPECT_THAT(failed.err, HasSubstr("process.keelson.dev/b failed"));
  EXPECT_EQ(
      keelson({"apply", "-f", "-", "--wait"}, process("c", "command: ['true'], " + unready)).code,
      0);
}

}  // namespace
}  // namespace keelson::test
