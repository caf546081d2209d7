// What a correct store may do must not be held against it.
#include "tests/tools/drill/check/rig.h"
#include "tools/drill/check/chronicle.h"

namespace keelson::drill {
namespace {

using SoundStore = LoadRig;
using How = Setback::How;

TEST_F(SoundStore, passes_through_kills_and_compactions) {
  serve();
  start_load();
  for (int round = 0; round < 2; ++round) {
    await_writes();
    server->stop(SIGKILL);
    server->start();
    await_writes();
    std::ignore = load->compact();
  }
  EXPECT_EQ(failed(), Names{}) << said;
  EXPECT_EQ(history.round().verdicts.size(), 5);
}

TEST_F(SoundStore, passes_when_outcomes_are_unknown) {
  serve();
  auto tries = std::make_shared<std::atomic<int>>(0);
  kv.on_write = [this, tries](Txn txn) -> Result<Outcome> {
    const int fate = ++*tries % 7;
    if (fate > 1) return kv.real->commit(std::move(txn));
    if (fate == 1) std::ignore = kv.real->commit(std::move(txn));
    return fail(Code::unavailable, "the request or its answer was lost");
  };
  start_load();
  await_count("writes whose answer was lost", 10);
  EXPECT_EQ(failed(), Names{}) << said;
}

TEST_F(SoundStore, passes_through_restores_of_any_backup) {
  serve();
  start_load();
  await_writes();
  const SavePoint first = save([&] { keelson({"backup", backup}); });
  await_writes();
  const SavePoint second = save([&] { keelson({"backup", scratch / "later.db"}); });
  await_writes();
  go_back({.to = first}, [&] { keelson({"restore", backup, "--replace"}); });
  await_writes();
  go_back({.to = second}, [&] { keelson({"restore", scratch / "later.db", "--replace"}); });
  await_writes();
  go_back({.to = first, .may_fail = true}, [] {});
  EXPECT_EQ(failed(), Names{}) << said;
}

TEST_F(SoundStore, passes_when_an_archive_lacks_the_last_moment) {
  serve({"--archive", scratch / "archive"});
  start_load();
  await_writes(200);
  ASSERT_TRUE(test::eventually([&] { return open_archive(scratch / "archive").has_value(); }));
  go_back({.max_loss = std::chrono::seconds(10)},
          [&] { keelson({"restore", scratch / "archive", "--replace"}); });
  await_writes();
  EXPECT_EQ(failed(), Names{}) << said;
}

TEST_F(SoundStore, passes_through_a_copy_put_back_and_a_rewind) {
  serve();
  start_load();
  await_writes();
  server->stop(SIGKILL);
  remove(data / "keelson.sock");
  const SavePoint copied = save([&] { test::copy_over(data, scratch / "copy"); });
  server->start();
  await_writes();
  go_back({How::copy, copied}, [&] { test::copy_over(scratch / "copy", data); });
  await_writes();

  Revision target;
  const SavePoint marked = save([&] { target = load->revision(); });
  await_writes();
  load->begin_going_back({How::rewind, marked});
  keelson({"rewind", "--to", std::to_string(target.value)});
  test::must(load->end_going_back());
  await_writes();
  EXPECT_EQ(failed(), Names{}) << said;
}

TEST_F(SoundStore, a_load_with_one_key_is_refused) {
  options.keys = 1;
  EXPECT_THAT(test::message_of(Load::start(kv, options, history)),
              testing::HasSubstr("keys must be from 2"));
}

TEST(Chronicle, forgets_the_distant_past) {
  Chronicle chronicle({}, {1});
  const auto writes = static_cast<int64_t>(2 * Chronicle::min_kept_commits);
  for (int64_t id = 1; id <= writes; ++id) {
    ASSERT_FALSE(chronicle.append({.id = id,
                                   .receipt = "w1",
                                   .key = "k1",
                                   .ended = std::chrono::milliseconds(10 * id),
                                   .revision = {id + 1}}));
  }
  EXPECT_EQ(chronicle.tail(std::chrono::hours(1)).writes.size(), Chronicle::min_kept_commits);
}

}  // namespace
}  // namespace keelson::drill
