#include <filesystem>
#include <thread>

#include "api/resource/keys.h"
#include "controllers/volume/shelf.h"
#include "tests/controllers/scheduler/fixture.h"

namespace keelson::scheduler {
namespace {

class Losing : public Leader {
 protected:
  // Node a runs `name`, and b stands by.
  int64_t run_on_a(const std::string& name, Process::Spec spec = {}) {
    join({"a", "b"});
    order("b", {.cordoned = true});
    if (own) order("server", {.cordoned = true});
    declare(name, std::move(spec));
    order("b", {});
    EXPECT_EQ(where(name), "a");
    return start(name);
  }
  void move_to_b(const std::string& name) {
    order("a", {.drain = true});
    hand_over(name);
    order("a", {});
    ASSERT_EQ(where(name), "b");
  }
  void unpin(const std::string& name) {
    must(processes().update(name, [](ProcessObject& now) { now.spec.node.clear(); }));
    settle();
  }
  // As putting back a copy of the data directory does, to its files.
  void copy_directory() {
    std::filesystem::copy(data_dir, scratch / "copy", std::filesystem::copy_options::recursive);
  }
};

TEST_F(Losing, fenced_work_moves_when_its_node_is_lost_and_not_a_second_sooner) {
  const int64_t first_token = run_on_a("web");
  beat("a");
  machines["a"].is_cut_off = true;
  pass(lost_after - seconds(1));
  EXPECT_EQ(where("web"), "a");
  EXPECT_EQ(reason("web"), "NodeUnreachable");
  EXPECT_EQ(node_state("a").reason, "Silent");
  pass(seconds(1));
  EXPECT_EQ(node_state("a").reason, "Lost");
  ASSERT_EQ(where("web"), "b");
  EXPECT_EQ(get("web").status.last_exit.value().reason, "NodeLost");
  EXPECT_GT(start("web"), first_token);

  EXPECT_EQ(beat("a").unwanted.size(), 1);
  EXPECT_EQ(claim("a", "web").refusal, "NotPlacedHere");
}

TEST_F(Losing, what_is_not_fenced_stays_even_if_it_may_move_now) {
  run_on_a("db", {.node = "a"});
  machines["a"].is_cut_off = true;
  unpin("db");
  pass(3 * lost_after);
  EXPECT_EQ(where("db"), "a");
  EXPECT_EQ(condition_of(get("db")).status, controllers::Condition::Status::unknown);
  restart();
  pass(3 * lost_after);
  EXPECT_EQ(where("db"), "a");

  order("a", {.out = true});
  EXPECT_EQ(where("db"), "b");
  EXPECT_EQ(beat("a").refusal, "NodeOut");
  EXPECT_EQ(machines["a"].last.lease_ms, 0);
}

TEST_F(Losing, the_only_node_is_not_fenced_and_its_work_moves_only_once_it_has_been) {
  EXPECT_FALSE(beat("a").fences);
  declare("early");
  declare("armed");
  start("early");
  start("armed");
  join({"b"});
  EXPECT_TRUE(beat("a").fences);
  machines["a"].holds["armed"] = true;
  beat("a");
  machines["a"].is_cut_off = true;
  pass(2 * lost_after);
  EXPECT_EQ(where("early"), "a");
  EXPECT_EQ(where("armed"), "b");
}

TEST_F(Losing, a_deleted_process_stays_until_it_is_certainly_dead) {
  run_on_a("web");
  declare("db", {.node = "a"});
  start("db");
  machines["a"].is_cut_off = true;
  for (const char* name : {"web", "db"}) must(processes().remove(name));
  pass(lost_after - seconds(1));
  EXPECT_TRUE(must(processes().get("web")));
  pass(2 * lost_after);
  EXPECT_FALSE(must(processes().get("web")));
  EXPECT_TRUE(must(processes().get("db")));
}

TEST_F(Losing, a_name_that_is_made_again_waits_for_its_old_run_under_any_leader) {
  run_on_a("db", {.node = "a"});
  machines["a"].is_cut_off = true;
  erase_by_force("db");
  declare("db");
  pass(2 * lost_after);
  EXPECT_EQ(why("db"), "it may still be running on node a");
  restart();
  pass(2 * lost_after);
  EXPECT_EQ(where("db"), "");

  EXPECT_EQ(beat("a").unwanted.size(), 1);
  EXPECT_EQ(where("db"), "");
  machines["a"].holds.clear();
  beat("a");
  EXPECT_NE(where("db"), "");
}

TEST_F(Losing, a_volume_of_a_lost_node_is_released_only_on_the_operators_word) {
  join({"a", "b"});
  volume::VolumeObject data("data", {.node = "a"});
  data.metadata.finalizers = {volume::volume_finalizer};
  must(volumes().create(data));
  machines["a"].is_cut_off = true;
  must(volumes().remove("data"));
  pass(2 * lost_after);
  EXPECT_TRUE(must(volumes().get("data")));
  order("a", {.out = true});
  EXPECT_FALSE(must(volumes().get("data")));
}

TEST_F(Losing, a_new_leader_places_at_once_but_waits_out_the_longest_lease_before_moving) {
  run_on_a("web");
  machines["a"].is_cut_off = true;
  pass(seconds(10));
  timing = node::Timing::scaled_to(seconds(6));
  restart();
  beat("b");
  declare("new", {.node = "b"});
  start("new");
  pass(lost_after - seconds(1));
  EXPECT_EQ(where("web"), "a");
  pass(seconds(1));
  EXPECT_EQ(where("web"), "b");
}

TEST_F(Losing, a_shorter_lease_does_not_cut_short_the_one_that_a_shim_still_has) {
  run_on_a("web");
  timing = node::Timing::scaled_to(seconds(6));
  for (int leaders = 0; leaders < 2; ++leaders) {
    restart();
    join({"a", "b"});
  }
  machines["a"].is_cut_off = true;
  pass(lost_after - seconds(1));
  EXPECT_EQ(where("web"), "a");
  pass(seconds(1));
  EXPECT_EQ(where("web"), "b");
  EXPECT_EQ(must(nodes().get("b")).value().status.lost_after_ms, timing.lost.count());
}

TEST_F(Losing, a_fence_that_is_being_changed_does_not_make_the_next_leader_doubt_the_node) {
  run_on_a("web");
  machines["a"].holds["web"] = false;
  pass(std::chrono::ceil<seconds>(timing.lease));
  machines["a"].is_cut_off = true;
  restart();
  beat("b");
  declare("new", {.node = "b"});
  EXPECT_EQ(where("new"), "b");
}

TEST_F(Losing, a_leader_that_was_frozen_listens_before_it_moves_anything) {
  run_on_a("web");
  clock->advance(10 * lost_after);
  beat("b");
  EXPECT_EQ(node_state("a").reason, "Ready");
  pass(seconds(10));
  EXPECT_EQ(where("web"), "a");
}

TEST_F(Losing, a_late_heartbeat_does_not_undo_a_later_grant) {
  join({"a", "b"});
  declare("db", {.node = "a"});
  const node::Message late = report_of("a");
  start("db");
  must(scheduler->answer(late));
  machines["a"].is_cut_off = true;
  unpin("db");
  pass(2 * lost_after);
  EXPECT_EQ(where("db"), "a");
}

TEST_F(Losing, another_machine_cannot_take_a_name_that_may_still_be_running_something) {
  run_on_a("db", {.node = "a"});
  machines["a"] = {.id = "wiped"};
  pass(2 * lost_after);
  EXPECT_EQ(beat("a").refusal, "NameInUse");
  EXPECT_EQ(claim("a", "db").refusal, "NoLease");
  order("a", {.out = true});
  order("a", {});
  EXPECT_EQ(beat("a").refusal, "");
  start("db");
}

TEST_F(Losing, after_a_restore_nothing_starts_until_every_node_has_reported_or_is_out) {
  embed();
  run_on_a("web");
  declare("crashed", {.node = "a"});
  start("crashed");
  const int backup = must(store->backup());
  move_to_b("web");
  const int64_t token = start("web");
  machines["b"].is_cut_off = true;
  restore(backup);
  pass(3 * lost_after);
  ASSERT_EQ(where("web"), "a");
  EXPECT_EQ(claim("a", "web").refusal, "AwaitingNodes");
  EXPECT_EQ(node_state("b").reason, "Awaited");
  declare("new");
  EXPECT_EQ(reason("new"), "AwaitingNodes");
  EXPECT_EQ(claim("a", "crashed").refusal, "") << "it was seen alive there";

  restart();
  pass(3 * lost_after);
  EXPECT_EQ(claim("a", "web").refusal, "AwaitingNodes");
  EXPECT_EQ(beat("b").unwanted.size(), 1);
  EXPECT_NE(where("new"), "");
  EXPECT_EQ(claim("a", "web").refusal, "RunningElsewhere");
  order("b", {.out = true});
  EXPECT_GT(start("web"), token);
}

TEST_F(Losing, a_restore_cannot_make_the_server_forget_a_node) {
  embed();
  declare("web");
  const int backup = must(store->backup());
  join({"a"});
  machines["a"].is_cut_off = true;
  restore(backup);
  pass(3 * lost_after);
  EXPECT_EQ(node_state("a").reason, "Awaited");
  EXPECT_EQ(claim("server", "web").refusal, "AwaitingNodes");
  beat("a");
  EXPECT_EQ(claim("server", "web").refusal, "");
}

TEST_F(Losing, a_restore_does_not_bring_back_the_word_that_a_node_is_out) {
  embed();
  join({"a", "b"});
  order("a", {.out = true});
  const int backup = must(store->backup());
  order("a", {});
  declare("db", {.node = "a"});
  beat("a");
  start("db");
  machines["a"].is_cut_off = true;
  restore(backup);
  declare("db");
  pass(3 * lost_after);
  EXPECT_EQ(reason("db"), "AwaitingNodes");
}

TEST_F(Losing, a_restored_shared_store_waits_out_the_nodes_that_it_may_have_forgotten) {
  join({"a", "b"});
  declare("web", {.node = "a"});
  restore(must(store->backup()));
  pass(lost_after - seconds(1));
  EXPECT_EQ(claim("a", "web").refusal, "AwaitingNodes");
  pass(seconds(1));
  EXPECT_EQ(claim("a", "web").refusal, "");
}

TEST_F(Losing, a_slow_start_does_not_use_up_the_wait_for_forgotten_nodes) {
  join({"a", "b"});
  declare("web", {.node = "a"});
  start_takes = 2 * lost_after;
  restore(must(store->backup()));
  pass(lost_after - seconds(1));
  EXPECT_EQ(claim("a", "web").refusal, "AwaitingNodes");
}

TEST_F(Losing, a_copied_directory_waits_out_forgotten_nodes_once_and_a_restart_never_does) {
  is_reachable = true;
  embed();
  declare("web");
  restart();
  beat("server");
  EXPECT_EQ(claim("server", "web").refusal, "");
  machines["server"].holds.clear();

  // File times are coarse.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  copy_directory();
  data_dir = scratch / "copy";
  for (int starts = 0; starts < 2; ++starts) {
    restart();
    pass(lost_after - seconds(1));
    EXPECT_EQ(claim("server", "web").refusal, "AwaitingNodes");
  }
  pass(seconds(1));
  restart();
  beat("server");
  EXPECT_EQ(claim("server", "web").refusal, "");
}

TEST_F(Losing, a_rewind_does_not_let_an_old_placement_start_beside_the_new) {
  embed();
  run_on_a("web");
  move_to_b("web");
  start("web");
  machines["b"].is_cut_off = true;
  runtime->pause();
  scheduler->set_rewinding(true);
  patch_status("web", {{"node", "a"}});
  EXPECT_EQ(claim("a", "web").refusal, "Rewinding");
  scheduler->set_rewinding(false);
  runtime->resume();
  settle();
  EXPECT_EQ(claim("a", "web").refusal, "RunningElsewhere");
  restart();
  pass(2 * lost_after);
  EXPECT_EQ(claim("a", "web").refusal, "AwaitingNodes");
}

TEST_F(Losing, tokens_pass_one_that_a_node_has_from_a_lost_future) {
  const int64_t future = store->store().head().value + 1'000'000;
  machines["a"].highest_token = future;
  const int64_t first = run_on_a("web");
  EXPECT_GT(first, future);
  move_to_b("web");
  EXPECT_GT(start("web"), first);
}

TEST_F(Losing, a_lone_server_on_another_machine_takes_over_but_one_among_nodes_does_not) {
  embed();
  declare("web");
  start("web");
  const int alone = must(store->backup());
  join({"a"});
  const int together = must(store->backup());
  machines.erase("server");
  machines["next"].id = "another";
  own = OwnNode{"next", "another", machines["next"].facts};

  data_dir = scratch / "together";
  restore(together);
  pass(2 * lost_after);
  EXPECT_EQ(where("web"), "server");
  EXPECT_EQ(node_state("server").reason, "Awaited");

  machines.erase("a");
  data_dir = scratch / "alone";
  restore(alone);
  beat("next");
  EXPECT_EQ(where("web"), "next");
  EXPECT_FALSE(must(nodes().get("server")));
  start("web");
}

TEST_F(Losing, a_process_that_cannot_be_read_is_left_running_and_holds_up_no_other) {
  run_on_a("odd");
  // No schema lets this in.
  Json odd = store->client().get(ref_of("odd")).value();
  odd["status"]["startTime"] = "soon";
  must(store->store().commit(Txn{}.put(resource::keys::of(ref_of("odd")), odd.dump())));
  ASSERT_FALSE(processes().get("odd"));
  restart();
  EXPECT_TRUE(beat("a").unwanted.empty());
  beat("b");
  declare("new");
  start("new");
}

TEST_F(Losing, no_time_that_the_schema_accepts_keeps_a_leader_from_opening) {
  join({"a"});
  stop();
  for (const char* time : {"2026-01-01T00:00:00+99:99", "0001-01-01t00:00:00z",
                           "0000-01-01T00:00:00+01:00", "9999-12-31T23:59:59-99:99"}) {
    SCOPED_TRACE(time);
    const Json odd = {{"type", "Odd"}, {"status", "True"}, {"lastTransitionTime", time}};
    ASSERT_TRUE(store->client().patch({controllers::type_of<node::Node>(), {}, "a"},
                                      {{"status", {{"conditions", Json::array({odd})}}}},
                                      resource::Subresource::status));
    restart();
    beat("a");
    EXPECT_EQ(node_state("a").reason, "Ready");
    stop();
  }
}

TEST_F(Losing, the_strays_of_a_lost_node_or_the_server_do_not_make_a_dead_node_awaited) {
  embed();
  machines["a"].highest_token = run_on_a("web");
  join({"dead"});
  for (const char* name : {"a", "dead"}) machines[name].is_cut_off = true;
  pass(2 * lost_after);
  restart();
  machines["server"].holds["stray"] = false;
  for (const char* name : {"server", "a"}) EXPECT_EQ(beat(name).unwanted.size(), 1);
  beat("b");
  EXPECT_EQ(node_state("dead").reason, "Lost");
  declare("new", {.node = "b"});
  EXPECT_EQ(where("new"), "b");
}

TEST_F(Losing, a_stray_that_only_a_lost_future_explains_makes_the_unheard_awaited) {
  for (const bool was_lost : {false, true}) {
    machines.clear();
    data_dir = scratch / (was_lost ? "lost" : "ready");
    embed();
    join({"a", "dead"});
    machines["a"].is_cut_off = was_lost;
    machines["dead"].is_cut_off = true;
    pass(2 * lost_after);
    restart();
    machines["a"].holds["stray"] = true;
    if (was_lost) machines["a"].highest_token = store->store().head().value + 1;
    beat("a");
    EXPECT_EQ(node_state("dead").reason, "Awaited") << was_lost;
  }
}

TEST_F(Losing, a_volume_of_the_servers_old_name_is_kept_until_its_program_has_stopped) {
  embed();
  volume::VolumeObject data("data", {.node = "server"});
  data.metadata.finalizers = {volume::volume_finalizer};
  must(volumes().create(data));
  const volume::Shelf shelf(data_dir);
  must(shelf.change({"default", "data"}, [&](volume::Record& record) {
    record.uid = must(volumes().get("data")).value().metadata.uid;
    return shelf.begin_anew({"default", "data"}, data.spec, record);
  }));
  declare("db", {.volume = "data"});
  start("db");
  must(shelf.attach({"default", "data"}, "db", must(shelf.find({"default", "data"}))));
  must(volumes().remove("data"));

  machines["next"] = machines.extract("server").mapped();
  own->name = "next";
  restart();
  ASSERT_TRUE(must(volumes().get("data"))) << "the server has yet to say what runs";
  pass(2 * lost_after);
  ASSERT_TRUE(must(volumes().get("data")));
  machines["next"].holds.clear();
  pass(seconds(2));
  EXPECT_FALSE(must(volumes().get("data")));
}

TEST_F(Losing, a_message_that_makes_no_sense_is_refused) {
  node::Message empty = message_of("a");
  node::Message misnamed = report_of("a");
  misnamed.node = "../a";
  node::Message mislabelled = report_of("a");
  mislabelled.report->facts.labels = {{node::name_label, "b"}};
  node::Message misaddressed = report_of("a");
  misaddressed.report->facts.address = "a.example";
  for (const node::Message& message : {empty, misnamed, mislabelled, misaddressed}) {
    EXPECT_EQ(test::code_of(scheduler->answer(message)), Code::invalid_argument);
  }
  EXPECT_TRUE(must(nodes().list()).empty());
}

TEST(NodeTiming, is_refused_unless_the_old_copy_is_dead_before_the_node_is_lost) {
  using std::chrono::milliseconds;
  node::Timing timing;
  EXPECT_TRUE(timing.check());
  EXPECT_TRUE(node::Timing::scaled_to(seconds(1)).check());
  // (15 s + 5 s) / 0.99 + 3 s, times 1.01, is 23,434.04 ms.
  timing.lost = milliseconds(23'435);
  EXPECT_TRUE(timing.check());
  timing.lost = milliseconds(23'434);
  EXPECT_FALSE(timing.check());
  EXPECT_FALSE(node::Timing{.renew = seconds(6)}.check());
  EXPECT_FALSE(node::Timing::scaled_to(milliseconds(100)).check());
  EXPECT_FALSE(node::Timing::scaled_to({}).check());
}

}  // namespace
}  // namespace keelson::scheduler
