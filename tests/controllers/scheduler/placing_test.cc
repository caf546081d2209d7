#include "controllers/scheduler/fleet.h"
#include "tests/controllers/scheduler/fixture.h"

namespace keelson::scheduler {
namespace {

using Placing = Leader;

Process::Spec asking(std::string cpu, std::string memory = {}) {
  return {.requests = process::Requests{std::move(cpu), std::move(memory)}};
}

TEST_F(Placing, goes_by_selector_and_says_why_no_node_fits) {
  machines["b"].facts.labels = {{"disk", "ssd"}};
  join({"a", "b", "c"});
  declare("fast", {.node_selector = {{"disk", "ssd"}}});
  EXPECT_EQ(where("fast"), "b");
  declare("gpu", {.node_selector = {{"gpu", "yes"}}});
  EXPECT_EQ(reason("gpu"), "Unschedulable");
  EXPECT_EQ(why("gpu"), "no node fits: a lacks a label of its nodeSelector (and 2 more)");

  // A node cannot give itself a label later, and an operator can.
  machines["c"].facts.labels = {{"gpu", "yes"}};
  beat("c");
  EXPECT_EQ(where("gpu"), "");
  must(nodes().update("a", [](node::NodeObject& now) { now.metadata.labels["gpu"] = "yes"; }));
  settle();
  EXPECT_EQ(where("gpu"), "a");
}

TEST_F(Placing, never_promises_the_same_room_twice_and_fills_it_when_it_is_free) {
  join({"a", "b"});
  for (const char* name : {"p1", "p2", "p3", "p4", "p5", "p6"})
    must(processes().create(sketch(name, asking("0.5"))));
  settle();
  EXPECT_EQ(where("p5") + where("p6"), "");
  EXPECT_THAT(why("p5"), HasSubstr("too little CPU"));
  declare("big", asking("", "2Gi"));
  EXPECT_THAT(why("big"), HasSubstr("too little memory"));
  pass(seconds(2));
  EXPECT_EQ(must(nodes().get("a")).value().status.requested.cpu_millis, 1000);

  machines["c"].facts.capacity.cpu_millis = 500;
  join({"c"});
  EXPECT_EQ(where("p5"), "c");
  const std::string freed = where("p1");
  erase_by_force("p1");
  EXPECT_EQ(where("p6"), freed);
}

TEST_F(Placing, gives_a_numbered_port_once_on_each_node) {
  join({"a", "b"});
  for (const char* name : {"p1", "p2", "p3"}) declare(name, {.ports = {{"http", 80}}});
  EXPECT_NE(where("p1"), where("p2"));
  EXPECT_THAT(why("p3"), HasSubstr("one of its ports"));
  declare("udp", {.ports = {{"quic", 80, process::Protocol::udp}}});
  EXPECT_NE(where("udp"), "");
}

TEST_F(Placing, spreads_a_set_even_onto_busy_nodes) {
  join({"a", "b", "c"});
  for (const char* name : {"x1", "x2", "x3", "x4"}) declare(name, {.node = "c"});
  std::multiset<std::string> used;
  for (const char* name : {"db-0", "db-1", "db-2", "db-3", "db-4", "db-5"}) {
    declare(name, {}, "db");
    used.insert(where(name));
  }
  EXPECT_THAT(used, testing::ElementsAre("a", "a", "b", "b", "c", "c"));
}

TEST_F(Placing, follows_a_volume_and_places_one_that_is_new) {
  join({"a", "b"});
  declare("db", {.volume = "data"});
  EXPECT_EQ(reason("db"), "VolumeNotFound");
  must(volumes().create(volume::VolumeObject("data", {.node = "b"})));
  must(volumes().create(volume::VolumeObject("fresh")));
  declare("cache", {.volume = "fresh"});
  EXPECT_EQ(where("db"), "b");
  EXPECT_FALSE(get("db").status.fenced);
  EXPECT_EQ(where("cache"), "a");
  EXPECT_EQ(must(volumes().get("fresh")).value().spec.node, "a");
  declare("torn", {.volume = "data", .node = "a"});
  EXPECT_EQ(why("torn"), "it is pinned to node a, but its Volume is on node b");
}

TEST_F(Placing, a_cordon_keeps_new_work_off_and_old_work_on) {
  join({"a"});
  declare("old");
  join({"b"});
  order("a", {.cordoned = true});
  order("b", {.cordoned = true});
  declare("new");
  EXPECT_EQ(why("new"), "no node fits: a is cordoned (and 1 more)");
  order("b", {});
  EXPECT_EQ(where("new"), "b");
  EXPECT_EQ(get("old").status.moving_to, "");
}

TEST_F(Placing, a_drain_moves_one_replica_at_a_time_and_names_what_cannot_move) {
  join({"a"});
  for (const char* name : {"db-0", "db-1"}) declare(name, {}, "db");
  declare("pinned", {.node = "a"});
  declare("once", {.restart_policy = process::RestartPolicy::never});
  for (const char* name : {"db-0", "db-1", "pinned", "once"}) start(name);
  order("a", {.drain = true});
  EXPECT_EQ(get("db-0").status.moving_to + get("db-1").status.moving_to, "") << "there is no room";

  join({"b"});
  pass(seconds(1));
  ASSERT_EQ(get("db-0").status.moving_to + get("db-1").status.moving_to, "b");
  const bool is_first = !get("db-0").status.moving_to.empty();
  const std::string first = is_first ? "db-0" : "db-1";
  const std::string second = is_first ? "db-1" : "db-0";
  EXPECT_EQ(claim("b", first).refusal, "NotPlacedHere");
  hand_over(first);
  pass(seconds(1));
  EXPECT_EQ(where(first), "b");
  EXPECT_EQ(get(second).status.moving_to, "");
  start(first);
  pass(seconds(1));
  ASSERT_EQ(get(second).status.moving_to, "b");
  hand_over(second);
  EXPECT_EQ(node_state("a", "Drained").reason, "CannotMove");
  EXPECT_THAT(node_state("a", "Drained").message, HasSubstr("default/once, default/pinned"));
}

TEST_F(Placing, a_move_is_called_off_with_the_drain) {
  join({"a"});
  declare("web");
  start("web");
  join({"b"});
  order("a", {.drain = true});
  ASSERT_EQ(get("web").status.moving_to, "b");
  order("a", {});
  EXPECT_EQ(get("web").status.moving_to, "");
}

TEST_F(Placing, a_deleted_node_is_emptied_before_it_goes) {
  join({"a"});
  declare("web");
  start("web");
  join({"b"});
  must(nodes().remove("a"));
  pass(seconds(2));
  ASSERT_TRUE(must(nodes().get("a")));
  hand_over("web");
  machines.erase("a");
  pass(seconds(2));
  EXPECT_FALSE(must(nodes().get("a")));
  EXPECT_EQ(where("web"), "b");
}

TEST_F(Placing, deleting_the_servers_own_node_only_makes_it_afresh) {
  embed();
  declare("web");
  start("web");
  must(nodes().remove("server"));
  settle();
  beat("server");
  EXPECT_FALSE(must(nodes().get("server")).value().deleting());
  declare("new");
  EXPECT_EQ(where("web") + " " + where("new"), "server server");
  EXPECT_EQ(get("web").status.phase, process::Phase::running);
}

TEST_F(Placing, a_preview_counts_what_it_has_placed_and_changes_nothing) {
  join({"a", "b"});
  controllers::Proposal proposal;
  for (const char* name : {"p1", "p2", "p3"}) {
    proposal.objects.push_back(controllers::encode(sketch(name, asking("1"))).to_json());
  }
  std::vector<std::string> shown;
  for (const auto& step : must(runtime->preview(proposal)).steps) {
    shown.push_back(fmt::format("{}: {}", step.object.name,
                                step.blocked.empty() ? step.description : step.blocked));
  }
  EXPECT_THAT(shown, testing::IsSupersetOf(
                         {"p1: Place it on node a", "p2: Place it on node b",
                          "p3: no node fits: a has too little CPU to spare (and 1 more)"}));
  declare("real", asking("1"));
  EXPECT_EQ(where("real"), "a");
}

TEST_F(Placing, a_preview_counts_the_stored_processes_where_they_matter) {
  const auto first_step = [&](Process::Spec spec) {
    const auto preview = must(runtime->preview(
        {.objects = {controllers::encode(sketch("new", std::move(spec))).to_json()}}));
    return preview.steps.empty() ? std::string()
                                 : preview.steps[0].description + preview.steps[0].blocked;
  };
  join({"a"});
  declare("old", asking("1"));
  EXPECT_THAT(first_step(asking("1")), HasSubstr("too little CPU"));
  join({"b"});
  EXPECT_EQ(first_step({}), "Place it on node b");
}

TEST_F(Placing, heartbeats_write_nothing) {
  join({"a", "b"});
  declare("web");
  start("web");
  pass(seconds(2));
  const Revision before = store->store().head();
  pass(seconds(120));
  EXPECT_EQ(store->store().head(), before);
}

TEST(Fleet, a_choice_looks_at_a_few_nodes_however_many_there_are) {
  constexpr int nodes = 1000;
  constexpr int processes = 20'000;
  Fleet fleet;
  for (int i = 0; i < nodes; ++i) {
    fleet.offer(fmt::format("n{}", i),
                {{{"zone", std::to_string(i % 10)}}, {4000 + 4000 * (i % 3), 1 << 30}, {}});
  }
  for (int i = 0; i < processes; ++i) {
    Demand demand{.requests = {100, 1 << 20},
                  .group = i % 2 == 0 ? "huge" : fmt::format("set{}", i / 10)};
    if (i % 4 == 1) demand.selector = {{"zone", std::to_string(i / 10 % 10)}};
    const std::string node = fleet.choose(demand);
    ASSERT_NE(node, "");
    fleet.book(node, demand);
  }
  EXPECT_LT(fleet.examined(), 32 * processes);
}

TEST(Requests, cores_are_read_exactly) {
  const std::pair<const char*, int64_t> cases[] = {{"", 0},        {"2", 2000},  {"0.5", 500},
                                                   {"1.25", 1250}, {"0.001", 1}, {"250m", 250}};
  for (const auto& [text, millis] : cases) EXPECT_EQ(process::cpu_in_millis(text), millis) << text;
}

TEST(Requests, where_a_process_runs_is_no_part_of_its_hash) {
  const Process::Spec plain{.command = {"true"}};
  Process::Spec placed = plain;
  placed.node = "a";
  placed.node_selector = {{"disk", "ssd"}};
  placed.requests = process::Requests{"1", "1Gi"};
  EXPECT_EQ(process::spec_hash(placed), process::spec_hash(plain));
  placed.volume = "data";
  EXPECT_NE(process::spec_hash(placed), process::spec_hash(plain));
}

}  // namespace
}  // namespace keelson::scheduler
