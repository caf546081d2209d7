#include "controllers/autoscaler/policy.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/check.h"

namespace keelson::test {
namespace {

using autoscaler::Pace;
using autoscaler::Usage;
using std::chrono::seconds;

std::vector<Usage> each_using(int count, double share) {
  return std::vector<Usage>(count, {.used = share});
}

std::vector<Usage> along_with(std::vector<Usage> usage, int count, Usage more) {
  usage.insert(usage.end(), count, more);
  return usage;
}

constexpr Usage unmeasured{};
constexpr Usage unready{.used = 1, .ready = false};

class PolicyTest : public testing::Test {
 protected:
  int period(int current, const std::vector<Usage>& usage) {
    now += spec.period;
    last = decide_count(spec, current, usage, now, history);
    return last.to;
  }

  autoscaler::Autoscaler::Spec spec{.max_replicas = 100, .scale_down = Pace{.window = seconds(0)}};
  autoscaler::History history;
  autoscaler::Decision last;
  seconds now{};
};

TEST_F(PolicyTest, moves_in_proportion_to_use_and_says_why) {
  EXPECT_EQ(period(3, each_using(3, 1.4)), 6);
  EXPECT_EQ(last.reason, "AboveTarget");
  EXPECT_EQ(last.message,
            "3 replicas use 140% of their CPU, against a target of 70%; that calls for 6");
  EXPECT_EQ(period(10, each_using(10, 0.36)), 6);
  EXPECT_EQ(period(2, {{.requested = 0.1, .used = 0.2}, {.requested = 0.3, .used = 0.2}}), 3);
  EXPECT_EQ(last.cpu_percent, 100);
}

TEST_F(PolicyTest, holds_within_tolerance) {
  EXPECT_EQ(period(20, each_using(20, 0.77)), 20);
  EXPECT_EQ(period(20, each_using(20, 0.63)), 20);
  EXPECT_EQ(last.reason, "WithinTolerance");
  EXPECT_EQ(period(20, each_using(20, 0.78)), 23);
  EXPECT_EQ(period(20, each_using(20, 0.62)), 18);
}

TEST_F(PolicyTest, limits_each_step_and_applies_the_bounds_last) {
  EXPECT_EQ(period(1, each_using(1, 50)), 5);
  EXPECT_EQ(period(10, each_using(10, 50)), 20);
  EXPECT_EQ(last.reason, "StepLimited");
  EXPECT_EQ(period(80, each_using(80, 1e300)), 100);
  EXPECT_EQ(last.reason, "AtMaximum");
  EXPECT_EQ(period(10, each_using(10, 0)), 1);
  spec.scale_down->step = 2;
  EXPECT_EQ(period(10, each_using(10, 0)), 8);
  spec.scale_down->step_percent = 50;
  EXPECT_EQ(period(10, each_using(10, 0)), 5);
  EXPECT_EQ(period(300, {}), 100);
  spec.min_replicas = 30;
  EXPECT_EQ(period(1, {}), 30);
}

TEST_F(PolicyTest, what_is_unknown_counts_against_the_move) {
  EXPECT_EQ(period(4, along_with({}, 4, unmeasured)), 4);
  EXPECT_EQ(last.reason, "NoMeasurements");
  EXPECT_EQ(period(4, along_with(each_using(2, 0.3), 2, unmeasured)), 4);
  EXPECT_EQ(last.reason, "Uncertain");
  EXPECT_EQ(period(10, along_with(each_using(9, 0.1), 1, unmeasured)), 3);
  EXPECT_EQ(period(4, along_with(each_using(2, 1), 2, unmeasured)), 4);
  EXPECT_EQ(period(4, along_with(each_using(2, 1), 2, unready)), 4);
  EXPECT_EQ(period(4, along_with(each_using(3, 2), 1, unready)), 8);
  EXPECT_EQ(period(5, along_with(each_using(1, 0.1), 4, unready)), 5);
  // Replicas that were asked for, and have yet to come.
  EXPECT_EQ(period(6, each_using(3, 1.4)), 6);
  EXPECT_EQ(period(6, each_using(3, 0.9)), 6);
}

TEST_F(PolicyTest, losing_measurements_never_lowers_the_count) {
  std::mt19937_64 random(seed());
  for (int round = 0; round < 5000; ++round) {
    const int current = 1 + static_cast<int>(random() % 12);
    const double busiest = std::uniform_real_distribution(0.0, 1.0)(random);
    std::vector<Usage> usage(current);
    for (Usage& one : usage) one.used = std::uniform_real_distribution(0.0, busiest)(random);
    const int informed = period(current, usage);
    for (Usage& one : usage) {
      if (random() % 3 == 0) one.used.reset();
    }
    ASSERT_GE(period(current, usage), std::min(informed, current)) << last.message;
  }
}

TEST_F(PolicyTest, a_spike_that_was_held_back_never_turns_a_fall_into_a_rise) {
  spec.target_percent = 80;
  spec.scale_up = Pace{.window = seconds(60)};
  spec.scale_down = Pace{.window = seconds(300)};
  EXPECT_EQ(period(17, each_using(17, 0.80)), 17);
  EXPECT_EQ(period(17, each_using(17, 0.98)), 17);
  EXPECT_THAT(last.message, testing::HasSubstr("calls for 21"));
  const seconds spike = now;
  while (now + spec.period < spike + seconds(300)) {
    ASSERT_EQ(period(17, each_using(17, 0.65)), 17) << now.count();
    EXPECT_EQ(last.reason, "Stabilizing");
  }
  EXPECT_EQ(period(17, each_using(17, 0.65)), 14);
}

TEST_F(PolicyTest, a_lasting_rise_passes_its_window) {
  spec.scale_up = Pace{.window = seconds(30)};
  EXPECT_EQ(period(2, each_using(2, 1.4)), 2);
  EXPECT_EQ(period(2, each_using(2, 1.0)), 2);
  EXPECT_EQ(period(2, each_using(2, 1.4)), 3);
}

}  // namespace
}  // namespace keelson::test
