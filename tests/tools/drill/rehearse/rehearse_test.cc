#include <csignal>

#include "api/net/socket.h"
#include "tests/tools/drill/rehearse/scene.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;
using Rehearse = Recorded;

std::string plan_for(const nlohmann::json& rehearsal, const std::string& name) {
  std::string plan;
  for (const auto& step : rehearsal["steps"]) {
    if (step["name"] == name) plan += fmt::format("{}\n", step["description"].get<std::string>());
  }
  return plan;
}

TEST_F(Rehearse, a_process_that_would_write_a_file_is_reported_and_never_runs) {
  const Path file = scratch / "written";
  put_process("writer", {"sh", "-c", "touch $0; exec sleep 600", file});
  await_pid("writer");
  ASSERT_TRUE(eventually([&] { return exists(file); }));
  run_ok(plane.keelson({"backup", backup}));
  remove_process("writer");
  remove(file);

  EXPECT_THAT(plan_for(drill_json({"rehearse", backup}), "writer"),
              testing::MatchesRegex("[^\n]*touch \\$0[^\n]*\n"));
  const Finished beside = drill({"rehearse", backup, "--data-dir", plane.data_dir()});
  EXPECT_THAT(beside.out, testing::ContainsRegex("Process default/writer +(Res|S)tart `sh -c"));
  EXPECT_THAT(beside.out, HasSubstr("Time to serve: "));
  EXPECT_FALSE(exists(file));

  // The same backup, really restored, does write it.
  plane.stop();
  run_ok(plane.keelson({"restore", backup, "--replace"}));
  plane.start();
  EXPECT_TRUE(eventually([&] { return exists(file); }));
}

TEST_F(Rehearse, says_what_would_be_lost_and_stopped_and_touches_nothing) {
  put_mode("changed", "old");
  put_mode("deleted", "old");
  put_process("kept", {"sleep", "600"});
  await_pid("kept");
  run_ok(plane.keelson({"backup", backup}));
  put_mode("changed", "new");
  ASSERT_TRUE(plane.client()->remove({resource::types::config_maps(), "default", "deleted"}));
  put(resource::types::secrets(), "Secret", "added", {{"stringData", {{"word", "hunter2"}}}});
  put_process("newer", {"sleep", "601"});
  const int newer = await_pid("newer");

  const std::vector<std::string> words{"rehearse",       backup,    "--data-dir",
                                       plane.data_dir(), "--limit", "0"};
  const auto expect_the_answer = [&] {
    const Json rehearsal = drill_json(words);
    const auto lost = [](const std::string& fate, const std::string& key) {
      return Json{{"fate", fate}, {"key", "/keelson/resources/core/" + key}};
    };
    EXPECT_THAT(rehearsal["lost"]["keys"].get<std::vector<Json>>(),
                testing::IsSupersetOf({lost("reverts", "configmaps/default/changed"),
                                       lost("returns", "configmaps/default/deleted"),
                                       lost("vanishes", "secrets/default/added")}));
    EXPECT_GE(rehearsal["lost"]["commits"], 4);
    EXPECT_THAT(plan_for(rehearsal, ""), HasSubstr(fmt::format("Remove stray pid {}", newer)));
    EXPECT_THAT(plan_for(rehearsal, "kept"), testing::Not(HasSubstr("sleep")));
    EXPECT_THAT(rehearsal.dump(), testing::Not(HasSubstr("aHVudGVyMg")));
  };
  expect_the_answer();

  plane.stop();
  const auto before = files_under(plane.data_dir());
  expect_the_answer();
  EXPECT_EQ(files_under(plane.data_dir()), before);
  EXPECT_EQ(kill(newer, 0), 0);
  plane.start();
}

TEST_F(Rehearse, a_port_that_would_be_given_up_blocks_no_start) {
  net::Endpoint port{.host = "127.0.0.1", .port = static_cast<uint16_t>(free_port())};
  const auto run_on_port = [&](const std::string& name) {
    put(processes, "Process", name,
        {{"spec",
          {{"command", {"sleep", "600"}}, {"ports", {{{"name", "http"}, {"port", port.port}}}}}}});
    await_pid(name);
  };
  run_on_port("old");
  run_ok(plane.keelson({"backup", backup}));
  remove_process("old");
  run_on_port("new");
  // As its program would.
  const Descriptor socket = must(net::bind_socket(port));
  must(net::start_listening(socket.get(), port));

  for (const Finished& finished :
       {drill({"rehearse", backup}), drill({"rehearse", backup, "--data-dir", plane.data_dir()})}) {
    EXPECT_THAT(finished.out, testing::ContainsRegex("default/old +(Res|S)tart `sleep 600`\n"));
  }
}

TEST_F(Rehearse, commits_are_not_counted_across_a_restore) {
  const Revision moment = put_mode("app", "one");
  run_ok(plane.keelson({"backup", backup}));
  await_archived(put_mode("app", "undone"));
  plane.stop();
  run_ok(plane.keelson({"restore", backup, "--replace"}));
  plane.start();
  await_archived(put_mode("app", "two"));
  const Json lost = drill_json({"rehearse", archive, "--at", text_of(moment)})["lost"];
  EXPECT_GE(lost["reverts"], 1);
  EXPECT_FALSE(lost.contains("commits"));
}

TEST_F(Rehearse, an_archive_at_a_moment_loses_the_commits_after_it) {
  const Revision moment = put_mode("app", "one");
  put_mode("app", "two");
  await_archived(put_mode("other", "three"));
  const Json rehearsal = drill_json({"rehearse", archive, "--at", text_of(moment), "--limit", "1"});
  EXPECT_EQ(rehearsal["revision"], moment.value);
  EXPECT_GE(rehearsal["lost"]["commits"], 2);
  EXPECT_GE(rehearsal["lost"]["reverts"], 1);
  EXPECT_GE(rehearsal["lost"]["vanishes"], 1);
  EXPECT_EQ(rehearsal["lost"]["keys"].size(), 1);
}

TEST_F(Rehearse, refuses_a_damaged_backup_and_a_data_directory) {
  run_ok(plane.keelson({"backup", backup}));
  std::string bytes = read_file(backup);
  bytes[bytes.size() / 2] ^= 1;
  write_file(backup, bytes);
  EXPECT_EQ(drill({"rehearse", backup}).code, 1);
  EXPECT_THAT(drill({"rehearse", plane.data_dir()}).err, HasSubstr("neither a backup nor"));
}

TEST(RehearseKeys, names_stay_text) {
  Site site;
  site.open();
  const Path backup = site.backup();
  site.put("\x1b[2J\nforged", "value");
  site.close();
  const std::string out = run_ok(
      {{keelson_binary(), "drill", "rehearse", backup, "--data-dir", site.options.directory}});
  EXPECT_THAT(out, HasSubstr("vanishes  \\x1b[2J\\nforged\n"));
}

}  // namespace
}  // namespace keelson::test
