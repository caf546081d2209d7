#include "store/inspect.h"
#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

// A killed store whose one live log holds 1,000 synced records.
class DamagedLog : public StoreTest {
 protected:
  void SetUp() override {
    open();
    for (int i = 0; i < 1000; ++i) revisions.push_back(put(key(i), std::string(80, 'v')));
    kill();
    log = files_ending(".log").back();
    bytes = read_file(log);
  }

  static std::string key(int i) { return fmt::format("key-{:04}", i); }
  // Where record `i` starts: the end of the value before it.
  size_t start_of(int i) const {
    return bytes.find(std::string(80, 'v'), bytes.find(key(i - 1))) + 80;
  }

  void expect_refusal() {
    const auto before = all_files();
    const auto opened = open_store(options);
    ASSERT_EQ(code_of(opened), Code::corrupt);
    EXPECT_THAT(opened.error().message, HasSubstr(path().string()));
    EXPECT_THAT(opened.error().message, HasSubstr("Restore a backup"));
    EXPECT_TRUE(all_files() == before) << "a refusal changed the files";
  }

  std::vector<Revision> revisions;
  Path log;
  std::string bytes;
};

TEST_F(DamagedLog, whole_it_gives_every_write_at_its_revision) {
  open();
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(must(store->get(key(i)))->mod_revision, revisions[i]);
}

TEST_F(DamagedLog, a_flipped_bit_in_a_value_is_refused) {
  must(flip_bit(log, bytes.find(key(500)) + 20));
  expect_refusal();
}

TEST_F(DamagedLog, a_flipped_bit_in_a_length_is_refused) {
  must(flip_bit(log, start_of(900) + 5, 6));
  expect_refusal();
}

TEST_F(DamagedLog, a_zeroed_header_is_refused) {
  for (const int record : {1, 300, 900, 999}) {
    write_file(log, std::string(bytes).replace(start_of(record), 7, 7, '\0'));
    expect_refusal();
  }
}

TEST_F(DamagedLog, a_log_cut_short_is_refused) {
  for (const size_t size : {start_of(500), start_of(999) + 30, size_t{0}}) {
    write_file(log, bytes.substr(0, size));
    expect_refusal();
  }
}

TEST_F(DamagedLog, a_missing_file_is_refused) {
  for (const Path& file : {log, path() / "HEAD", path() / "FORMAT", path() / "db" / "CURRENT"}) {
    rename(file, scratch / "aside");
    expect_refusal();
    rename(scratch / "aside", file);
  }
}

TEST_F(DamagedLog, a_torn_write_that_was_never_acknowledged_is_dropped) {
  const std::string last = bytes.substr(start_of(999), start_of(1000) - start_of(999));
  for (const std::string& torn :
       {last.substr(0, 3), last.substr(0, 60), last.substr(0, 60) + std::string(99, '\0')}) {
    const ScratchDir copy;
    std::filesystem::copy(options.directory, copy.path(), std::filesystem::copy_options::recursive);
    write_file(copy / "store/db" / log.filename(), bytes.substr(0, start_of(1000)) + torn);
    EXPECT_EQ(must(open_store({.directory = copy.path()}))->status().keys, 1000);
  }
}

TEST_F(DamagedLog, salvage_reads_around_the_damage_and_names_what_is_lost) {
  must(flip_bit(log, bytes.find(key(500)) + 20));
  const auto before = all_files();
  const auto salvaged = must(inspect_store({.path = path(), .salvage = true}));
  ASSERT_EQ(salvaged->losses().size(), 1);
  const Loss& loss = salvaged->losses()[0];
  EXPECT_EQ(loss.first, revisions[500]);
  EXPECT_LT(loss.last, revisions[999]);
  for (int i = 0; i < 1000; ++i) {
    const bool lost = revisions[i] >= loss.first && revisions[i] <= loss.last;
    ASSERT_EQ(must(salvaged->view().range({.keys = {key(i)}})).count, lost ? 0 : 1) << i;
  }
  EXPECT_TRUE(all_files() == before);
}

TEST_F(DamagedLog, salvage_needs_no_manifest) {
  remove(path() / "db" / "CURRENT");
  const auto before = all_files();
  const auto salvaged = must(inspect_store({.path = path(), .salvage = true}));
  EXPECT_EQ(must(salvaged->view().range({.keys = KeyRange::all()})).count, 1000);
  EXPECT_TRUE(all_files() == before);
}

TEST_F(DamagedLog, salvage_loses_one_block_of_a_damaged_table_file) {
  open();
  store.reset();
  const Path table = files_ending(".sst").back();
  must(flip_bit(table, read_file(table).find(key(500))));
  expect_refusal();
  const auto salvaged = must(inspect_store({.path = path(), .salvage = true}));
  ASSERT_EQ(salvaged->losses().size(), 1);
  const Loss& loss = salvaged->losses()[0];
  const int64_t lost = loss.last.value - loss.first.value + 1;
  EXPECT_LT(lost, 50);
  int64_t kept = 0;
  must(salvaged->view().scan([&](Event&&) { return ++kept, Result<>(); }));
  EXPECT_EQ(kept, 1000 - lost);
}

using Opening = StoreTest;

TEST_F(Opening, a_second_opener_is_refused_under_any_name) {
  open();
  create_directory_symlink(options.directory, scratch / "alias");
  const auto second = open_store({.directory = scratch / "alias"});
  ASSERT_EQ(code_of(second), Code::in_use);
  EXPECT_THAT(second.error().message, HasSubstr("in use"));
  put("still works");
}

TEST_F(Opening, a_newer_format_is_refused_untouched) {
  open();
  store.reset();
  write_file(path() / "FORMAT", "keelson format 2\n");
  const auto before = all_files();
  const auto opened = open_store(options);
  ASSERT_EQ(code_of(opened), Code::unsupported);
  EXPECT_THAT(opened.error().message, HasSubstr("newer Keelson"));
  EXPECT_TRUE(all_files() == before);
}

TEST_F(Opening, the_id_stays_and_only_the_owner_can_read_the_files) {
  open();
  const uint64_t id = store->status().store_id;
  put("k");
  open();
  EXPECT_EQ(store->status().store_id, id);
  using std::filesystem::perms;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch.path())) {
    EXPECT_EQ(entry.status().permissions() & (perms::group_all | perms::others_all), perms::none)
        << entry.path();
  }
}

TEST_F(Opening, a_missing_store_is_not_made_unless_asked_for) {
  options.create_if_missing = false;
  EXPECT_EQ(code_of(open_store(options)), Code::not_found);
  EXPECT_FALSE(exists(options.directory));
}

TEST_F(Opening, small_commits_overwrite_the_log_rather_than_grow_it) {
  open();
  put("first");
  const auto size = file_size(files_ending(".log").back());
  for (int i = 0; i < 100; ++i) put("k");
  EXPECT_EQ(file_size(files_ending(".log").back()), size);
}

}  // namespace
}  // namespace keelson::test
