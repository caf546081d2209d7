#include "controllers/shim/log_files.h"
#include "tests/controllers/shim/fixture.h"

namespace keelson::shim {
namespace {

std::string numbered_lines(int first, int last) {
  std::string text;
  for (int number = first; number <= last; ++number) text += std::to_string(number) + "\n";
  return text;
}

TEST_F(Shim, rotation_bounds_the_log_and_keeps_its_newest_lines_whole) {
  Launch launch = launch_of("seq 20000");
  launch.log_file_bytes = 1000;
  start(launch);
  finished();
  const std::string kept = log();
  EXPECT_EQ(log_file_starts(log_directory()).size(), 3);
  EXPECT_GT(kept.size(), 2000);
  EXPECT_LT(kept.size(), 3100);
  EXPECT_EQ(kept, numbered_lines(std::stoi(kept), 20000));
}

TEST_F(Shim, output_with_no_newline_is_rotated_too) {
  Launch launch = launch_of("head -c 3000000 /dev/zero");
  launch.log_file_bytes = 50'000;
  start(launch);
  finished();
  EXPECT_LT(log().size(), 400'000);
  EXPECT_EQ(process::LogReader(log_directory()).end(), 3'000'000);
}

TEST_F(Shim, a_later_run_continues_the_log) {
  Launch launch = launch_of("echo again");
  start(launch);
  finished();
  launch.run = 2;
  start(launch);
  finished();
  EXPECT_EQ(log(), "again\nagain\n");
}

// Supervisor/supervisor#240
TEST_F(Shim, a_deleted_log_file_is_replaced_and_the_program_never_blocks) {
  Launch launch = launch_of(
      "echo before; until [ -e go ]; do sleep 0.02; done; echo after;"
      "until [ -e more ]; do sleep 0.02; done; seq 100000");
  launch.log_file_bytes = 4096;
  start(launch);
  ASSERT_TRUE(logs("before"));
  std::filesystem::remove_all(log_directory());
  test::write_file(scratch / "go", "");
  ASSERT_TRUE(logs("after"));
  test::write_file(scratch / "more", "");
  EXPECT_EQ(finished().exit_code, 0);
  EXPECT_THAT(log(), testing::EndsWith("99999\n100000\n"));
}

TEST_F(Shim, output_is_drained_when_it_cannot_be_written) {
  test::write_file(log_directory(), "a file where the directory should be");
  start(launch_of("seq 200000"));
  EXPECT_EQ(finished().exit_code, 0);
}

TEST_F(Shim, a_follower_gets_every_byte_across_rotations) {
  Launch launch = launch_of("seq 60000 | while read line; do echo $line; done");
  launch.log_file_bytes = 2000;
  launch.log_files = 1000;
  process::LogReader reader(log_directory());
  reader.seek(0);
  start(launch);
  std::string text;
  for (bool ended = false, more = true; !ended || more;) {
    ended = !must(machine->is_supervised(key));
    const std::string bytes = must(reader.read());
    text += bytes;
    more = !bytes.empty();
  }
  EXPECT_TRUE(text == numbered_lines(1, 60000));
}

class LogFiles : public testing::Test {
 protected:
  void put(int64_t start, std::string_view bytes) {
    test::write_file(log_file_path(scratch.path(), start), bytes);
  }
  std::string rest() {
    std::string text;
    for (std::string more; !(more = must(reader.read())).empty();) text += more;
    return text;
  }

  test::ScratchDir scratch;
  process::LogReader reader{scratch.path()};
};

TEST_F(LogFiles, last_lines_are_counted_across_files) {
  put(10, "a\nb");
  put(13, "b\nc\n");
  const std::vector<std::string> expected{"", "c\n", "bb\nc\n", "a\nbb\nc\n", "a\nbb\nc\n"};
  for (size_t lines = 0; lines < expected.size(); ++lines) {
    reader.seek_last_lines(static_cast<int64_t>(lines));
    EXPECT_EQ(rest(), expected[lines]) << lines;
  }
}

TEST_F(LogFiles, a_reader_is_told_of_a_gap_and_can_go_on_after_it) {
  put(0, "a\n");
  put(50, "z\n");
  reader.seek(0);
  EXPECT_EQ(must(reader.read()), "a\n");
  EXPECT_EQ(test::code_of(reader.read()), Code::compacted);
  reader.seek(reader.offset());
  EXPECT_EQ(reader.offset(), 50);
  EXPECT_EQ(rest(), "z\n");
}

TEST_F(LogFiles, a_follower_waits_when_the_newest_file_is_deleted) {
  put(0, "a\n");
  put(2, "b\n");
  reader.seek(0);
  EXPECT_EQ(rest(), "a\nb\n");
  std::filesystem::remove(log_file_path(scratch.path(), 2));
  EXPECT_EQ(rest(), "");
  put(4, "c\n");
  EXPECT_EQ(rest(), "c\n");
}

TEST_F(LogFiles, a_follower_is_told_when_an_emptied_log_begins_again) {
  put(0, "a long line\n");
  reader.seek(reader.end());
  put(0, "");
  EXPECT_EQ(rest(), "");
  put(0, "new\n");
  EXPECT_EQ(test::code_of(reader.read()), Code::compacted);
}

TEST_F(LogFiles, an_offset_from_an_erased_log_starts_over) {
  put(0, "new\n");
  reader.seek(1000);
  EXPECT_EQ(rest(), "new\n");
}

}  // namespace
}  // namespace keelson::shim
