#include <sys/stat.h>
#include <unistd.h>

#include "store/backup/rewind.h"
#include "tests/tools/recovery/fixture.h"

namespace keelson::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST_F(Commands, backup_and_restore_work_on_a_running_or_stopped_store) {
  start();
  const std::string revision = put("a", "1");
  EXPECT_EQ(keelson_json({"backup", backup})["revision"].dump(), revision);
  const Path piped = write_file(scratch / "piped.db", run_ok(keelson({"backup", "-"})));
  put("b", "2");
  EXPECT_THAT(refusal({"restore", backup, "--replace"}), HasSubstr("is in use"));
  EXPECT_THAT(refusal({"verify"}), HasSubstr("a server is running"));
  server->stop(SIGKILL);
  EXPECT_THAT(run_ok(keelson({"backup", scratch / "stopped.db"})), HasSubstr("Saved 2 keys"));
  EXPECT_THAT(run_ok(keelson({"verify"})), HasSubstr("is sound: 2 keys"));
  EXPECT_EQ(keelson_json({"verify", piped})["keys"], 1);
  EXPECT_THAT(refusal({"restore", backup}), HasSubstr("--replace"));

  EXPECT_THAT(run_ok(keelson({"restore", backup, "--replace"})),
              HasSubstr("is kept in " + (data / "store.replaced-").string()));
  server->start();
  EXPECT_EQ(served_values(), (Values{{"a", "1"}}));
}

TEST_F(Commands, rewind_shows_the_difference_and_then_commits_it) {
  start();
  const std::string target = put("app/a", "old");
  put("app/a", "new");
  put("app/b", "added");
  const std::string head = put("other", "added");
  const Values now = served_values();

  EXPECT_THAT(
      run_ok(keelson({"rewind", "--to", target, "--dry-run"})),
      AllOf(HasSubstr("0 to create, 1 to update, 2 to delete"),
            HasSubstr("update  app/a\n        - new\n        + old\n"), HasSubstr("dry run")));
  EXPECT_EQ(served_values(), now);

  const Json answer = keelson_json({"rewind", "--to", target, "--prefix", "app/", "--limit", "1"});
  EXPECT_EQ(answer["changes"].size(), 1);
  EXPECT_EQ(answer["plan"]["omitted"], 1);
  EXPECT_EQ(answer["done"]["undo"].dump(), head);
  EXPECT_EQ(served_values(), (Values{{"app/a", "old"}, {"other", "added"}}));

  run_ok(keelson({"rewind", "--to", head}));
  EXPECT_EQ(served_values(), now);
}

TEST_F(Commands, rewind_goes_to_a_time_and_reads_the_archive_after_a_compaction) {
  start({"--archive", archive});
  put("a", "first");
  const std::string first = format_time(system_clock()->now());
  put("a", "second");
  const std::string second = format_time(system_clock()->now());
  put("a", "third");
  put("/registry/leases/kube-system/leader", "new");
  EXPECT_EQ(keelson_json({"rewind", "--to", second})["plan"]["source"], "history");
  EXPECT_EQ(served_values()["a"], "second");

  must(call("/v3/kv/compaction", {{"revision", put("b", "added")}}));
  EXPECT_EQ(keelson_json({"rewind", "--to", first})["plan"]["source"], "archive");
  EXPECT_EQ(served_values(),
            (Values{{"a", "first"}, {"/registry/leases/kube-system/leader", "new"}}));
}

TEST_F(Commands, a_server_finishes_an_interrupted_rewind_before_it_serves) {
  Site site;
  data = site.options.directory;
  site.options.clock = system_clock();
  site.open();
  const Revision target = site.put("kept", "v");
  site.put_many("k", rewind_part_steps + 1, "");
  const auto stop = [](std::string_view, uint64_t, uint64_t) { throw std::range_error("stop"); };
  EXPECT_THROW(must(apply_rewind(*site.store, must(plan_rewind(*site.store, target, {})), stop)),
               std::range_error);
  EXPECT_EQ(values_of(*site.store).size(), 2);
  site.close();
  start();
  EXPECT_EQ(served_values(), (Values{{"kept", "v"}}));
}

