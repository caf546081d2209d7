#include "store/backup/snapshot.h"

#include "store/backup/backup.h"
#include "store/backup/bolt_writer.h"
#include "store/backup/snapshot_format.h"
#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"

namespace keelson::test {
namespace {

using testing::HasSubstr;

TEST(Snapshot, holds_keys_leases_and_settings_exactly) {
  Site site;
  Store& store = site.open();
  const Lease lease = must(store.grant({-5}, std::chrono::seconds(90)));
  site.put("leased", "v", lease.id);
  site.put(std::string("\0\xff", 2), std::string("\0", 1));
  site.put("empty", "");
  site.put("large", std::string(3 << 20, 'x'));
  site.put("twice", "1");
  site.put("twice", "2");
  site.put("gone", "v");
  site.erase("gone");
  const Settings settings = {{"auth/authEnabled", "\x01"}, {"authUsers/a/b", "u"}, {"own", "o"}};
  for (const auto& [name, value] : settings) must(store.change_settings({{name, value}}));
  must(store.change_settings({{"recovery/rewind", "1 2"}}));

  const auto image = must(open_snapshot(site.backup()));
  EXPECT_TRUE(contents_of(*image) == contents_of(store));
  EXPECT_EQ(image->info().keys, 5);
  EXPECT_EQ(image->info().revision, store.head());
  EXPECT_EQ(image->info().store_id, store.status().store_id);
  EXPECT_EQ(image->info().settings, settings);
  EXPECT_EQ(image->info().leases, (LeaseTtls{{lease.id, lease.ttl}}));
}

TEST(Snapshot, of_an_empty_store_is_sound) {
  Site site;
  site.open();
  EXPECT_EQ(values_of(*must(open_snapshot(site.backup()))), Values());
}

TEST(Snapshot, with_several_levels_of_branches_is_read_back) {
  Site site;
  site.open();
  site.put_many("k", 110, std::string(17000, 'v'));  // One to a leaf.
  EXPECT_TRUE(contents_of(*must(open_snapshot(site.backup()))) == contents_of(*site.store));
}

TEST(Snapshot, is_of_one_revision_while_writes_and_compaction_go_on) {
  Site site;
  Store& store = site.open();
  site.put_many("k", 300, std::string(10000, 'a'));
  const Contents before = contents_of(store);
  std::string bytes;
  uint64_t expected_size = 0;
  must(write_snapshot(store, [&](std::string_view piece, uint64_t remaining) {
    if (bytes.empty()) expected_size = piece.size() + remaining;
    bytes += piece;
    EXPECT_LE(piece.size(), 1 << 20);
    EXPECT_EQ(bytes.size() + remaining, expected_size);
    site.put_many("k", 300, "newer");
    return store.compact(store.head());
  }));
  EXPECT_TRUE(contents_of(*must(open_snapshot(write_file(site.scratch / "s", bytes)))) == before);
}

TEST(Snapshot, that_is_cut_short_or_has_a_flipped_bit_anywhere_is_refused) {
  Site site;
  site.open();
  site.put("a", "1");
  const std::string sound = read_file(site.backup());
  const Path path = site.scratch / "damaged";
  for (size_t missing = 1; missing <= sound.size(); missing += missing < 40 ? 1 : 1016) {
    write_file(path, sound.substr(0, sound.size() - missing));
    EXPECT_EQ(code_of(open_snapshot(path)), Code::corrupt) << missing;
  }
  for (size_t from_end = 1; from_end <= sound.size(); from_end += 509) {
    must(
        flip_bit(write_file(path, sound), sound.size() - from_end, static_cast<int>(from_end % 8)));
    EXPECT_EQ(code_of(open_snapshot(path)), Code::corrupt) << from_end;
  }
}

TEST(Snapshot, with_a_cycle_of_pages_is_refused) {
  Site site;
  site.open();
  site.put_many("k", 3, std::string(17000, 'v'));
  std::string bytes = read_file(site.backup());
  bytes.resize(bytes.size() - 32);
  ASSERT_TRUE(open_snapshot(write_file(site.scratch / "bare", bytes), {.has_hash = false}));
  size_t branch = 0;
  while (bolt::load<bolt::PageHeader>(bytes, branch).kind != bolt::branch_page) branch += 4096;
  bytes.replace(branch + sizeof(bolt::PageHeader) + offsetof(bolt::BranchElement, child), 8,
                bolt::bytes_of(uint64_t{branch / 4096}));
  EXPECT_THAT(
      message_of(open_snapshot(write_file(site.scratch / "bare", bytes), {.has_hash = false})),
      HasSubstr("used twice"));
}

TEST(Snapshot, at_a_revision_that_leaves_no_room_is_refused) {
  const ScratchDir scratch;
  std::string bytes;
  const auto records = [](bolt::RecordVisitor visit) {
    return visit(snapshot_format::revision_key({int64_t{1} << 60}, 0), "");
  };
  must(bolt::write({{"key", records}}, [&](std::string_view pages, uint64_t) {
    bytes += pages;
    return Result<>();
  }));
  EXPECT_EQ(code_of(open_snapshot(write_file(scratch / "s", bytes), {.has_hash = false})),
            Code::unsupported);
}

TEST(Backup, is_private_even_over_a_public_file) {
  Site site;
  site.open();
  using std::filesystem::perms;
  std::filesystem::permissions(write_file(site.scratch / "backup.db", "old"), perms::all);
  EXPECT_EQ(std::filesystem::status(site.backup()).permissions(),
            perms::owner_read | perms::owner_write);
}

TEST(Backup, that_is_interrupted_leaves_the_earlier_file_and_nothing_else) {
  const ScratchDir scratch;
  write_file(scratch / "backup.db", "earlier");
  const auto before = files_under(scratch.path());
  write_file(scratch / ".backup.db.partial-0123", "left by a crash");
  const auto saved =
      save_snapshot(Files(), scratch / "backup.db", [&](SnapshotSink sink) -> Result<> {
        KEELSON_TRY(sink("half", 4));
        EXPECT_EQ(read_file(scratch / "backup.db"), "earlier");
        return fail(Code::unavailable, "the server has gone");
      });
  EXPECT_EQ(code_of(saved), Code::unavailable);
  EXPECT_EQ(files_under(scratch.path()), before);
}

TEST(Backup, to_one_path_twice_at_once_gives_one_whole_file) {
  const ScratchDir scratch;
  const Path path = scratch / "backup.db";
  must(save_snapshot(Files(), path, [&](SnapshotSink sink) {
    must(sink("slow", 4));
    must(save_snapshot(Files(), path, [](SnapshotSink other) { return other("quick", 0); }));
    return sink(" one", 0);
  }));
  EXPECT_EQ(read_file(path), "slow one");
}

TEST(Backup, never_replaces_what_is_not_a_file) {
  const ScratchDir scratch;
  std::filesystem::create_directory(scratch / "folder");
  const auto source = [](SnapshotSink sink) { return sink("bytes", 0); };
  EXPECT_EQ(code_of(save_snapshot(Files(), scratch / "folder", source)), Code::invalid_argument);
  EXPECT_EQ(code_of(save_snapshot(Files(), scratch / "none/b.db", source)), Code::not_found);
}

}  // namespace
}  // namespace keelson::test
