#include "controllers/shim/protocol.h"

#include <gmock/gmock.h>

namespace keelson::shim {
namespace {

TEST(Protocol, any_bytes_survive_a_round_trip) {
  const std::vector<std::string> command{"", "a b", "line\nbreak 3 x\n", std::string("\0\xff", 2)};
  Launch launch{.run = 7, .main = {.command = command}, .sidecars = {{.name = "a"}, {.name = "b"}}};
  launch.user.groups = {4, 27};
  const auto read = decode_launch(encode(launch));
  ASSERT_TRUE(read);
  EXPECT_EQ(read->main.command, command);
  EXPECT_EQ(read->user.uid, -1);
  EXPECT_EQ(encode(*read), encode(launch));
}

// Shims that are running wrote their records with an earlier build, so these bytes must stay valid.
TEST(Protocol, unknown_fields_are_ignored_and_missing_ones_default) {
  const auto state =
      decode_state("state/1 51 run 1 3\nlater 2 hi\nphase 1 1\nmain 9 pid 2 42\n\nx 0 \n\n");
  ASSERT_TRUE(state);
  EXPECT_EQ(state->run, 3);
  EXPECT_EQ(state->phase, Phase::running);
  EXPECT_EQ(state->main.pid, 42);
  EXPECT_EQ(state->exit_code, -1);
}

TEST(Protocol, a_newer_version_or_another_message_is_refused) {
  EXPECT_TRUE(decode_state("state/1 8 run 1 3\n\n"));
  EXPECT_FALSE(decode_state("state/2 8 run 1 3\n\n"));
  EXPECT_FALSE(decode_state(encode(Request{})));
}

TEST(Protocol, a_record_cut_short_anywhere_is_refused) {
  const std::string whole = encode(State{.run = 1, .notes = "notes"});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(decode_state(whole.substr(0, size))) << size;
  }
  EXPECT_FALSE(decode_state("state/1 -1 \n"));
  EXPECT_FALSE(decode_state("state/1 8 run 1 x\n\n"));
}

}  // namespace
}  // namespace keelson::shim
