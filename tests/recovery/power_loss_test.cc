// The power fails at a random step of each kind of recovery work.
#include <spdlog/spdlog.h>

#include <algorithm>
#include <random>

#include "store/backup/backup.h"
#include "store/backup/rewind.h"
#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"

namespace keelson::test {
namespace {

class PowerLoss : public testing::Test {
 protected:
  // Every round would log its errors.
  PowerLoss() { spdlog::set_level(spdlog::level::off); }

  // Runs `work` on a disk that loses power, `rounds` times. Each round starts from
  // the files as they are now, and ends with `check`, which is told whether `work` succeeded.
  void lose_power(int rounds, const std::function<bool()>& work,
                  const std::function<void(bool)>& check) {
    site.close();
    const ScratchDir pristine;
    copy_over(site.scratch.path(), pristine / "site");
    uint64_t steps = 0;  // Round zero counts them, and loses power only afterwards.
    int interrupted = 0;
    for (int round = 0; round <= rounds && !HasFailure(); ++round) {
      SCOPED_TRACE(fmt::format("round {}", round));
      copy_over(pristine / "site", site.scratch.path());
      disk = make_fault_files(site.scratch.path(), random());
      site.options.files = disk->files();
      uint64_t before = 0;
      arm = [&] {
        before = disk->operations();
        // A quarter of the cuts fall around the end, where the work takes effect.
        const uint64_t choices = round % 4 == 0 ? std::min<uint64_t>(steps, 4) : steps;
        if (round > 0) disk->cut_power_after(steps - random() % (choices + 1));
      };
      const bool succeeded = work();
      if (round == 0) steps = disk->operations() - before;
      ASSERT_TRUE(succeeded || round > 0);
      interrupted += succeeded ? 0 : 1;
      disk->cut_power_after(0);
      site.close();
      must(disk->restore_power());
      check(succeeded);
      site.close();
    }
    EXPECT_GT(interrupted, rounds / 4);
  }

  std::mt19937_64 random{seed()};
  Site site;
  std::shared_ptr<FaultFiles> disk;
  std::function<void()> arm;  // The work calls this where it becomes worth interrupting.
};

TEST_F(PowerLoss, during_a_backup_leaves_a_whole_file_and_a_whole_store) {
  site.open();
  site.put_many("k", 50, "older");
  const Values older = values_of(*site.store);
  const Path backup = site.backup();
  site.put_many("k", 60, std::string(500, 'n'));
  Values newer;
  const auto work = [&] {
    site.open();
    site.put("last", std::to_string(random()));
    newer = values_of(*site.store);
    arm();
    return save_image(site.options.files, backup, *must(image_of(*site.store))).has_value();
  };
  lose_power(200, work, [&](bool saved) {
    const Values found = values_of(*must(open_snapshot(backup)));
    EXPECT_TRUE(found == newer || (!saved && found == older));
    EXPECT_TRUE(values_of(site.open()) == newer);
  });
}

TEST_F(PowerLoss, during_a_restore_leaves_the_old_store_or_the_new_and_never_loses_the_old) {
  site.open();
  site.put_many("k", 50, "backed up");
  const Values backed_up = values_of(*site.store);
  const Path backup = site.backup();
  site.put_many("k", 60, "later");
  const Values later = values_of(*site.store);
  const auto work = [&] {
    arm();
    return site.restore({backup}).has_value();
  };
  const auto holds_later = [&](const std::filesystem::directory_entry& item) {
    return item.path().filename().string().starts_with("store.replaced") &&
           values_of(*must(open_source({item.path()}))) == later;
  };
  lose_power(250, work, [&](bool restored) {
    const Values found = values_of(site.open());
    EXPECT_TRUE(found == backed_up || (!restored && found == later));
    if (found == later) must(site.restore({backup}));
    EXPECT_TRUE(std::ranges::any_of(std::filesystem::directory_iterator(site.options.directory),
                                    holds_later));
  });
}

TEST_F(PowerLoss, during_a_restore_into_an_empty_directory_leaves_no_store_or_a_whole_one) {
  site.open();
  site.put_many("k", 50, "backed up");
  const Values backed_up = values_of(*site.store);
  const Path backup = site.backup();
  site.destroy();
  const auto work = [&] {
    arm();
    return site.restore({backup}).has_value();
  };
  lose_power(100, work, [&](bool restored) {
    if (!exists(store_path(site.options.directory))) {
      EXPECT_FALSE(restored);
      must(site.restore({backup}));
    }
    EXPECT_TRUE(values_of(site.open()) == backed_up);
  });
}

TEST_F(PowerLoss, during_a_rewind_leaves_it_undone_or_finished_at_the_next_start) {
  site.open();
  // Each value fills a part.
  for (const char* key : {"a", "b"}) site.put(key, std::string(rewind_part_bytes * 2 / 3, 'o'));
  const Revision target = site.store->head();
  const Values then = values_of(*site.store);
  for (const char* key : {"a", "b", "c"}) site.put(key, "new");
  const Values now = values_of(*site.store);
  int finished_at_start = 0;
  const auto work = [&] {
    const RewindPlan plan = must(plan_rewind(site.open(), target, {}));
    arm();
    return apply_rewind(*site.store, plan).has_value();
  };
  lose_power(30, work, [&](bool rewound) {
    finished_at_start += must(finish_rewind(site.open())) ? 1 : 0;
    const Values found = values_of(*site.store);
    EXPECT_TRUE(found == then || (!rewound && found == now));
  });
  EXPECT_GT(finished_at_start, 0);
}

TEST_F(PowerLoss, while_archiving_loses_nothing_that_was_shipped_and_needs_no_repair) {
  site.archive.min_log_bytes = 1;
  site.open();
  std::map<Revision, Values> shipped;
  const auto work = [&] {
    site.open();
    shipped.clear();
    arm();
    site.start_archiver();
    for (int write = 0; write < 4; ++write) {
      // Large enough that snapshots keep falling due.
      const auto put = site.store->commit(Txn{}.put("k", std::string(70000 + write, 'v')));
      if (!put || !site.archiver->flush()) return false;
      shipped[put->revision] = values_of(*site.store);
    }
    return true;
  };
  lose_power(100, work, [&](bool) {
    const auto expect_shipped = [&] {
      for (const auto& [revision, values] : shipped) {
        EXPECT_TRUE(values_of(*must(open_source({site.archive.directory, revision}))) == values);
      }
    };
    expect_shipped();
    site.open();
    const Revision after = site.put("after", "v");
    must(site.start_archiver().flush());
    shipped[after] = values_of(*site.store);
    site.close();
    must(verify({site.archive.directory}));
    expect_shipped();
  });
}

}  // namespace
}  // namespace keelson::test
