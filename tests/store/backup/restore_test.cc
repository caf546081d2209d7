#include "store/backup/backup.h"
#include "store/backup/snapshot.h"
#include "store/builder.h"
#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"
#include "watch/hub.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Restore, keeps_versions_and_create_revisions_but_fails_old_compare_and_swaps) {
  Site site;
  site.open();
  site.put("a", "1");
  const Revision seen = site.put("a", "2");
  const Contents saved = contents_of(*site.store);
  const uint64_t id = site.store->status().store_id;
  const Path backup = site.backup();
  site.destroy();

  EXPECT_EQ(must(site.restore({backup})).keys, 1);
  Store& store = site.open();
  EXPECT_EQ(contents_of(store), saved);
  EXPECT_EQ(store.status().store_id, id);
  EXPECT_FALSE(must(store.commit(Txn{}.if_unchanged("a", seen).put("a", "3"))).succeeded);
  EXPECT_EQ(code_of(store.range({.keys = {"a"}, .revision = seen})), Code::compacted);
}

// etcd-io/etcd#16028
TEST(Restore, tells_a_watcher_from_the_lost_future_to_list_again) {
  for (const Time now : {FakeClock::start, Time()}) {
    Site site;
    site.clock->set(now);
    site.open();
    site.put("kept", "v");
    const Path backup = site.backup();
    Revision followed;
    for (int write = 0; write < 50; ++write) followed = site.put("x", "lost");

    must(site.restore({backup}));
    Store& store = site.open();
    for (int write = 0; write < 60; ++write) site.put("kept", "v");
    const auto hub = make_watch_hub(store);
    const auto watcher =
        must(hub->watch({.keys = KeyRange::all(), .start = followed.next()}, [] {}));
    const WatchUpdate update = must(watcher->poll());
    EXPECT_TRUE(update.compacted);
    EXPECT_TRUE(update.batches.empty());
    EXPECT_EQ(values_of(store), (Values{{"kept", "v"}}));
    EXPECT_GT(store.head(), followed);
  }
}

// k3s-io/k3s#8824
TEST(Restore, from_a_damaged_snapshot_leaves_the_target_untouched) {
  Site site;
  site.open();
  site.put("a", "1");
  const std::string sound = read_file(site.backup());
  site.close();
  std::string flipped = sound;
  flipped[sound.size() / 2 + 1000] ^= 1;
  const auto before = files_under(site.options.directory);
  const std::map<std::string, std::string> reasons = {
      {sound.substr(0, sound.size() / 2), "cut short"},
      {sound.substr(0, sound.size() - 32), "does not end in a hash"},
      {"", "is empty"},
      {"apiVersion: v1\n", "does not start like an etcd snapshot"},
      {flipped, "do not match its hash"}};
  for (const auto& [bytes, reason] : reasons) {
    const Path damaged = write_file(site.scratch / "damaged.db", bytes);
    EXPECT_THAT(message_of(site.restore({damaged})), HasSubstr(reason));
    EXPECT_EQ(files_under(site.options.directory), before);
    EXPECT_FALSE(restore_from({damaged}, {.directory = site.scratch / "new"}));
    EXPECT_FALSE(exists(site.scratch / "new"));
  }
}

// etcd-io/etcd#11157
TEST(Restore, and_verify_never_change_the_snapshot) {
  using std::filesystem::perms;
  Site site;
  site.open();
  site.put("a", "1");
  const Path shelf = site.scratch / "shelf";
  create_directory(shelf);
  const Path backup = site.backup("shelf/backup.db");
  const auto before = files_under(shelf);
  EXPECT_EQ(must(verify({backup})).latest.keys, 1);
  must(site.restore({backup}));
  permissions(backup, perms::owner_read);
  permissions(shelf, perms::owner_read | perms::owner_exec);
  EXPECT_TRUE(site.restore({backup}));
  permissions(shelf, perms::owner_all);
  EXPECT_EQ(files_under(shelf), before);
}

