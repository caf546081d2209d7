// This program is an embedder: it has a controller and a step of its own, and runs drills itself.
#include <gmock/gmock.h>

#include "controllers/runtime/controller.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"
#include "tools/drill/command/program.h"
#include "tools/drill/engine/run.h"

namespace keelson::controllers {
namespace {

struct Bill {
  static Kind kind() { return {.group = "example.com", .name = "Bill"}; }
  struct Spec {
    void fields(Fields& /*field*/) {}
  };
};

// Its flaw: it learns that a bill is paid from the status, so a crash before that is stored, or a
// restore, makes it pay again.
struct Payer : Controller<Bill, bool, int> {
  explicit Payer(const Path& world) : Controller("payer"), ledger(world / "ledger") {}
  Result<bool> measure(const Resource<Bill>& bill, Context& /*context*/) override {
    return bill.is("Ready");
  }
  void plan(const Resource<Bill>& /*bill*/, const bool& paid, Plan& plan) const override {
    if (!paid) plan.act("Pay", 1);
    plan.condition("Ready", true, "Paid");
  }
  Result<> actuate(const int& /*amount*/, Context& /*context*/) override {
    return Files().replace(ledger, Files().read(ledger).value_or("") + "paid;");
  }
  Path ledger;
};

struct Tag {
  static Kind kind() { return {.group = "example.com", .name = "Tag"}; }
  using Spec = Bill::Spec;
};

// A correct one, whose files are named for their owners' uids.
struct Tagger : Controller<Tag, bool, std::string> {
  explicit Tagger(Path where) : Controller("tagger"), world(std::move(where)) {}
  Result<bool> measure(const Resource<Tag>& tag, Context& /*context*/) override {
    return Files().exists(world / tag.metadata.uid);
  }
  void plan(const Resource<Tag>& tag, const bool& exists, Plan& plan) const override {
    if (!exists) plan.act("Tag", tag.metadata.uid);
  }
  Result<> actuate(const std::string& uid, Context& /*context*/) override {
    return Files().replace(world / uid, "made for " + uid);
  }
  Path world;
};

}  // namespace
}  // namespace keelson::controllers

namespace keelson::drill {
namespace {

using testing::HasSubstr;

Registry embedders_registry() {
  Registry registry = standard_registry();
  registry.controllers = [](const Path& world) -> controllers::Controllers {
    return {std::make_shared<controllers::Payer>(world),
            std::make_shared<controllers::Tagger>(world)};
  };
  registry.steps["note"] = {"text", [](Arguments& arguments) -> Step {
                              return [text = arguments.text("text")](Drill& drill) {
                                drill.state<std::string>() += text;
                                return Result<>();
                              };
                            }};
  registry.facts["notes"] = [](Drill& drill, const Question& /*question*/) -> Result<Json> {
    return Json(drill.state<std::string>());
  };
  return registry;
}

// The verdicts that failed, and the error.
std::string failures_of(const std::string& yaml) {
  const test::ScratchDir scratch;
  const Registry registry = embedders_registry();
  const Script script =
      test::must(read_script(test::write_file(scratch / "d.yaml", yaml), registry));
  const Report report = run_drill(script, registry, {.rounds = 2});
  std::string failures = report.rounds.back().error;
  for (const Verdict& verdict : report.rounds.back().verdicts) {
    if (verdict.passed) continue;
    failures += verdict.summary;
    for (const std::string& line : verdict.evidence) failures += line;
  }
  EXPECT_EQ(report.passed(), failures.empty());
  return failures;
}

constexpr std::string_view bill =
    "{apiVersion: example.com/v1, kind: Bill, metadata: {name: rent}}";

TEST(Embedder, its_steps_and_facts_start_afresh_in_each_round) {
  EXPECT_EQ(failures_of("steps: [note: a, note: b]\nexpect: {that: notes == 'ab', within: 0s}"),
            "");
}

TEST(Embedder, a_crash_at_every_moment_finds_the_step_that_is_not_safe_to_repeat) {
  const std::string failures =
      failures_of(fmt::format("steps: [everyMoment: {{changes: [objects: {}]}}]", bill));
  EXPECT_THAT(failures, HasSubstr("after 'Pay'"));
  EXPECT_THAT(failures, HasSubstr("paid;paid;"));
}

TEST(Embedder, work_that_is_tagged_with_uids_ends_the_same_in_every_play) {
  std::string changes;
  for (const char* name : {"a", "b", "c"}) {
    changes += fmt::format(
        "objects: {{apiVersion: example.com/v1, kind: Tag, metadata: {{name: {}}}}}, ", name);
  }
  EXPECT_EQ(failures_of(fmt::format("steps: [everyMoment: {{changes: [{}]}}]", changes)), "");
}

TEST(Embedder, its_controller_runs_in_the_real_server) {
  EXPECT_EQ(
      failures_of(fmt::format("start: {{objects: {}}}\nexpect: files.ledger == 'paid;'", bill)),
      "");
}

}  // namespace
}  // namespace keelson::drill

int main(int argc, char** argv) {
  if (keelson::drill::is_helper(argc, argv)) {
    return keelson::drill::run_helper(argc, argv, keelson::drill::embedders_registry());
  }
  testing::InitGoogleMock(&argc, argv);
  return RUN_ALL_TESTS();
}
