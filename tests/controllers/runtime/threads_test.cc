// The runtime on its own threads, behind watches that lag and break.
#include <atomic>
#include <condition_variable>
#include <latch>
#include <set>
#include <thread>

#include "controllers/deletion/deletion.h"
#include "controllers/testkit/scratch_store.h"
#include "tests/controllers/support/lagging_client.h"
#include "tests/controllers/support/own_writes.h"
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using test::eventually;
using test::must;
using testing::ElementsAre;

class ThreadsTest : public testing::Test {
 protected:
  using Flow = LaggingClient::Flow;

  void start(const std::vector<Script>& scripts, Controllers all = {}) {
    for (const Script& script : scripts) all.push_back(scripted(script));
    runtime = must(Runtime::create(std::move(all)));
    must(runtime->start(lagging));
  }
  void add(const std::string& name, Widget::Spec spec = {}) {
    must(widgets.create(Resource<Widget>(name, std::move(spec))));
  }
  // Each child that it makes has a new name, so only its cache can tell it that there is one.
  Script only_child_maker() {
    return {.setup = [](controllers::Setup& setup) { setup.owns<Part>(); },
            .measure = [&](const auto&, Context& context) -> Result<Planner> {
              KEELSON_LET(parts, context.owned<Part>());
              if (!parts.empty()) return {};
              return [&](WidgetPlan& plan) {
                plan.create(Resource<Part>(fmt::format("p{}", ++count)));
              };
            }};
  }
  bool comes_to_rest_after(uint64_t passes) {
    return eventually([&] {
      const ControllerStats stats = stats_of(*runtime);
      return stats.passes >= passes && stats.queued + stats.running == 0;
    });
  }

  std::unique_ptr<ScratchStore> scratch = must(ScratchStore::open(
      {.builtin_definitions = {definition_of<Widget>(), definition_of<Part>()}}));
  TypedClient<Widget> widgets{scratch->client()};
  LaggingClient lagging{&scratch->client()};
  std::atomic<int> count = 0;
  std::unique_ptr<Runtime> runtime;
};

TEST_F(ThreadsTest, a_pass_never_reads_a_status_older_than_its_own_last_write) {
  expect_passes_to_see_their_own_writes(scratch->client());
}

TEST_F(ThreadsTest, a_stale_watch_never_makes_a_child_twice) {
  add("w");
  lagging.set(type_of<Part>(), Flow::held);
  start({only_child_maker()});
  ASSERT_TRUE(comes_to_rest_after(2));
  EXPECT_THAT(names_of(scratch->client(), type_of<Part>()), ElementsAre("p1"));
}

TEST_F(ThreadsTest, a_commit_whose_reply_is_lost_never_makes_a_child_twice) {
  struct Forgetful final : ForwardingClient {
    using ForwardingClient::ForwardingClient;
    void commit_async(resource::Commit commit, Done done) override {
      const bool is_lost = commit.writes.at(0).ref.name == "p1";
      ForwardingClient::commit_async(std::move(commit), [is_lost, done](auto reply) {
        done(is_lost ? resource::refuse(resource::Reason::unavailable, "lost") : std::move(reply));
      });
    }
  } forgetful(&scratch->client());
  lagging.forward_to(&forgetful);
  add("w");
  start({{}});
  ASSERT_TRUE(comes_to_rest_after(2));  // So that the child is all that its commit holds.
  runtime.reset();

  lagging.set(type_of<Part>(), Flow::held);
  start({only_child_maker()});
  ASSERT_TRUE(eventually([&] { return stats_of(*runtime).failures > 0; }));
  EXPECT_FALSE(eventually([&] { return count > 1; }, std::chrono::milliseconds(200)));
  lagging.set(type_of<Part>(), Flow::open);
  EXPECT_TRUE(comes_to_rest_after(2));
  runtime.reset();
  EXPECT_THAT(names_of(scratch->client(), type_of<Part>()), ElementsAre("p1"));
}

TEST_F(ThreadsTest, a_relist_reconciles_everything_and_sweeps) {
  std::atomic<int> forgotten = 0;
  add("stays");
  add("goes");
  start({{.plan = [&](const Resource<Widget>& widget,
                      WidgetPlan&) { count += widget.metadata.name == "stays"; },
          .forget = [&](const Metadata&) { ++forgotten; }}});
  ASSERT_TRUE(comes_to_rest_after(4));
  ASSERT_TRUE(eventually([&] { return stats_of(*runtime).sweeps == 1; }));
  const int before = count;

  lagging.set(type_of<Widget>(), Flow::held);
  must(widgets.remove("goes"));
  lagging.set(type_of<Widget>(), Flow::expired);
  EXPECT_TRUE(eventually(
      [&] { return count > before && forgotten == 1 && stats_of(*runtime).sweeps > 1; }));
}

TEST_F(ThreadsTest, a_dependent_that_the_watch_has_yet_to_bring_is_orphaned_too) {
  start({{}}, deletion::all_controllers());
  const auto owner = must(widgets.create(Resource<Widget>("owner")));
  const auto add_dependent = [&](const std::string& name) {
    Resource<Part> part(name);
    part.metadata.owners = {{"example.com/v1", "Widget", "owner", owner.metadata.uid}};
    must(TypedClient<Part>(scratch->client()).create(part));
  };
  // A first pass brings all the collector's caches up to date, so it must be over.
  add_dependent("early");
  ASSERT_TRUE(eventually([&] { return stats_of(*runtime, "garbage-collector").passes > 0; }));
  lagging.set(type_of<Part>(), Flow::held);
  add_dependent("late");
  must(widgets.remove("owner", resource::Propagation::orphan));
  ASSERT_TRUE(eventually([&] { return stats_of(*runtime, "garbage-collector").steps > 0; }));
  // Long enough for a collector that did not wait to let the owner go.
  EXPECT_FALSE(
      eventually([&] { return !must(widgets.get("owner")); }, std::chrono::milliseconds(200)));

  lagging.set(type_of<Part>(), Flow::open);
  ASSERT_TRUE(eventually([&] { return !must(widgets.get("owner")); }));
  EXPECT_TRUE(
      must(TypedClient<Part>(scratch->client()).get("late")).value().metadata.owners.empty());
}

