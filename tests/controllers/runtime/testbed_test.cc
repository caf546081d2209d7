// The test kit must catch controllers that are wrong.
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

// It remembers in its status, and not by measuring, that it has made its one machine.
Result<std::string> forgetful_story(Mishap* mishap) {
  int machines = 0;
  const auto bed = testbed({{.plan =
                                 [&](const Resource<Widget>& widget, WidgetPlan& plan) {
                                   if (widget.status.phase.empty())
                                     plan.act("Make", doing([&] { ++machines; }));
                                   plan.status.phase = "Made";
                                 }}},
                           mishap);
  KEELSON_TRY(bed->objects<Widget>().create(Resource<Widget>("w")));
  KEELSON_TRY(bed->run_to_rest());
  return fmt::format("{} machines", machines);
}

TEST(Testbed, finds_the_crash_that_makes_a_thing_twice) {
  const auto checked = check_every_moment(Mishap::Kind::crash, forgetful_story);
  ASSERT_FALSE(checked);
  EXPECT_EQ(checked.error().message,
            "with a crash at moment 1, after 'Make', the story ends in\n  2 machines\ninstead of\n "
            " 1 machines");
}

TEST(Testbed, finds_the_restore_that_makes_a_thing_twice) {
  const auto checked = check_every_moment(Mishap::Kind::restore, forgetful_story);
  ASSERT_FALSE(checked);
  EXPECT_THAT(checked.error().message, testing::HasSubstr("moment 0, before 'Make'"));
}

TEST(Testbed, refuses_a_story_that_ignores_its_mishap) {
  EXPECT_FALSE(
      check_every_moment(Mishap::Kind::crash, [](Mishap*) { return std::string("same"); }));
}

TEST(Testbed, says_why_a_controller_never_rests) {
  const auto bed = testbed({{.plan = [](const auto&, WidgetPlan& plan) {
    plan.act("Call", [](Context&) -> Result<> { return fail(Code::unavailable, "always down"); });
  }}});
  test::must(bed->objects<Widget>().create(Resource<Widget>("w")));
  const Result<> rested = bed->run_to_rest();
  ASSERT_FALSE(rested);
  EXPECT_THAT(rested.error().message, testing::HasSubstr("Call: always down"));
}

}  // namespace
}  // namespace keelson::controllers
