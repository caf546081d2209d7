// What one pass does, on a fake clock.
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using test::must;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class PassTest : public testing::Test {
 protected:
  void start(std::vector<Script> scripts, Widget::Spec spec = {}) {
    bed = testbed(std::move(scripts));
    must(widgets().create(Resource<Widget>("w", std::move(spec))));
  }
  TypedClient<Widget> widgets() { return bed->objects<Widget>(); }
  Resource<Widget> widget() { return must(widgets().get("w")).value(); }
  std::string trouble(const std::string& type = "Reconciled") {
    const Resource<Widget> now = widget();
    const Condition* condition = find_condition(now.conditions, type);
    return condition != nullptr ? condition->reason + ": " + condition->message : "";
  }
  std::vector<std::string> parts() { return names_of(bed->client(), type_of<Part>()); }
  void run_what_is_due() { must(bed->run_for({})); }

  std::unique_ptr<Testbed> bed;
  std::vector<std::string> log;
};

TEST_F(PassTest, children_follow_their_parent_and_are_repaired) {
  start({part_keeper()}, {.parts = 3, .source = "red"});
  must(bed->run_to_rest());
  EXPECT_THAT(parts(), ElementsAre("w-0", "w-1", "w-2"));
  EXPECT_EQ(widget().status.parts, 3);

  must(widgets().update("w", [](auto& w) { w.spec.parts = 2; }));
  must(bed->objects<Part>().remove("w-0"));
  must(bed->objects<Part>().update("w-1", [](auto& part) { part.spec.colour = "blue"; }));
  must(bed->run_to_rest());
  EXPECT_THAT(parts(), ElementsAre("w-0", "w-1"));
  EXPECT_EQ(must(bed->objects<Part>().get("w-1"))->spec.colour, "red");
  EXPECT_EQ(widget().observed_generation, 2);

  must(bed->objects<Part>().remove("w-1"));
  must(bed->run_to_rest());
  EXPECT_THAT(parts(), ElementsAre("w-0", "w-1"));
}

TEST_F(PassTest, a_restart_at_rest_writes_nothing) {
  start({part_keeper()}, {.parts = 2});
  must(bed->run_to_rest());
  const Revision before = granted(bed->client().list(type_of<Widget>())).version;
  must(bed->restart());
  must(bed->run_to_rest());
  EXPECT_EQ(stats_of(bed->runtime()).passes, 1U);
  EXPECT_EQ(granted(bed->client().list(type_of<Widget>())).version, before);
}

TEST_F(PassTest, a_name_that_someone_else_holds_is_reported_and_never_taken) {
  start({part_keeper()}, {.parts = 1, .source = "red"});
  must(bed->objects<Part>().create(Resource<Part>("w-0", {.colour = "green"})));
  must(bed->run_for(std::chrono::seconds(5)));
  EXPECT_THAT(trouble(), HasSubstr("already exists"));
  EXPECT_EQ(must(bed->objects<Part>().get("w-0"))->spec.colour, "green");
}

TEST_F(PassTest, a_failed_step_stops_the_plan_shows_why_and_is_retried_with_backoff) {
  bool broken = true;
  int attempts = 0;
  start({{.plan = [&](const Resource<Widget>& w, WidgetPlan& plan) {
    if (w.status.phase == "Done") return;
    plan.act("Call", [&](Context&) -> Result<> {
      ++attempts;
      // A message that differs each time must not defeat the backoff.
      return broken ? fail(Code::unavailable, "down \xff{}", attempts) : Result<>();
    });
    plan.act("Follow", doing([&] { log.emplace_back("followed"); })).event("Followed");
    plan.status.phase = "Done";
  }}});
  must(bed->run_for(std::chrono::milliseconds(100)));
  EXPECT_EQ(attempts, 5);  // At 0, 5, 15, 35 and 75 ms.
  EXPECT_EQ(trouble(), "StepFailed: Call: down \uFFFD5");
  EXPECT_EQ(widget().status.phase, "");
  EXPECT_EQ(widget().observed_generation, 0);
  EXPECT_THAT(log, IsEmpty());
  EXPECT_EQ(stats_of(bed->runtime()).failing, 1U);

  broken = false;
  must(bed->run_to_rest());
  EXPECT_EQ(trouble(), "");
  EXPECT_THAT(log, ElementsAre("followed"));
  EXPECT_THAT(
      events_in(bed->client()),
      testing::IsSupersetOf({"Normal Followed: Follow", "Warning StepFailed: Call: down \uFFFD1"}));
  EXPECT_EQ(stats_of(bed->runtime()).failing, 0U);
}

