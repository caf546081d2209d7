// What wakes a controller, and what it sweeps.
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using test::must;
using testing::ElementsAre;
using testing::IsEmpty;

class TriggerTest : public testing::Test {
 protected:
  using Read = std::function<Result<>(const Resource<Widget>&, Context&)>;

  // Widget "a" has the source "x", and "b" has "y".
  void start(std::function<void(controllers::Setup&)> setup, const Read& read = {}) {
    bed =
        testbed({{.setup = std::move(setup),
                  .measure = [this, read](const auto& widget, Context& context) -> Result<Planner> {
                    passes.push_back(widget.metadata.name);
                    if (read) KEELSON_TRY(read(widget, context));
                    return {};
                  }}});
    must(bed->objects<Widget>().create(Resource<Widget>("a", {.source = "x"})));
    must(bed->objects<Widget>().create(Resource<Widget>("b", {.source = "y"})));
    woken();
  }

  std::vector<std::string> woken(Duration within = {}) {
    must(bed->run_for(within));
    EXPECT_EQ(stats_of(bed->runtime()).last_failure, "");
    return std::exchange(passes, {});
  }

  std::unique_ptr<Testbed> bed;
  std::vector<std::string> passes;
};

TEST_F(TriggerTest, a_change_wakes_only_those_who_read_it) {
  for (const bool cached : {true, false}) {
    std::string seen;
    start(
        [&](controllers::Setup& setup) {
          cached ? setup.reads<Secret>() : setup.reads<Secret>().uncached();
        },
        [&](const auto& widget, Context& context) -> Result<> {
          KEELSON_LET(secret, context.get<Secret>("default", widget.spec.source));
          seen = secret ? secret->spec.data["key"].value : "absent";
          return {};
        });
    // With an owner, the garbage collector caches its metadata alone.
    Resource<Secret> secret("x", {.data = {{"key", {"one"}}}});
    secret.metadata.owners = {
        {"example.com/v1", "Widget", "b", must(bed->objects<Widget>().get("b"))->metadata.uid}};
    must(bed->objects<Secret>().create(secret));
    EXPECT_THAT(woken(), ElementsAre("a"));
    EXPECT_EQ(seen, "one");
    must(bed->objects<Secret>().remove("x"));
    EXPECT_THAT(woken(), ElementsAre("a"));
    EXPECT_EQ(seen, "absent");

    must(bed->objects<Widget>().update("a", [](auto& widget) { widget.spec.source = "z"; }));
    woken();
    must(bed->objects<Secret>().create(Resource<Secret>("x")));
    EXPECT_THAT(woken(), IsEmpty());
  }
}

TEST_F(TriggerTest, an_object_that_moves_in_an_index_wakes_both_sides) {
  std::map<std::string, size_t> counts;
  start(
      [](controllers::Setup& setup) {
        setup.index<Part>("colour", [](const auto& part) { return std::vector{part.spec.colour}; });
      },
      [&](const auto& widget, Context& context) -> Result<> {
        KEELSON_LET(parts, context.find<Part>("colour", widget.spec.source));
        counts[widget.metadata.name] = parts.size();
        return {};
      });
  must(bed->objects<Part>().create(Resource<Part>("p", {.colour = "x"})));
  EXPECT_THAT(woken(), ElementsAre("a"));
  EXPECT_EQ(counts["a"], 1U);
  must(bed->objects<Part>().update("p", [](auto& part) { part.spec.colour = "y"; }));
  EXPECT_THAT(woken(), ElementsAre("a", "b"));
  EXPECT_EQ(counts, (std::map<std::string, size_t>{{"a", 0}, {"b", 1}}));
}

TEST_F(TriggerTest, a_list_is_woken_by_its_own_namespace) {
  start([](controllers::Setup& setup) { setup.reads<Part>(); },
        [](const auto& widget, Context& context) -> Result<> {
          KEELSON_TRY(context.list<Part>(widget.metadata.name == "a" ? "default" : ""));
          return {};
        });
  make_namespace(bed->client(), "other");
  must(bed->objects<Part>("other").create(Resource<Part>("p")));
  EXPECT_THAT(woken(), ElementsAre("b"));
  must(bed->objects<Part>().create(Resource<Part>("p")));
  EXPECT_THAT(woken(), ElementsAre("a", "b"));
}

TEST_F(TriggerTest, related_objects_outside_events_and_timers_wake) {
  Waker waker;
  start([&](controllers::Setup& setup) {
    waker = setup.waker();
    setup.resync = std::chrono::minutes(1);
    setup.watches<Part>([](const auto& part) {
      if (part.spec.colour == "bad") throw std::runtime_error("a trigger that throws");
      return std::vector<Key>{{"default", part.spec.colour}};
    });
  });
  must(bed->objects<Part>().create(Resource<Part>("o", {.colour = "bad"})));
  must(bed->objects<Part>().create(Resource<Part>("p", {.colour = "b"})));
  EXPECT_THAT(woken(), ElementsAre("b"));
  waker.wake({"default", "a"});
  waker.wake({"default", "unknown"});
  EXPECT_THAT(woken(), ElementsAre("a"));
  EXPECT_THAT(woken(std::chrono::seconds(59)), IsEmpty());
  EXPECT_THAT(woken(std::chrono::seconds(1)), ElementsAre("a", "b"));
  bed.reset();
  waker.wake_all();
}

