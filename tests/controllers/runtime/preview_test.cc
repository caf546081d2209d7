#include "controllers/testkit/scratch_store.h"
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using test::must;
using testing::ElementsAre;
using testing::UnorderedElementsAreArray;

// Paints each Part in the world outside, and cleans up after it.
class Painter final : public Controller<Part, std::string, std::pair<std::string, std::string>> {
 public:
  explicit Painter(std::map<std::string, std::string>& world)
      : Controller("painter"), world_(world) {}

  void setup(Setup& setup) override {
    setup.finalizer = "example.com/paint";
    setup.reads<ConfigMap>().uncached();
  }
  Result<std::string> measure(const Subject& part, Context& context) override {
    KEELSON_LET(forced, context.get<ConfigMap>(part.metadata.ns, "override"));
    return part.deleting() ? "" : forced ? forced->spec.data["colour"] : part.spec.colour;
  }
  void plan(const Subject& part, const std::string& wanted, Plan& plan) const override {
    const std::string& name = part.metadata.name;
    const auto found = world_.find(name);
    if (wanted == (found == world_.end() ? "" : found->second)) return plan.release();
    Step& step =
        plan.act(wanted.empty() ? "Strip " + name : "Paint " + name + " " + wanted, {name, wanted});
    if (wanted.empty()) step.destructive();
    if (wanted == "gold") step.blocked("NoPaint", "there is no gold");
  }
  Result<> actuate(const std::pair<std::string, std::string>& change, Context&) override {
    world_[change.first] = change.second;
    return {};
  }

 private:
  std::map<std::string, std::string>& world_;
};

class PreviewTest : public testing::Test {
 protected:
  static std::vector<std::string> lines(const std::vector<PlannedStep>& steps) {
    std::vector<std::string> all;
    all.reserve(steps.size());
    for (const PlannedStep& step : steps) {
      all.push_back(fmt::format("{} {}: {}{}", step.controller, step.object.name, step.description,
                                step.destructive ? " (destructive)" : ""));
    }
    return all;
  }

  Preview preview(const resource::Write& write) {
    const Revision head = granted(bed->client().list(type_of<Widget>())).version;
    const auto outside = world;
    const Json object = granted(bed->client().write(write, true)).object;
    Proposal proposal;
    if (write.verb == resource::Verb::remove) {
      proposal.deletions = {{object["apiVersion"], object["kind"], write.ref.ns, write.ref.name}};
    } else {
      proposal.objects.push_back(object);
    }
    Preview answer = must(bed->runtime().preview(proposal));
    must(bed->run_to_rest());
    EXPECT_EQ(granted(bed->client().list(type_of<Widget>())).version, head);
    EXPECT_EQ(world, outside);
    EXPECT_FALSE(answer.truncated);
    return answer;
  }

  std::vector<std::string> preview_then_run(const resource::Write& write) {
    std::vector<std::string> planned = lines(preview(write).steps);
    granted(bed->client().write(write));
    must(bed->run_to_rest());
    EXPECT_THAT(lines(bed->take_steps()), UnorderedElementsAreArray(planned));
    return planned;
  }

  template <typename K>
  static resource::Write applying(Resource<K> resource, const std::string& ns = "default") {
    resource.metadata.ns = ns;
    return resource::Write::apply(type_of<K>(), encode(resource).to_json(), "test");
  }

  std::map<std::string, std::string> world;
  std::unique_ptr<Testbed> bed = must(Testbed::open({.controllers = [this] {
    return Controllers{scripted(part_keeper()), std::make_shared<Painter>(world)};
  }}));
};