class WithoutLeases final : public Image {
 public:
  explicit WithoutLeases(const Image& whole) : whole_(whole), info_(whole.info()) {
    info_.leases.clear();
  }
  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] Result<> scan(EntryVisitor visit) const override { return whole_.scan(visit); }

 private:
  const Image& whole_;
  ImageInfo info_;
};

// kubernetes/kubernetes#86812
TEST(Restore, lets_a_leased_key_go_within_one_ttl) {
  Site site;
  const LeaseId lease = must(site.open().grant({}, 15s)).id;
  site.put("/registry/masterleases/a", "v", lease);
  const Path whole = site.backup();
  const Path leaseless = site.scratch / "leaseless.db";
  must(save_image(Files(), leaseless, WithoutLeases(*must(open_snapshot(whole)))));

  for (const Path& backup : {whole, leaseless}) {
    must(site.restore({backup}));
    Store& store = site.open();
    EXPECT_EQ(values_of(store).size(), 1);
    EXPECT_EQ(must(store.lease(lease, false)).ttl, backup == whole ? 15s : min_lease_ttl);
    EXPECT_EQ(code_of(store.renew(lease)), Code::lease_not_found);
    site.clock->advance(15s + 1ms);
    EXPECT_TRUE(eventually([&] { return values_of(store).empty(); }));
  }
}

// benbjohnson/litestream#781
TEST(Restore, into_an_empty_directory_is_not_a_first_run) {
  Site site;
  site.options.count_from_one = true;
  site.open();
  for (const char* key : {"a", "b"}) {
    const Revision head = site.put(key, "v");
    const Path backup = site.backup();
    site.destroy();
    must(site.restore({backup}));
    EXPECT_GT(site.open().head(), head);
  }
  EXPECT_EQ(values_of(*site.store), (Values{{"a", "v"}, {"b", "v"}}));
}

TEST(Restore, refuses_a_store_in_use_and_one_that_it_may_not_replace) {
  Site site;
  site.open();
  const Path backup = site.backup();
  site.put("a", "1");
  EXPECT_EQ(code_of(restore_from({backup}, site.restore_options())), Code::in_use);
  EXPECT_EQ(code_of(restore_from({site.options.directory}, {.directory = site.scratch / "copy"})),
            Code::in_use);
  site.close();
  EXPECT_EQ(code_of(restore_from({backup}, {.directory = site.options.directory})),
            Code::already_exists);
  EXPECT_EQ(values_of(site.open()), (Values{{"a", "1"}}));
}

TEST(Restore, keeps_the_replaced_store_and_all_else_in_the_directory) {
  Site site;
  site.open();
  const Path backup = site.backup();
  site.put("lost", "v");
  const Path volume = write_file(site.options.directory / "volumes/v/data", "precious");
  ASSERT_TRUE(exists(site.options.directory / "store/RESERVE"));
  const Path first = must(site.restore({backup})).replaced;
  EXPECT_FALSE(exists(first / "RESERVE"));
  const Path second = must(site.restore({backup})).replaced;
  EXPECT_NE(first, second);
  EXPECT_EQ(values_of(site.open()), Values());
  EXPECT_EQ(read_file(volume), "precious");

  must(site.restore({first}));
  EXPECT_EQ(values_of(site.open()), (Values{{"lost", "v"}}));
}

TEST(Restore, starts_above_the_replaced_store_whatever_the_clock_says) {
  Site site;
  site.open();
  const Path backup = site.backup();
  site.clock->advance(24h * 365);
  site.open();
  const Revision lost = site.put("a", "1");
  site.clock->set(Time());
  EXPECT_GT(must(site.restore({backup})).head, lost);
}

TEST(Restore, carries_over_the_key_of_kube_apiservers_compactor) {
  Site site;
  site.open();
  const Path without = site.backup("without.db");
  site.put("compact_rev_key", "1");
  const Path older = site.backup("older.db");
  site.put("compact_rev_key", "2");
  const Contents latest = contents_of(*site.store);
  for (const Path& backup : {without, older}) {
    must(site.restore({backup}));
    EXPECT_EQ(contents_of(site.open()), latest);
  }
}

