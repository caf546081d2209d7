#include "tests/tools/set/fixture.h"

namespace keelson::set {
namespace {

class Sets : public ServedSet {
 protected:
  // Each start adds a line to `starts` in the volume. Hooks run in the scratch directory.
  [[nodiscard]] Json manifest(int replicas, const Json& more = Json::object()) const {
    Json spec = {{"replicas", replicas},
                 {"template",
                  {{"command", {"sh", "-c", "echo $$ >> $KEELSON_VOLUME/starts; exec sleep 1000"}},
                   {"readinessProbe",
                    {{"exec", {{"command", {"test", "-s", "$(KEELSON_VOLUME)/starts"}}}},
                     {"timeoutSeconds", 30}}},
                   {"ports", {{{"name", "client"}}}},
                   {"workingDir", scratch.path()}}}};
    spec.merge_patch(more);
    return {{"apiVersion", "keelson.dev/v1"},
            {"kind", "ProcessSet"},
            {"metadata", {{"name", name}}},
            {"spec", spec}};
  }
  void declare(int replicas, const Json& more = Json::object()) const {
    plane.apply(manifest(replicas, more).dump());
    await_ready(replicas);
  }
  static Json script(const std::string& text) { return {{"command", {"sh", "-c", text}}}; }

  void go_back_by_restore(const std::function<void()>& future) {
    test::run_ok(plane.keelson({"backup", scratch / "backup"}));
    future();
    plane.stop(SIGKILL);
    test::run_ok(plane.keelson({"restore", scratch / "backup", "--replace"}));
    plane.start();
  }
  void go_back_by_rewind(const std::function<void()>& future) {
    const Revision then = must(sets().get(name)).value().metadata.version;
    future();
    test::run_ok(plane.keelson({"rewind", "--to", std::to_string(then.value)}));
  }
  void go_back(bool by_rewind, const std::function<void()>& future) {
    by_rewind ? go_back_by_rewind(future) : go_back_by_restore(future);
  }
};

TEST_F(Sets, replicas_and_hooks_get_their_variables_and_text_stays_text) {
  const std::string nasty = "\"; touch pwned; `touch pwned` '$1 ${HOME} \\";
  const Json join = {{"command",
                      {"sh", "-c", R"(printf '%s\n' "$@" > joined)", "sh", "$(KEELSON_ORDINAL)",
                       "$(KEELSON_VOLUME)", "$(KEELSON_PEERS) at $(KEELSON_PEERS_CLIENT)",
                       "$(NASTY)", nasty, "$$(NASTY) $(touch pwned) $(unknown)", ""}}};
  declare(2, {{"join", join}, {"template", {{"env", {{{"name", "NASTY"}, {"value", nasty}}}}}}});
  const int port = replica(0).status.ports.at(0).port;
  EXPECT_NE(port, replica(1).status.ports.at(0).port);
  EXPECT_EQ(test::read_file(scratch / "joined"),
            fmt::format("1\n{}\ndb-0 at 127.0.0.1:{}\n{}\n{}\n{}\n\n", volume_path(1).native(),
                        port, nasty, nasty, "$(NASTY) $(touch pwned) $(unknown)"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "pwned"));
  EXPECT_THAT(test::run_ok(plane.keelson({"get", "events"})), testing::Not(HasSubstr("Warning")));
  EXPECT_EQ(test::run_ok(plane.keelson(
                {"exec", "db-1", "--", "sh", "-c", "echo $KEELSON_ORDINAL $KEELSON_VOLUME"})),
            "1 " + volume_path(1).native() + "\n");
}

TEST_F(Sets, a_hook_that_hangs_is_a_stall_and_is_killed_when_the_drain_is_called_off) {
  Json drain = script("echo 0; echo $$ > hook; exec sleep 1000");
  drain.update({{"stallTimeoutSeconds", 1}, {"timeoutSeconds", 1000}});
  declare(2, {{"drain", drain}, {"undrain", script("touch undrained")}, {"pruneVolumes", true}});
  const int pid = replica(1).status.pid;
  scale(1);
  const auto hook = test::await_pids(scratch / "hook", 1);
  EXPECT_THAT(await_condition(stalled_condition), HasSubstr("has not answered"));
  scale(2);
  await_ready(2);
  EXPECT_TRUE(eventually([&] { return test::count_alive(hook) == 0; }));
  EXPECT_TRUE(std::filesystem::exists(scratch / "undrained"));
  EXPECT_EQ(replica(1).status.pid, pid);
}

TEST_F(Sets, a_hook_is_killed_at_its_timeout_and_one_that_floods_is_not_believed) {
  Json drain = script(
      "[ -e mode ] || sleep 1000; head -c $(cat mode) /dev/zero | tr '\\0' '\\n'; "
      "head -c 100000 /dev/zero >&2; echo 0");
  drain.update({{"stallTimeoutSeconds", 1}, {"timeoutSeconds", 1}});
  declare(1, {{"drain", drain}, {"pruneVolumes", true}});
  const std::filesystem::path data = volume_path(0);
  scale(0);
  EXPECT_THAT(await_condition(stalled_condition), HasSubstr("did not end within 1 s"));
  test::write_file(scratch / "next", "100000");
  std::filesystem::rename(scratch / "next", scratch / "mode");
  must(sets().update(name, [](SetObject& set) { set.spec.drain.value().timeout.reset(); }));
  EXPECT_TRUE(eventually([&] {
    return await_condition(stalled_condition).find("bytes or more") != std::string::npos;
  }));
  EXPECT_TRUE(std::filesystem::exists(data / "starts"));
  test::write_file(scratch / "mode", "1");
  await_ready(0);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(data); }));
}