TEST_F(Commands, history_is_the_same_from_a_server_a_stopped_store_and_an_archive) {
  start({"--archive", archive});
  put("a", "1");
  const std::string second = put("b", "2");
  put("a", "\xff");
  const Json all = keelson_json({"history"})["changes"];
  ASSERT_EQ(all.size(), 3);
  EXPECT_EQ(all[1]["revision"].dump(), second);
  EXPECT_EQ(all[2]["action"], "update");
  EXPECT_EQ(all[2]["value_base64"], "/w==");
  const auto expect_answers = [&](const std::vector<std::string>& command) {
    const auto changes = [&](std::vector<std::string> flags) {
      flags.insert(flags.begin(), command.begin(), command.end());
      return keelson_json(flags)["changes"];
    };
    EXPECT_EQ(changes({"--limit", "0"}), all);
    EXPECT_EQ(changes({"a"}), Json::array({all[0], all[2]}));
    EXPECT_EQ(changes({"--limit", "1"}), Json::array({all[2]}));
    EXPECT_EQ(changes({"--from", second, "--to", second}), Json::array({all[1]}));
    EXPECT_EQ(changes({"--from", all[1]["time"], "--prefix", "a"}), Json::array({all[2]}));
    EXPECT_EQ(changes({"--to", "1h ago"}), Json::array());
  };
  expect_answers({"history"});
  server->stop();
  expect_answers({"history"});
  expect_answers({"history", "--archive", archive});
}

TEST_F(Commands, secrets_are_shown_only_when_asked_for) {
  start();
  const std::string target = put("/registry/secrets/default/s", "hunter1");
  put("/registry/secrets/default/s", "hunter2");
  for (std::vector<std::string> words : std::vector<std::vector<std::string>>{
           {"history"},
           {"history", "-o", "json"},
           {"rewind", "--to", target, "--dry-run"},
           {"rewind", "--to", target, "--dry-run", "-o", "json"}}) {
    EXPECT_THAT(run_ok(keelson(words)), AllOf(HasSubstr("hidden"), Not(HasSubstr("hunter"))));
    words.emplace_back("--show-secrets");
    EXPECT_THAT(run_ok(keelson(words)), HasSubstr("hunter2"));
  }
}

TEST_F(Commands, keys_and_values_stay_text_in_a_terminal_and_in_a_query) {
  start();
  const std::string key = "a&dry_run=false %\x1b[2J\n";
  put(key, "{\"caf\xc3\xa9\":\"\xc2\x9b\xff\"}");
  put("other", "v");
  EXPECT_THAT(run_ok(keelson({"history", key})),
              AllOf(HasSubstr(R"(a&dry_run=false %\x1b[2J\n  {"café":"\x9b\xff"})"),
                    Not(HasSubstr("other"))));
}

TEST_F(Commands, mistakes_are_refused_with_what_to_do) {
  EXPECT_THAT(refusal({"backup", backup}), HasSubstr("found no store"));
  EXPECT_FALSE(exists(data));
  start();
  const std::string old = put("a", "1");
  must(call("/v3/kv/compaction", {{"revision", put("a", "2")}}));
  EXPECT_THAT(refusal({"rewind", "--to", old}), HasSubstr("has no archive"));
  EXPECT_THAT(refusal({"rewind", "--to", "yesterday"}), HasSubstr("neither a revision nor a time"));
  EXPECT_THAT(refusal({"rewind", "--to", "1", "--prefix", ""}), HasSubstr("must not be empty"));
  EXPECT_THAT(refusal({"history", "--from", old}), HasSubstr("has been compacted"));
  run_ok(keelson({"backup", backup}));
  server->stop();
  EXPECT_THAT(refusal({"rewind", "--to", old}), HasSubstr("no server is running"));
  EXPECT_THAT(refusal({"restore", backup, "--replace", "--time", "1h"}),
              HasSubstr("only an archive"));
  EXPECT_THAT(refusal({"restore", backup, "--replace", "--time", "17"}),
              HasSubstr("--time a time"));
  ASSERT_EQ(mkfifo((scratch / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(refusal({"restore", scratch / "pipe", "--replace"}), HasSubstr("is a pipe"));
  if (geteuid() != 0) return;  // Only root can write where another user's server must read.
  ASSERT_EQ(chown(store_path(data).c_str(), 12345, 12345), 0);
  EXPECT_THAT(refusal({"restore", backup, "--replace"}), HasSubstr("belongs to user 12345"));
}

TEST_F(Commands, the_routes_are_for_the_owners_socket_and_refuse_unknown_parameters) {
  start();
  const std::string target = put("a", "1");
  put("a", "2");
  const std::string rewind = "/keelson/v1/recovery/rewind?to_revision=" + target;
  EXPECT_EQ(must(http->send({.method = "POST", .target = rewind})).status, 404);
  EXPECT_EQ(must(http->send({.target = "/keelson/v1/recovery/snapshot"})).status, 404);
  const auto owner = must(net::HttpClient::create({.unix_path = data / "keelson.sock"}));
  EXPECT_EQ(must(owner->send({.target = rewind})).status, 405);
  EXPECT_EQ(must(owner->send({.method = "POST", .target = rewind + "&dryrun=true"})).status, 400);
  EXPECT_EQ(served_values()["a"], "2");
}

}  // namespace
}  // namespace keelson::test