TEST(Restore, does_not_let_a_removed_user_back_in_unless_told_to) {
  Site site;
  must(site.open().change_settings({{"authUsers/root", "r"}, {"authUsers/left", "l"}}));
  const Settings in_backup = site.store->settings();
  const Path backup = site.backup();
  must(site.store->change_settings(
      {{"authUsers/left", std::nullopt}, {"auth/authEnabled", "\x01"}}));
  const Settings in_force = site.store->settings();

  EXPECT_TRUE(must(site.restore({backup})).kept_users);
  EXPECT_EQ(site.open().settings(), in_force);

  site.close();
  RestoreOptions options = site.restore_options();
  options.users_from_backup = true;
  must(restore_from({backup}, options));
  EXPECT_EQ(site.open().settings(), in_backup);
}

TEST(Restore, takes_a_copy_of_a_directory_or_the_directory_itself) {
  Site site;
  site.open();
  const Revision written = site.put("a", "1");
  const Contents saved = contents_of(*site.store);
  site.close();
  const Path copy = site.scratch / "copy";
  copy_over(site.options.directory, copy);
  const auto before = files_under(copy);
  for (const Path& source : {copy, site.options.directory, store_path(site.options.directory)}) {
    must(site.restore({source}));
    EXPECT_EQ(contents_of(site.open()), saved);
    EXPECT_GT(must(site.store->get("a"))->mod_revision, written);
  }
  EXPECT_EQ(files_under(copy), before);
}

TEST(Restore, refuses_a_directory_that_holds_no_store) {
  Site site;
  write_file(site.scratch / "folder/notes.txt", "text");
  EXPECT_THAT(message_of(site.restore({site.scratch / "folder"})), HasSubstr("folder"));
  EXPECT_FALSE(site.restore({.path = site.scratch / "folder", .salvage = true}));
  EXPECT_FALSE(exists(site.options.directory));
}

TEST(Restore, does_not_choose_a_store_over_newer_data_of_etcd_beside_it) {
  Site site;
  site.open();
  site.close();
  const Path database = write_file(site.options.directory / "member/snap/db", "");
  last_write_time(database, last_write_time(database) + 1h);
  EXPECT_THAT(message_of(site.restore({site.options.directory})), HasSubstr("written later"));
  EXPECT_TRUE(site.restore({store_path(site.options.directory)}));
}

TEST(Restore, indexes_more_keys_than_one_batch_and_refuses_a_key_that_comes_twice) {
  for (const bool repeats : {false, true}) {
    Site site;
    const auto builder = must(build_store({.path = site.scratch / "built"}));
    Entry entry{.create_revision = {1}, .version = 1};
    constexpr int keys = 600;  // Of 32 KiB each.
    for (int index = 0; index < keys + int{repeats}; ++index) {
      entry.key = fmt::format("{:<32768}", index * 7 % keys);
      must(builder->add(entry));
    }
    EXPECT_EQ(code_of(builder->finish()),
              repeats ? std::optional(Code::duplicate_key) : std::nullopt);
    if (!repeats) {
      EXPECT_EQ(must(verify({site.scratch / "built"})).latest.keys, keys);
    }
  }
}

TEST(Restore, on_a_full_disk_leaves_the_old_store_and_no_litter) {
  Site site;
  site.open();
  site.put_many("k", 200, std::string(1000, 'v'));
  const Path backup = site.backup();
  site.close();
  const auto before = files_under(site.options.directory);
  const auto disk = make_fault_files(site.scratch.path(), seed());
  site.options.files = disk->files();
  disk->set_free_bytes(2000);
  EXPECT_EQ(code_of(site.restore({backup})), Code::disk_full);
  EXPECT_EQ(files_under(site.options.directory), before);
}

}  // namespace
}  // namespace keelson::test
