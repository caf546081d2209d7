#include <future>
#include <numeric>
#include <stdexcept>

#include "api/net/worker_pool.h"
#include "tests/api/net/harness.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;

TEST(Loop, runs_tasks_in_order_and_survives_one_that_throws) {
  std::vector<int> seen;
  Loop loop;
  loop.post([] { throw std::runtime_error("expected by the test"); });
  for (int i = 0; i < 1000; ++i) loop.post([&seen, i] { seen.push_back(i); });
  loop.run_and_wait([] {});
  std::vector<int> expected(1000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(seen, expected);
}

TEST(Loop, timers_fire_in_order_of_time_unless_cancelled) {
  std::string fired;
  std::promise<void> last;
  Loop loop;
  std::vector<Timer> timers;
  const auto began = Clock::now();
  loop.run_and_wait([&] {
    timers.push_back(loop.after(Duration::max(), [&] { fired += "never"; }));
    timers.push_back(loop.after(1ms, [&] { fired += "a"; }));
    timers.push_back(loop.after(2ms, [&] { fired += "cancelled"; }));
    timers.back().cancel();
    timers.push_back(loop.after(30ms, [&] { last.set_value(); }));
  });
  ASSERT_EQ(last.get_future().wait_for(patience), std::future_status::ready);
  EXPECT_GE(Clock::now() - began, 30ms);
  EXPECT_EQ(fired, "a");
}

TEST(Loop, once_stopped_it_drops_tasks_and_timers) {
  const auto held = std::make_shared<int>();
  Loop loop;
  const Timer timer = loop.after(1h, [held] { ++*held; });
  loop.stop();
  loop.post([held] { ++*held; });
  loop.run_and_wait([held] { ++*held; });
  EXPECT_EQ(*held, 0);
  EXPECT_EQ(held.use_count(), 1);
}

TEST(WorkerPool, refuses_work_past_its_bound_and_finishes_the_rest) {
  std::promise<void> release;
  const auto released = release.get_future().share();
  std::atomic<int> begun = 0;
  const auto task = [&begun, released] {
    ++begun;
    released.wait();
  };
  WorkerPool pool(2, 3);
  EXPECT_TRUE(pool.submit(task) && pool.submit(task));
  EXPECT_TRUE(eventually([&] { return begun == 2; }));
  EXPECT_TRUE(pool.submit(task) && pool.submit(task) && pool.submit(task));
  EXPECT_FALSE(pool.submit(task));
  release.set_value();
  pool.stop();
  EXPECT_EQ(begun, 5);
  EXPECT_FALSE(pool.submit(task));
}

}  // namespace
}  // namespace keelson::net
