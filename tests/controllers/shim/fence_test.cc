#include "controllers/shim/lease_file.h"
#include "tests/controllers/shim/fixture.h"

namespace keelson::shim {
namespace {

// Three processes that ignore SIGTERM: the program, a child in its group, and a daemon.
constexpr const char* stubborn_tree =
    "trap '' TERM; echo $$ >> pids; sleep 600 & echo $! >> pids; "
    "setsid sh -c 'echo $$ >> pids; exec sleep 600' & wait";

class FencedShim : public Shim {
 protected:
  static constexpr int64_t short_ms = 300;

  [[nodiscard]] Fence fence_for(int64_t ms) const {
    return {scratch / "lease", boot_millis() + ms, short_ms};
  }
  std::vector<Identity> start_tree(const Fence& fence) {
    Launch launch = launch_of(stubborn_tree);
    launch.fence = fence;
    start(launch);
    return await_pids(scratch / "pids", 3);
  }
  // Fencing a tree that is up, so that a slow start cannot use up a short lease.
  std::vector<Identity> start_then_fence(int64_t ms) {
    std::vector<Identity> tree = start_tree({});
    set_fence(fence_for(ms));
    return tree;
  }
  void set_fence(const Fence& fence) {
    must(machine->request(key, {.verb = Verb::fence, .run = 1, .fence = fence}));
    await([&](const State& now) { return now.fenced != fence.lease_path.empty(); });
  }
  void renew(int64_t since_ms, int64_t until_ms) const {
    ASSERT_TRUE(write_lease(scratch / "lease", {since_ms, until_ms, short_ms}));
  }
  [[nodiscard]] std::optional<Identity> guard() const {
    for (const Identity& child : children_of(state().shim.pid)) {
      const auto name = read_path(fmt::format("/proc/{}/comm", child.pid));
      if (name == "keelson-fence\n" && is_alive(child)) return child;
    }
    return std::nullopt;
  }
  [[nodiscard]] Identity await_guard() const {
    std::optional<Identity> found;
    EXPECT_TRUE(eventually([&] { return (found = guard()).has_value(); }));
    return found.value();
  }
  static bool dies(const std::vector<Identity>& tree) {
    return eventually([&] { return count_alive(tree) == 0; }, std::chrono::seconds(30));
  }
  static void outlast(const Fence& fence) {
    const int64_t end = fence.until_ms + 3 * fence.grace_ms;
    ASSERT_TRUE(eventually([&] { return boot_millis() > end; }));
  }
};

TEST_F(FencedShim, the_tree_is_killed_after_the_lease_whatever_its_own_grace_period) {
  const auto tree = start_then_fence(short_ms);
  EXPECT_EQ(finished().cause, Cause::fenced);
  EXPECT_EQ(count_alive(tree), 0);
  EXPECT_EQ(must(machine->observe(key)).survivors, 0);
}

TEST_F(FencedShim, it_is_told_to_stop_before_it_is_killed) {
  start(launch_of("sleep 600 & trap 'echo told; exit' TERM; echo up; wait"));
  ASSERT_TRUE(logs("up"));
  set_fence({scratch / "lease", boot_millis(), long_ms});
  EXPECT_EQ(finished().cause, Cause::fenced);
  EXPECT_TRUE(logs("told"));
}

TEST_F(FencedShim, a_renewal_keeps_it_running) {
  const auto tree = start_tree({});
  const Fence fence = fence_for(short_ms);
  renew(0, boot_millis() + long_ms);
  set_fence(fence);
  outlast(fence);
  EXPECT_EQ(count_alive(tree), 3);
  EXPECT_EQ(state().phase, Phase::running);
}

TEST_F(FencedShim, a_lease_that_was_won_back_after_a_break_does_not_count) {
  const auto tree = start_tree({});
  const Fence fence = fence_for(0);
  renew(fence.until_ms + 1, boot_millis() + long_ms);
  set_fence(fence);
  EXPECT_TRUE(dies(tree));
}

TEST_F(FencedShim, a_launch_that_comes_after_its_lease_starts_nothing) {
  Launch launch = launch_of("touch started");
  launch.fence = fence_for(-1);
  start(launch);
  const State last = finished();
  EXPECT_EQ(last.cause, Cause::fenced);
  EXPECT_EQ(last.main.pid, 0);
  EXPECT_FALSE(exists(scratch / "started"));
}

TEST_F(FencedShim, the_lease_cuts_short_a_stop_that_is_under_way) {
  const auto tree = start_then_fence(2000);
  stop(long_ms);
  EXPECT_TRUE(dies(tree));
}

TEST_F(FencedShim, the_tree_is_killed_though_the_shim_is_frozen) {
  const auto tree = start_then_fence(2000);
  const Identity shim = state().shim;
  send_signal(shim, SIGSTOP);
  EXPECT_TRUE(dies(tree));
  send_signal(shim, SIGCONT);
  EXPECT_EQ(finished().cause, Cause::fenced);
}

TEST_F(FencedShim, the_whole_tree_dies_with_the_shim) {
  const auto tree = start_tree(fence_for(long_ms));
  const Identity watcher = await_guard();
  kill_and_wait(state().shim);
  EXPECT_TRUE(dies(tree));
  EXPECT_TRUE(dies({watcher}));
}

TEST_F(FencedShim, the_process_group_dies_even_if_the_guard_cannot_act) {
  const auto tree = start_tree(fence_for(long_ms));
  const Identity watcher = await_guard();
  send_signal(watcher, SIGSTOP);
  kill_and_wait(state().shim);
  EXPECT_TRUE(dies({tree[0], tree[1]}));
  send_signal(watcher, SIGCONT);
}

TEST_F(FencedShim, a_guard_that_is_killed_is_replaced_and_the_program_runs_on) {
  const auto tree = start_tree(fence_for(long_ms));
  const Identity first = await_guard();
  kill_and_wait(first);
  EXPECT_NE(await_guard(), first);
  EXPECT_EQ(count_alive(tree), 3);
  kill_and_wait(state().shim);
  EXPECT_TRUE(dies(tree));
}

TEST_F(FencedShim, a_lifted_fence_leaves_it_running_without_lease_or_shim) {
  const auto tree = start_then_fence(long_ms);
  set_fence({});
  EXPECT_FALSE(guard());
  kill_and_wait(state().shim);
  outlast(fence_for(0));
  EXPECT_EQ(count_alive(tree), 3);
}

TEST_F(FencedShim, a_program_that_ends_by_itself_is_not_held_up_by_its_guard) {
  Launch launch = launch_of("exit 3");
  launch.fence = fence_for(long_ms);
  start(launch);
  EXPECT_EQ(finished().exit_code, 3);
  EXPECT_EQ(must(machine->observe(key)).survivors, 0);
}

TEST_F(FencedShim, a_lease_from_another_boot_or_half_written_is_no_lease) {
  const std::string path = scratch / "lease";
  renew(1, 2);
  ASSERT_EQ(read_lease(path).value().until_ms, 2);
  const std::string good = test::read_file(path);
  std::string torn = good;
  torn[boot_id().size() + 3] = '9';
  std::string foreign = good;
  foreign[0] = foreign[good.size() / 2] = 'x';
  for (const std::string& bytes : {torn, foreign, good.substr(0, good.size() - 1)}) {
    EXPECT_FALSE(read_lease(test::write_file(path, bytes))) << bytes;
  }
}

}  // namespace
}  // namespace keelson::shim