TEST_F(ThreadsTest, objects_run_in_parallel_but_each_has_one_pass_at_a_time) {
  constexpr int objects = 4;
  std::latch all_inside(objects);
  std::array<std::atomic<int>, objects> inside{};
  std::array<std::atomic<int>, objects> passes{};
  std::atomic<int> overlaps = 0;
  Waker waker;
  for (int i = 0; i < objects; ++i) add(fmt::format("w{}", i), {.parts = i});
  start({{.setup =
              [&](controllers::Setup& setup) {
                setup.workers = 2 * objects;
                waker = setup.waker();
              },
          .plan =
              [&](const Resource<Widget>& widget, WidgetPlan&) {
                const int i = widget.spec.parts;
                overlaps += inside.at(i)++;
                if (++passes.at(i) < 200) waker.wake_all();
                if (passes.at(i) == 1) all_inside.arrive_and_wait();
                std::this_thread::yield();
                --inside.at(i);
              }}});
  ASSERT_TRUE(comes_to_rest_after(200 * objects));
  runtime.reset();
  EXPECT_EQ(overlaps, 0);
}

TEST_F(ThreadsTest, parallel_actions_run_side_by_side_and_the_next_stage_waits_for_all) {
  std::latch all_inside(3);
  std::atomic<int> seen_by_last = -1;
  add("w");
  start({{.setup = [](controllers::Setup& setup) { setup.workers = 3; },
          .plan =
              [&](const auto&, WidgetPlan& plan) {
                if (count > 0) return;
                plan.parallel([&] {
                  for (int i = 0; i < 3; ++i) {
                    plan.act("Meet", doing([&] {
                               all_inside.arrive_and_wait();
                               ++count;
                             }));
                  }
                });
                plan.act("Count", doing([&] { seen_by_last = count.load(); }));
              }}});
  ASSERT_TRUE(comes_to_rest_after(2));
  EXPECT_EQ(seen_by_last, 3);
}

Result<> wait_until_stopped(Context& context) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait(lock, context.stop_token(), [] { return false; });
  return fail(Code::cancelled, "asked to stop");
}

TEST_F(ThreadsTest, a_stuck_or_throwing_controller_holds_up_no_other_nor_the_shutdown) {
  for (int i = 0; i < 8; ++i) add(fmt::format("w{}", i), {.parts = 1});
  start({{.name = "stuck",
          .setup = [](controllers::Setup& setup) { setup.deadline = std::chrono::hours(1); },
          .plan = [](const auto&, WidgetPlan& plan) { plan.act("Hang", wait_until_stopped); }},
         {.name = "thrower",
          .plan = [](const auto&, WidgetPlan&) { throw std::runtime_error("oops"); }},
         part_keeper()});
  EXPECT_TRUE(eventually([&] { return names_of(scratch->client(), type_of<Part>()).size() == 8; }));
  EXPECT_TRUE(
      eventually([&] { return stats_of(*runtime, "thrower").last_failure.ends_with("oops"); }));
  EXPECT_EQ(stats_of(*runtime, "stuck").passes, 0U);
}

TEST_F(ThreadsTest, a_call_is_cancelled_at_its_deadline) {
  add("w");
  start(
      {{.setup = [](controllers::Setup& setup) { setup.deadline = std::chrono::milliseconds(20); },
        .plan = [](const auto&, WidgetPlan& plan) { plan.act("Hang", wait_until_stopped); }}});
  EXPECT_TRUE(eventually(
      [&] { return stats_of(*runtime).last_failure == "default/w: Hang: asked to stop"; }));
}

TEST_F(ThreadsTest, one_thread_keeps_many_passes_waiting_for_the_disk) {
  constexpr size_t objects = 50;
  struct Holding final : ForwardingClient {
    using ForwardingClient::ForwardingClient;
    void commit_async(resource::Commit commit, Done done) override {
      const std::lock_guard lock(mutex);
      if (++seen > objects)
        return ForwardingClient::commit_async(std::move(commit), std::move(done));
      held.emplace_back(std::move(commit), std::move(done));
      if (seen < objects) return;
      for (auto& [one, then] : std::exchange(held, {})) ForwardingClient::commit_async(one, then);
    }
    std::mutex mutex;
    size_t seen = 0;
    std::vector<std::pair<resource::Commit, Done>> held;
  } holding(&scratch->client());
  lagging.forward_to(&holding);
  for (size_t i = 0; i < objects; ++i) add(fmt::format("w{}", i));
  start({{.setup = [](controllers::Setup& setup) { setup.workers = 1; }}});
  EXPECT_TRUE(comes_to_rest_after(2 * objects));
  runtime.reset();
}

TEST(Runtime, refuses_a_controller_that_is_set_up_wrongly) {
  const std::vector<Script> wrong = {
      {.name = "Has \"quotes\""},
      {.setup = [](controllers::Setup& setup) { setup.workers = 0; }},
      {.setup = [](controllers::Setup& setup) { setup.subject().selection.labels = "a in ("; }}};
  for (const Script& script : wrong) {
    EXPECT_EQ(test::code_of(Runtime::create({scripted(script)})), Code::invalid_argument);
  }
  EXPECT_FALSE(Runtime::create({scripted({}), scripted({})}));
}

}  // namespace
}  // namespace keelson::controllers