TEST_F(PassTest, a_failed_measurement_is_never_planned_on) {
  start({{.measure = [](const auto&, Context& context) -> Result<Planner> {
            KEELSON_TRY(context.get<Secret>("default", "undeclared"));
            return {};
          },
          .plan = [&](const auto&, WidgetPlan&) { log.emplace_back("planned"); }}});
  EXPECT_EQ(test::code_of(bed->run_to_rest()), Code::timeout);
  EXPECT_THAT(log, IsEmpty());
  EXPECT_THAT(trouble(), HasSubstr("MeasureFailed: controller scripted reads secrets"));
  EXPECT_EQ(events_in(bed->client()).size(), 1U);
}

TEST_F(PassTest, a_blocked_step_holds_back_only_later_stages) {
  start({{.plan = [&](const auto&, WidgetPlan& plan) {
    plan.parallel([&] {
      plan.act("Stuck", doing([&] { log.emplace_back("stuck"); })).blocked("NoPort", "port taken");
      plan.act("Beside", doing([&] { log.emplace_back("beside"); }));
    });
    plan.act("Later", doing([&] { log.emplace_back("later"); }));
    plan.status.phase = "Waiting";
  }}});
  run_what_is_due();
  EXPECT_THAT(log, ElementsAre("beside"));
  EXPECT_EQ(trouble(), "NoPort: port taken");
  EXPECT_EQ(widget().status.phase, "Waiting");
}

TEST_F(PassTest, a_transaction_commits_whole_or_not_at_all) {
  start({{.plan =
              [](const Resource<Widget>& w, WidgetPlan& plan) {
                if (w.status.phase == "Made") return;
                plan.status.phase = "Made";
                plan.transaction("Make both", [&] {
                  plan.create(Resource<Part>("a"));
                  plan.create(Resource<Part>("b", {.colour = w.spec.source}));
                  plan.save_status({});
                });
              }}},
        {.source = "NOT A COLOUR"});
  run_what_is_due();
  EXPECT_THAT(parts(), IsEmpty());
  EXPECT_THAT(trouble(), HasSubstr("spec.colour"));

  must(widgets().update("w", [](auto& w) { w.spec.source = "red"; }));
  run_what_is_due();
  ASSERT_THAT(parts(), ElementsAre("a", "b"));
  EXPECT_EQ(must(bed->objects<Part>().get("a"))->metadata.version, widget().metadata.version);
}

TEST_F(PassTest, a_write_is_refused_if_what_was_measured_has_changed) {
  // Each changes the store between the measurement and the write.
  const std::vector<std::function<void()>> races = {
      [&] { must(widgets().update("w", [](auto& w) { w.spec.parts = 9; })); },
      [&] {
        must(bed->objects<ConfigMap>().update("seen", [](auto& c) { c.spec.data["k"] = ""; }));
      },
      [&] { must(bed->objects<ConfigMap>().create(Resource<ConfigMap>("unseen"))); }};
  for (const auto& race : races) {
    bool raced = false;
    start({{.setup = [](controllers::Setup& setup) { setup.reads<ConfigMap>(); },
            .measure = [&](const auto&, Context& context) -> Result<Planner> {
              if (std::exchange(raced, true)) return {};
              KEELSON_TRY(context.get<ConfigMap>("default", "seen"));
              KEELSON_TRY(context.get<ConfigMap>("default", "unseen"));
              race();
              return
                  [](WidgetPlan& plan) { plan.create(Resource<Part>("stale")).guard_measured(); };
            }}});
    must(bed->objects<ConfigMap>().create(Resource<ConfigMap>("seen")));
    must(bed->run_to_rest());
    EXPECT_THAT(parts(), IsEmpty());
    EXPECT_EQ(stats_of(bed->runtime()).conflicts, 1U);
    EXPECT_EQ(trouble(), "");
  }
}

TEST_F(PassTest, the_finalizer_comes_before_the_first_action_and_goes_only_on_release) {
  bool is_clean = false;
  start({{.setup = [](controllers::Setup& setup) { setup.finalizer = "example.com/tidy"; },
          .plan =
              [&](const Resource<Widget>& w, WidgetPlan& plan) {
                if (log.empty())
                  plan.act("Make",
                           doing([&] { log = {Json(widget().metadata.finalizers).dump()}; }));
                if (w.deleting())
                  is_clean ? plan.release() : plan.again_after(std::chrono::seconds(1));
              },
          .forget = [&](const Metadata& last) { log.push_back("forgot " + last.name); }}});
  run_what_is_due();
  must(widgets().remove("w"));
  must(bed->run_to_rest());
  EXPECT_TRUE(widget().deleting());

  is_clean = true;
  must(bed->run_to_rest());
  EXPECT_FALSE(must(widgets().get("w")));
  EXPECT_THAT(log, ElementsAre(R"(["example.com/tidy"])", "forgot w"));
}

