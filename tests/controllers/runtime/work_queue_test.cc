#include "controllers/runtime/work_queue.h"

#include <gtest/gtest.h>

namespace keelson::controllers {
namespace {

class WorkQueueTest : public testing::Test {
 protected:
  using Millis = std::chrono::milliseconds;

  // Runs the one waiting pass, and returns how long it is until the next.
  std::optional<WorkQueue::Instant> pass(PassOutcome outcome) {
    now = queue.next_timer().value_or(now);
    queue.fire_timers(now);
    EXPECT_TRUE(queue.take());
    queue.finish(item, std::move(outcome), now);
    if (queue.queued() > 0) return Millis(0);
    const auto next = queue.next_timer();
    return next ? std::optional(*next - now) : std::nullopt;
  }

  const PassOutcome failure{.kind = PassOutcome::Kind::failed, .writes = {Revision{7}}};
  const Item item{nullptr, {"default", "a"}};
  WorkQueue queue{{Millis(5), Millis(30)}};
  WorkQueue::Instant now{};
};

TEST_F(WorkQueueTest, wake_ups_merge_and_one_during_a_pass_brings_one_more) {
  queue.add(item);
  queue.add(item);
  ASSERT_TRUE(queue.take());
  for (int i = 0; i < 1000; ++i) queue.add(item);
  EXPECT_FALSE(queue.take());
  queue.finish(item, {}, now);
  EXPECT_EQ(pass({}), std::nullopt);
}

TEST_F(WorkQueueTest, backoff_doubles_to_its_bound_and_success_resets_it) {
  queue.add(item);
  for (const int expected : {5, 10, 20, 30, 30}) EXPECT_EQ(pass(failure), Millis(expected));
  for (int i = 0; i < 100; ++i) ASSERT_EQ(pass(failure), Millis(30));
  EXPECT_EQ(queue.failing(), 1U);
  EXPECT_EQ(pass({.delay = Millis(100)}), Millis(100));
  EXPECT_EQ(queue.failing(), 0U);
  EXPECT_EQ(pass(failure), Millis(5));
}

TEST_F(WorkQueueTest, only_someone_elses_write_cuts_a_backoff_short) {
  queue.add(item);
  ASSERT_TRUE(queue.take());
  queue.add(item, Revision{7});
  queue.finish(item, failure, now);
  queue.add(item, Revision{7});
  EXPECT_EQ(queue.queued(), 0U);
  queue.add(item, Revision{8});
  EXPECT_EQ(queue.queued(), 1U);
  EXPECT_EQ(queue.next_timer(), std::nullopt);
}

TEST_F(WorkQueueTest, steps_are_checked_at_once_unless_they_repeat) {
  queue.add(item);
  EXPECT_EQ(pass({.fingerprint = 1}), Millis(0));
  EXPECT_EQ(pass({.fingerprint = 1}), Millis(5));
  EXPECT_EQ(pass({.fingerprint = 1}), Millis(10));
  EXPECT_EQ(pass({.fingerprint = 2}), Millis(0));
  EXPECT_EQ(pass({}), std::nullopt);
}

TEST_F(WorkQueueTest, a_round_needs_a_pass_that_began_after_it) {
  queue.add(item);
  ASSERT_TRUE(queue.take());
  queue.add_to_round(item);
  queue.finish(item, {}, now);
  EXPECT_TRUE(queue.is_in_round());
  pass(failure);
  EXPECT_FALSE(queue.is_in_round());
}

}  // namespace
}  // namespace keelson::controllers