TEST_F(PreviewTest, the_steps_shown_are_the_ones_that_then_run) {
  EXPECT_THAT(
      preview_then_run(applying(Resource<Widget>("w", {.parts = 2, .source = "red"}))),
      ElementsAre("scripted w: Create Part default/w-0", "scripted w: Create Part default/w-1",
                  "painter w-0: Paint w-0 red", "painter w-1: Paint w-1 red"));
  EXPECT_THAT(preview_then_run(applying(Resource<Widget>("w", {.parts = 2, .source = "red"}))),
              ElementsAre());
  EXPECT_THAT(preview_then_run(applying(Resource<Widget>("w", {.parts = 2, .source = "blue"}))),
              testing::Contains("painter w-1: Paint w-1 blue"));
  EXPECT_THAT(
      preview_then_run(applying(Resource<ConfigMap>("override", {.data = {{"colour", "grey"}}}))),
      testing::UnorderedElementsAre("painter w-0: Paint w-0 grey", "painter w-1: Paint w-1 grey"));
  EXPECT_THAT(
      preview_then_run(resource::Write::remove({type_of<Widget>(), "default", "w"})),
      ElementsAre("garbage-collector w-0: Delete Part default/w-0 (destructive)",
                  "garbage-collector w-1: Delete Part default/w-1 (destructive)",
                  "painter w-0: Strip w-0 (destructive)", "painter w-1: Strip w-1 (destructive)"));
}

TEST_F(PreviewTest, deleting_a_namespace_shows_what_goes_with_it) {
  make_namespace(bed->client(), "team");
  must(bed->objects<ConfigMap>("team").create(Resource<ConfigMap>("c")));
  must(bed->run_to_rest());
  EXPECT_THAT(
      preview_then_run(resource::Write::remove({resource::types::namespaces(), "", "team"})),
      ElementsAre("namespace-remover team: Delete ConfigMap team/c (destructive)",
                  "namespace-remover team: Finish deleting Namespace team (destructive)"));
}

TEST_F(PreviewTest, says_why_a_step_cannot_succeed_and_which_run_in_parallel) {
  const Preview answer = preview(applying(Resource<Widget>("w", {.parts = 2, .source = "gold"})));
  ASSERT_EQ(answer.steps.size(), 4U);
  EXPECT_EQ(answer.steps[0].stage, answer.steps[1].stage);
  EXPECT_EQ(answer.steps[0].blocked, "");
  EXPECT_EQ(answer.steps[3].blocked, "there is no gold");
}

TEST_F(PreviewTest, a_write_that_the_server_would_refuse_is_blocked) {
  const Preview answer =
      preview(applying(Resource<Widget>("w", {.parts = 1, .source = "NO COLOUR"})));
  ASSERT_EQ(answer.steps.size(), 1U);
  EXPECT_THAT(answer.steps[0].blocked, testing::HasSubstr("spec.colour"));
}

TEST_F(PreviewTest, a_proposed_namespace_is_live_or_inert_as_it_says) {
  for (const char* inert : {"false", "true"}) {
    Resource<Widget> widget("w", {.parts = 1});
    widget.metadata.ns = "new";
    const Json ns{{"apiVersion", "v1"},
                  {"kind", "Namespace"},
                  {"metadata", {{"name", "new"}, {"labels", {{resource::inert_label, inert}}}}}};
    const Preview answer =
        must(bed->runtime().preview({.objects = {ns, encode(widget).to_json()}}));
    EXPECT_EQ(answer.steps.size(), inert == std::string("true") ? 0U : 1U);
    for (const PlannedStep& step : answer.steps) EXPECT_EQ(step.blocked, "");
  }
}

TEST(PlanOnly, shows_what_a_start_would_do_and_does_none_of_it) {
  bool acted = false;
  const Effect act = doing([&] { acted = true; });
  const Script script{
      .plan = [&](const auto&, WidgetPlan& plan) { plan.act("Start", act); },
      .survey = [&] { return std::vector<Tagged<Effect>>{{"lost", "process 7", act}}; }};
  auto runtime =
      must(Runtime::create({scripted(script)}, {.mode = RuntimeOptions::Mode::plan_only}));
  const auto scratch = must(ScratchStore::open({.builtin_definitions = runtime->definitions()}));
  must(TypedClient<Widget>(scratch->client()).create(Resource<Widget>("w")));
  must(runtime->start(scratch->client()));

  EXPECT_THAT(descriptions(must(runtime->preview({.everything = true})).steps),
              ElementsAre("Start", "Remove stray process 7"));
  EXPECT_EQ(stats_of(*runtime).queued + stats_of(*runtime).running + stats_of(*runtime).passes, 0U);
  runtime.reset();
  EXPECT_FALSE(acted);
}

}  // namespace
}  // namespace keelson::controllers