TEST_F(Sets, a_template_that_fails_at_once_reaches_one_replica_though_it_has_no_probe) {
  declare(3, {{"template", {{"readinessProbe", nullptr}}}});
  const int pid = replica(1).status.pid;
  must(sets().update(name, [](SetObject& set) {
    set.spec.process.command = {"sh", "-c", "sleep 0.1; exit 1"};
    set.spec.min_ready = std::chrono::seconds(30);
  }));
  ASSERT_TRUE(eventually([&] { return replica(2).status.restarts >= 2; }));
  EXPECT_EQ(replica(1).status.pid, pid);
  EXPECT_EQ(must(sets().get(name)).value().status.updated_replicas, 1);
}

TEST_F(Sets, a_forgotten_replica_keeps_its_data_after_a_restore_or_a_rewind) {
  declare(1, {{"drain", script("echo 0")}, {"pruneVolumes", true}});
  for (const int ordinal : {1, 2}) {
    std::filesystem::path data;
    go_back(ordinal == 2, [&] {
      scale(ordinal + 1);
      await_ready(ordinal + 1);
      data = volume_path(ordinal);
    });
    EXPECT_THAT(await_condition(forgotten_condition), HasSubstr(replica_name(name, ordinal)));
    EXPECT_THAT(test::run(plane.keelson({"status"})).out,
                HasSubstr("ProcessSet default/db: ForgottenReplicas: never drained"));
    scale(ordinal + 1);
    await_ready(ordinal + 1);
    EXPECT_EQ(volume_path(ordinal), data);
    EXPECT_TRUE(eventually([&] { return test::lines_in(data / "starts").size() == 2; }));
  }
}

TEST_F(Sets, a_removed_replica_never_starts_on_its_old_data_after_a_restore_or_a_rewind) {
  declare(2, {{"drain", script("echo 0")}});
  for (const bool by_rewind : {false, true}) {
    const std::filesystem::path data = volume_path(1);
    const std::string uid = replica(1).metadata.uid;
    go_back(by_rewind, [&] {
      scale(1);
      await_ready(1);
    });
    const controllers::TypedClient<process::Process> processes(*client);
    ASSERT_TRUE(eventually([&] {
      const auto now = must(processes.get("db-1"));
      return now && now->metadata.uid != uid && now->is("Ready");
    }));
    await_ready(2);
    EXPECT_NE(volume_path(1), data);
    EXPECT_EQ(test::lines_in(data / "starts").size(), 1);
  }
}

TEST_F(Sets, a_volume_is_erased_only_after_its_program_has_ended) {
  const Json slow = {{"command",
                      {"sh", "-c",
                       "trap 'sleep 1; cp $KEELSON_VOLUME/starts last; exit' TERM; "
                       "echo here > $KEELSON_VOLUME/starts; while :; do sleep 0.1; done"}}};
  declare(1, {{"drain", script("echo 0")}, {"pruneVolumes", true}, {"template", slow}});
  const std::filesystem::path data = volume_path(0);
  scale(0);
  ASSERT_TRUE(eventually([&] { return !std::filesystem::exists(data); }));
  EXPECT_EQ(test::read_file(scratch / "last"), "here\n");
}

TEST_F(Sets, pruning_that_has_stopped_needs_attention) {
  declare(0, {{"pruneVolumes", true}});
  must(controllers::TypedClient<volume::Volume>(*client).create(VolumeObject("db-7")));
  await_condition(pruning_condition);
  const test::Finished status = test::run(plane.keelson({"status"}));
  EXPECT_NE(status.code, 0);
  EXPECT_THAT(status.out, HasSubstr("PruningStopped: this set does not own Volume db-7"));
}

TEST_F(Sets, a_volume_can_be_deleted_once_its_process_runs_on_another) {
  const controllers::TypedClient<volume::Volume> volumes(*client);
  const controllers::TypedClient<process::Process> processes(*client);
  for (const char* volume : {"old", "new"}) must(volumes.create(VolumeObject(volume)));
  must(processes.create(ProcessObject("app", {.command = {"sleep", "1000"}, .volume = "old"})));
  ASSERT_TRUE(eventually([&] { return must(processes.get("app")).value().is("Ready"); }));
  must(volumes.remove("old"));
  must(processes.update("app", [](ProcessObject& process) { process.spec.volume = "new"; }));
  EXPECT_TRUE(eventually([&] { return !must(volumes.get("old")); }));
}

TEST_F(Sets, a_spec_that_cannot_work_is_refused_with_the_cause) {
  const std::vector<std::pair<Json, std::string>> faults = {
      {{{"replicas", 1001}}, "spec.replicas"},
      {{{"replicas", -1}}, "spec.replicas"},
      {{{"drain", {{"stallTimeoutSeconds", 5}}}}, "set exactly one of command, handler"},
      {{{"template", {{"restartPolicy", "Never"}}}}, "replicas are always restarted"},
      {{{"template", {{"volume", "shared"}}}}, "each replica has a volume of its own"}};
  for (const auto& [fault, cause] : faults) {
    const test::Finished refused =
        test::run(plane.keelson({"apply", "-f", "-"}, manifest(1, fault).dump()));
    EXPECT_NE(refused.code, 0);
    EXPECT_THAT(refused.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace keelson::set