TEST_F(TriggerTest, a_selection_narrows_the_subjects) {
  start([](controllers::Setup& setup) { setup.subject().selection.labels = "site=here"; });
  must(bed->objects<Widget>().update("b", [](auto& w) { w.metadata.labels["site"] = "here"; }));
  EXPECT_THAT(woken(), testing::AllOf(testing::Contains("b"), testing::Each("b")));
}

class SweepTest : public testing::Test {
 protected:
  SweepTest() {
    const auto survey = [this]() -> Result<std::vector<Tagged<Effect>>> {
      if (is_blind) return fail(Code::unavailable, "cannot see");
      std::vector<Tagged<Effect>> all;
      all.reserve(running.size() + volumes.size());
      for (const auto& [uid, name] : running) {
        all.push_back({uid, "process " + name, doing([this, id = uid] { running.erase(id); })});
      }
      for (const auto& [uid, name] : volumes) all.push_back({uid, "volume " + name, {}});
      return all;
    };
    const auto plan = [this](const Resource<Widget>& widget, WidgetPlan& next) {
      const Metadata& own = widget.metadata;
      if (running.contains(own.uid)) return;
      next.act("Start " + own.name, doing([this, own] {
                 while_starting();
                 volumes[own.uid] = running[own.uid] = own.name;
               }));
    };
    const auto setup = [](controllers::Setup& declared) {
      declared.subject().selection.labels = "site!=elsewhere";
    };
    bed = testbed({{.setup = setup, .plan = plan, .survey = survey}});
  }

  std::map<std::string, std::string> running;
  std::map<std::string, std::string> volumes;
  std::function<void()> while_starting = [] {};
  bool is_blind = false;
  std::unique_ptr<Testbed> bed;
};

TEST_F(SweepTest, after_a_restore_objects_are_reconciled_then_strays_stopped_and_data_reported) {
  const auto known = must(bed->objects<Widget>().create(Resource<Widget>("known")));
  const Testbed::Backup backup = must(bed->backup());
  must(bed->objects<Widget>().create(Resource<Widget>("forgotten")));
  must(bed->run_to_rest());
  running.erase(known.metadata.uid);
  (void)bed->take_steps();

  must(bed->restore(backup));
  must(bed->run_to_rest());
  EXPECT_THAT(descriptions(bed->take_steps()),
              ElementsAre("Start known", "Remove stray process forgotten"));
  EXPECT_EQ(running.size(), 1U);
  EXPECT_THAT(stats_of(bed->runtime()).strays, ElementsAre("volume forgotten"));
}

TEST_F(SweepTest, an_object_that_vanishes_is_swept_even_if_the_survey_fails_at_first) {
  must(bed->objects<Widget>().create(Resource<Widget>("w")));
  must(bed->run_to_rest());
  is_blind = true;
  must(bed->objects<Widget>().remove("w"));
  must(bed->run_for(std::chrono::minutes(1)));
  EXPECT_EQ(running.size(), 1U);
  is_blind = false;
  must(bed->run_to_rest());
  EXPECT_THAT(running, IsEmpty());
}

TEST_F(SweepTest, an_owner_that_leaves_the_selection_keeps_its_things) {
  must(bed->objects<Widget>().create(Resource<Widget>("w")));
  must(bed->run_to_rest());
  const auto sweeps = stats_of(bed->runtime()).sweeps;
  must(
      bed->objects<Widget>().update("w", [](auto& w) { w.metadata.labels["site"] = "elsewhere"; }));
  must(bed->run_to_rest());
  EXPECT_GT(stats_of(bed->runtime()).sweeps, sweeps);
  EXPECT_EQ(running.size(), 1U);
}

TEST_F(SweepTest, a_thing_that_appears_after_its_owner_has_gone_is_swept) {
  must(bed->run_to_rest());
  while_starting = [this] {
    must(bed->objects<Widget>().remove("w"));
    must(bed->run_for(std::chrono::seconds(5)));  // As other workers would.
  };
  must(bed->objects<Widget>().create(Resource<Widget>("w")));
  must(bed->run_to_rest());
  EXPECT_EQ(volumes.size(), 1U);
  EXPECT_THAT(running, IsEmpty());
}

TEST_F(SweepTest, a_paused_runtime_takes_no_step) {
  must(bed->run_to_rest());
  bed->runtime().pause();
  must(bed->objects<Widget>().create(Resource<Widget>("w")));
  must(bed->run_to_rest());
  EXPECT_THAT(running, IsEmpty());
  bed->runtime().resume();
  must(bed->run_to_rest());
  EXPECT_EQ(running.size(), 1U);
}

}  // namespace
}  // namespace keelson::controllers
