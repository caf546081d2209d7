#include <fmt/format.h>

#include <algorithm>

#include "api/yaml/yaml.h"
#include "tests/tools/client/scene.h"

namespace keelson::test {
namespace {

using Get = Scene;
using Delete = Scene;

TEST_F(Get, prints_a_kinds_own_columns_under_any_of_its_names) {
  plane_.apply(widget_definition + widget("first", "1") + widget("second-one", "22"));
  for (const char* kind :
       {"widgets", "widget", "Widget", "wd", "widgets.example.com", "widgets.v1.example.com"}) {
    EXPECT_EQ(ok({"get", kind}), "NAME         SIZE\nfirst        1\nsecond-one   22\n") << kind;
  }
  EXPECT_EQ(ok({"get", "wd", "first", "-o", "wide"}),
            "NAME    SIZE   COLOUR\nfirst   1      grey\n");
  EXPECT_EQ(ok({"get", "wd", "-A", "--no-headers", "--field-selector", "metadata.name=first"}),
            "default   first   1\n");
  EXPECT_EQ(must(yaml::parse_one(ok({"get", "wd/first", "-o", "yaml"}))), get("wd/first"));
}

TEST_F(Get, stored_text_cannot_steer_the_terminal) {
  plane_.apply(widget_definition + widget("w", "1") + "  colour: \"a\\e[2J\\x9bb\"\n");
  EXPECT_THAT(ok({"get", "wd", "-o", "wide"}), HasSubstr("a\\x1b[2J\\x9bb\n"));
}

TEST_F(Get, reads_every_page) {
  std::string manifests;
  for (int i = 0; i < 1100; ++i) manifests += config_map(fmt::format("c{}", i));
  plane_.apply(manifests);
  EXPECT_EQ(std::ranges::count(ok({"get", "cm"}), '\n'), 1101);
  ok({"delete", "cm", "--all"});
  EXPECT_EQ(get("cm")["items"], Json::array());
}

TEST_F(Get, says_what_is_missing) {
  plane_.apply(config_map("a"));
  const Finished partial = keelson({"get", "cm", "a", "b", "-o", "name"});
  EXPECT_EQ(partial.code, 1);
  EXPECT_EQ(partial.out, "configmap/a\n");
  EXPECT_THAT(partial.err, HasSubstr("\"b\" not found"));
  EXPECT_EQ(ok({"get", "cm", "b", "--ignore-not-found"}), "");
  EXPECT_THAT(keelson({"get", "pods"}).err,
              HasSubstr("no kind \"pods\"; it has autoscalers.keelson.dev, configmaps"));
  EXPECT_EQ(keelson({"get", "secrets"}).err, "None found in the namespace default.\n");
}

TEST_F(Get, a_watch_outlasts_a_restart_and_a_restore) {
  plane_.apply(widget_definition + widget("a", "1"));
  ok({"backup", path("backup")});
  Child watch(plane_.keelson({"get", "widgets", "-w", "--no-headers"}));
  ASSERT_TRUE(watch.prints("ADDED"));
  plane_.apply(widget("a", "2"));
  ASSERT_TRUE(watch.prints("MODIFIED"));
  plane_.stop(SIGKILL);
  plane_.start();
  ok({"delete", "widget", "a"});
  ASSERT_TRUE(watch.prints("DELETED"));

  plane_.stop();
  ok({"restore", path("backup"), "--replace"});
  plane_.start();
  ASSERT_TRUE(watch.prints("ADDED      a   1\n")) << watch.out() << watch.err();
  EXPECT_EQ(watch.out(), "ADDED   a   1\nMODIFIED   a   2\nDELETED    a   2\nADDED      a   1\n");
  EXPECT_THAT(watch.err(), HasSubstr("restored"));
}

TEST_F(Get, finds_the_server_by_a_kubeconfig_or_the_environment) {
  const auto get_with = [](std::vector<std::string> flags,
                           std::map<std::string, std::string> environment) {
    flags.insert(flags.begin(), {keelson_binary(), "get", "ns", "default", "-o", "name"});
    environment.insert({{"KUBECONFIG", ""}, {"KEELSON_DATA_DIR", ""}});
    const Finished finished = run({.words = flags, .environment = environment});
    return finished.out + finished.err;
  };
  EXPECT_EQ(get_with({"--kubeconfig", plane_.kubeconfig()}, {{"KEELSON_DATA_DIR", path("absent")}}),
            "namespace/default\n");
  EXPECT_EQ(get_with({}, {{"KUBECONFIG", plane_.kubeconfig()}}), "namespace/default\n");
  EXPECT_EQ(get_with({}, {{"KEELSON_DATA_DIR", plane_.data_dir()}}), "namespace/default\n");
  EXPECT_THAT(get_with({}, {}), HasSubstr("Give --data-dir DIR or --kubeconfig FILE"));
  EXPECT_THAT(get_with({"--data-dir", path("absent")}, {}),
              HasSubstr("Is `keelson serve --data-dir"));
}

TEST_F(Delete, takes_names_selectors_and_files) {
  plane_.apply(config_map("a") + config_map("b") + config_map("c") + config_map("d"));
  patch(resource::types::config_maps(), "b", R"({"metadata": {"labels": {"app": "web"}}})");
  EXPECT_EQ(ok({"delete", "cm", "--all", "--dry-run"}).find("configmap/a would be deleted\n"), 0U);
  EXPECT_EQ(ok({"delete", "cm/a"}), "configmap/a deleted\n");
  EXPECT_EQ(ok({"delete", "cm", "-l", "app=web"}), "configmap/b deleted\n");
  EXPECT_EQ(ok({"delete", "-f", "-", "--ignore-not-found"}, config_map("a") + config_map("c")),
            "configmap/c deleted\n");
  EXPECT_EQ(names("cm"), "configmap/d\n");
}

TEST_F(Delete, an_unclear_or_partly_wrong_request_deletes_nothing) {
  plane_.apply(config_map("a"));
  const std::vector<std::vector<std::string>> requests = {{"delete"},
                                                          {"delete", "cm"},
                                                          {"delete", "cm", ""},
                                                          {"delete", "cm/"},
                                                          {"delete", "cm", "-l", ""},
                                                          {"delete", "cm", "b", "--all"},
                                                          {"delete", "cm", "a", "absent"},
                                                          {"delete", "cm/a", "ns/default"}};
  for (const auto& words : requests)
    EXPECT_NE(keelson(words).code, 0) << testing::PrintToString(words);
  EXPECT_EQ(names("cm"), "configmap/a\n");
}

TEST_F(Delete, waits_for_finalizers) {
  plane_.apply(config_map("a"));
  patch(resource::types::config_maps(), "a",
        R"({"metadata": {"finalizers": ["example.com/hold"]}})");
  ok({"delete", "cm", "a", "--no-wait"});
  Child waiting(plane_.keelson({"delete", "cm", "a"}));
  ASSERT_TRUE(waiting.prints("waits for [\"example.com/hold\"]"));
  patch(resource::types::config_maps(), "a", R"({"metadata": {"finalizers": null}})");
  EXPECT_EQ(waiting.wait(), 0);
}

TEST(Help, every_command_has_an_example) {
  const std::vector<std::vector<std::string>> commands = {
      {"serve"},  {"apply"},           {"plan"},          {"get"},
      {"delete"}, {"token", "create"}, {"token", "list"}, {"token", "revoke"}};
  for (std::vector<std::string> words : commands) {
    const std::string example = fmt::format("\n  keelson {} ", fmt::join(words, " "));
    words.insert(words.begin(), keelson_binary());
    words.emplace_back("--help");
    EXPECT_THAT(run_ok({.words = words}), HasSubstr(example));
  }
}

}  // namespace
}  // namespace keelson::test