TEST_F(PassTest, a_conditions_time_moves_only_when_it_flips) {
  start({{.plan = [](const Resource<Widget>& w, WidgetPlan& plan) {
    plan.condition("Ready", w.spec.parts > 1, "Counted", std::to_string(w.spec.parts));
  }}});
  const Time first = bed->now();
  for (const int count : {1, 2}) {
    must(bed->run_for(std::chrono::seconds(10)));
    must(widgets().update("w", [&](auto& w) { w.spec.parts = count; }));
    run_what_is_due();
    const Condition ready = widget().conditions.at(0);
    EXPECT_EQ(ready.message, std::to_string(count));
    EXPECT_EQ(ready.since, count == 1 ? first : bed->now());
    EXPECT_EQ(widget().is("Ready"), count == 2);
  }
}

TEST_F(PassTest, two_controllers_of_one_kind_keep_separate_failure_conditions) {
  start({{.name = "sound"}, {.name = "stuck", .plan = [](const auto&, WidgetPlan& plan) {
                               plan.act("Try", {}).blocked("Never", "it cannot");
                             }}});
  must(bed->run_to_rest());
  EXPECT_EQ(trouble(), "");
  EXPECT_EQ(trouble("stuck/Reconciled"), "Never: it cannot");
}

TEST_F(PassTest, repeated_events_are_counted_and_rationed) {
  int passes = 0;
  start({{.plan = [&](const auto&, WidgetPlan& plan) {
    plan.warn("Same", "again");
    plan.event("Other", std::to_string(passes));
    if (++passes < 100) plan.again_after(std::chrono::milliseconds(1));
  }}});
  must(bed->run_for(std::chrono::seconds(1)));
  const auto same =
      granted(bed->client().list(resource::types::events(), {.fields = "reason=Same"}));
  ASSERT_EQ(same.items.size(), 1U);
  EXPECT_EQ(same.items[0]["count"], 13);
  EXPECT_EQ(events_in(bed->client()).size(), 13U);
}

TEST_F(PassTest, text_that_is_not_utf8_is_stored_readably_and_makes_no_loop) {
  start({{.plan = [](const auto&, WidgetPlan& plan) {
    plan.status.phase = "bad \xff";
    plan.condition("Ready", false, "Odd", "bad \xff");
  }}});
  must(bed->run_for(std::chrono::seconds(1)));
  EXPECT_EQ(widget().status.phase, "bad \uFFFD");
  EXPECT_LE(stats_of(bed->runtime()).passes, 3U);
}

TEST_F(PassTest, a_controller_that_waits_for_a_definition_holds_up_no_other) {
  struct Toy : Part {
    static Kind kind() { return {.group = "example.com", .name = "Toy", .foreign = true}; }
  };
  start({part_keeper(),
         {.name = "waiting",
          .setup = [](controllers::Setup& setup) { setup.reads<Toy>(); },
          .plan = [&](const auto&, WidgetPlan&) { log.emplace_back("planned"); }}},
        {.parts = 1});
  must(bed->run_to_rest());
  EXPECT_THAT(parts(), ElementsAre("w-0"));
  EXPECT_THAT(log, IsEmpty());

  granted(bed->client().create(resource::types::definitions(), definition_of<Toy>()));
  must(bed->run_to_rest());
  EXPECT_THAT(log, ElementsAre("planned"));
}

TEST_F(PassTest, an_inert_namespace_gets_no_pass) {
  start({{.plan = [&](const Resource<Widget>& w, WidgetPlan&) { log.push_back(w.metadata.ns); }}});
  for (const bool inert : {false, true}) {
    make_namespace(bed->client(), "edge", inert);
    must(bed->objects<Widget>("edge").create(Resource<Widget>("e")));
    log.clear();
    must(bed->run_to_rest());
    EXPECT_EQ(std::ranges::count(log, "edge") == 0, inert);
    granted(bed->client().remove({resource::types::namespaces(), {}, "edge"}));
    must(bed->run_to_rest());
    EXPECT_THAT(names_of(bed->client(), resource::types::namespaces()), ElementsAre("default"));
  }
}

}  // namespace
}  // namespace keelson::controllers
