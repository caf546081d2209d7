// Slips at the command line that could cost data, and the hints that follow harmless ones.
#include "api/recovery/moment.h"
#include "tests/tools/recovery/fixture.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

TEST_F(Commands, a_backup_replaces_only_a_snapshot_or_an_empty_file) {
  start();
  write_file(backup, "");
  run_ok(keelson({"backup", backup}));
  put("a", "1");
  run_ok(keelson({"backup", backup}));
  EXPECT_EQ(keelson_json({"verify", backup})["keys"], 1);

  const std::string snapshot = read_file(backup);
  const std::string bare_database = snapshot.substr(0, snapshot.size() - 32);
  for (const std::string& bytes : {std::string("notes"), bare_database}) {
    const Path other = write_file(scratch / "other", bytes);
    EXPECT_THAT(refusal({"backup", other}), HasSubstr("is not a snapshot"));
    EXPECT_TRUE(read_file(other) == bytes);
  }
}

TEST_F(Commands, a_backup_is_never_written_among_the_stores_files) {
  start();
  server->stop();
  std::filesystem::create_directory_symlink(store_path(data), scratch / "link");
  const auto before = files_under(data);
  for (const Path& path :
       {data / "store/FORMAT", data / "store/db/new", scratch / "link/new", data / "lock"}) {
    EXPECT_THAT(refusal({"backup", path}), HasSubstr("the store's own files"));
  }
  Command from_inside = keelson({"backup", "new"});
  from_inside.directory = store_path(data);
  EXPECT_THAT(run(from_inside).err, HasSubstr("the store's own files"));
  EXPECT_EQ(files_under(data), before);
  run_ok(keelson({"backup", data / "store.db"}));
}

TEST_F(Commands, etcd_refuses_a_control_planes_directory_but_serves_a_restored_backup) {
  Child plane(keelson({"serve", "--listen", ""}));
  ASSERT_TRUE(plane.prints("ready:"));
  run_ok(keelson({"backup", backup}));
  plane.stop();
  EXPECT_THAT(refusal({"etcd", "--listen-client-urls", "http://127.0.0.1:0"}),
              HasSubstr("belongs to `keelson serve`"));
  data = scratch / "new";
  run_ok(keelson({"restore", backup}));
  start();
  EXPECT_FALSE(served_values().empty());
}

TEST_F(Commands, a_stores_own_folder_is_refused_as_a_data_directory) {
  start();
  server->stop();
  const auto before = files_under(data);
  const std::string advice = "its parent, " + canonical(data).string() + "\n";
  data /= "store/";
  EXPECT_THAT(refusal({"etcd", "--listen-client-urls", "http://127.0.0.1:0"}), HasSubstr(advice));
  EXPECT_THAT(refusal({"serve", "--listen", ""}), HasSubstr(advice));
  EXPECT_EQ(files_under(scratch / "data"), before);
}

TEST_F(Commands, an_empty_flag_does_not_fall_back_to_the_environment) {
  for (std::vector<std::string> words :
       std::vector<std::vector<std::string>>{{"get", "cm", "--data-dir"},
                                             {"delete", "cm", "a", "--kubeconfig"},
                                             {"get", "cm", "--context"},
                                             {"logs", "web", "--data-dir"},
                                             {"history", "--data-dir"},
                                             {"history", "--archive"}}) {
    words.insert(words.begin(), keelson_binary());
    words.emplace_back("");
    const Finished finished = run({words, {{"KEELSON_DATA_DIR", data}, {"KUBECONFIG", ""}}});
    EXPECT_EQ(finished.code, 64);
    EXPECT_THAT(finished.err, HasSubstr("must not be empty"));
  }
}

TEST_F(Commands, a_time_in_the_future_is_refused) {
  start({"--archive", archive});
  put("a", "1");
  const Time now = system_clock()->now();
  const std::string later = format_time(now + std::chrono::hours(1));
  EXPECT_THAT(refusal({"rewind", "--to", later}), HasSubstr("is in the future"));
  server->stop();
  EXPECT_THAT(refusal({"restore", archive, "--replace", "--time", later}),
              HasSubstr("is in the future"));
  EXPECT_TRUE(recovery::parse_past_moment(format_time(now + std::chrono::seconds(2)), now));
}

TEST_F(Commands, a_miss_comes_with_a_hint) {
  start();
  EXPECT_THAT(refusal({"get", "cm"}), HasSubstr("use etcdctl"));
  EXPECT_THAT(run(keelson({"history", "web"})).err, HasSubstr("/keelson/resources/"));
}

TEST_F(Commands, help_and_version_work_as_words_and_as_flags) {
  const std::string binary = keelson_binary();
  EXPECT_EQ(run_ok({{binary, "--version"}}), run_ok({{binary, "version"}}));
  EXPECT_EQ(run_ok({{binary, "help"}}), run_ok({{binary, "--help"}}));
  for (const char* command : {"rewind", "etcd"}) {
    EXPECT_EQ(run_ok({{binary, "help", command}}), run_ok({{binary, command, "--help"}}));
  }
}

}  // namespace
}  // namespace keelson::test
