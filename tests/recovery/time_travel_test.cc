// A seeded mix of writes, watchers, crashes, copies, restores and rewinds, under good and bad
// clocks.
#include <array>
#include <random>

#include "store/backup/rewind.h"
#include "store/faults/fault_files.h"
#include "tests/support/past/site.h"
#include "watch/hub.h"

namespace keelson::test {
namespace {

// What an informer keeps. It outlives every opening of the store.
struct Cache {
  std::map<std::string, Entry> entries;
  Revision cursor;
  std::unique_ptr<Watcher> watcher;
};

std::string describe(const Event& event) {
  return event.type == Event::Type::put ? event.entry.key + "=" + event.entry.value + ";"
                                        : "-" + event.entry.key + ";";
}

class Journey {
 public:
  Journey(uint64_t journey_seed, bool dense) : random_(journey_seed) {
    site_.options.count_from_one = true;
    site_.options.dense = dense;
    start();
    for (Cache& cache : caches_) list(cache);
  }

  void step() {
    const auto draw = random_() % 100;
    if (draw < 45) return write();
    if (draw < 70) return follow(caches_[random_() % caches_.size()]);
    if (draw < 72) return compact();
    if (draw < 75) return rewind();
    if (draw < 79) return void(backups_.push_back(site_.backup(new_name())));
    if (draw < 83) stop();
    if (draw >= 83) crash();
    if (draw >= 86 && draw < 90) take_copy();
    if (draw >= 90 && draw < 95) put_copy_back();
    if (draw >= 95) restore();
    start();
  }

  std::vector<std::string> faults;
  int relists = 0;
  int resumed = 0;  // Watchers that went on after a reopening without listing again.

 private:
  std::string new_name() { return std::to_string(++counter_); }

  void start() {
    real_time_ += std::chrono::minutes(1 + random_() % 100);
    site_.clock->set(random_() % 3 == 0 ? Time() : real_time_);
    disk_ = make_fault_files(site_.scratch.path(), random_());
    site_.options.files = disk_->files();
    hub_ = make_watch_hub(site_.open());
    subscription_ = site_.store->subscribe([this](const auto& changes) {
      std::vector<const Event*> events;
      for (const Event& event : changes->events) events.push_back(&event);
      witness(events);
    });
    if (expected_ && values_of(*site_.store) != *expected_) {
      faults.emplace_back("a crash lost an acknowledged write");
    }
  }

  void stop() {
    expected_ = values_of(*site_.store);
    for (Cache& cache : caches_) cache.watcher.reset();
    subscription_.reset();
    hub_.reset();
    site_.close();
  }

  void crash() {
    disk_->cut_power_after(0);
    stop();
    must(disk_->restore_power());
  }

  void take_copy() {
    copies_.push_back(site_.scratch / new_name());
    copy_over(site_.options.directory, copies_.back());
  }

  void put_copy_back() {
    if (copies_.empty()) return;
    copy_over(copies_[random_() % copies_.size()], site_.options.directory);
    expected_.reset();
  }

  void restore() {
    if (backups_.empty()) return;
    site_.options.files = Files();
    if (random_() % 2 == 0) site_.destroy();
    const Path backup = backups_[random_() % backups_.size()];
    std::filesystem::remove_all(must(site_.restore({backup})).replaced);
    expected_ = values_of(*must(open_source({backup})));
  }

  void write() {
    Txn txn;
    const uint64_t first = random_() % 8;
    for (uint64_t key = first; key <= first + random_() % 2; ++key) {
      txn = random_() % 4 == 0 ? std::move(txn).erase(std::to_string(key))
                               : std::move(txn).put(std::to_string(key), new_name());
    }
    marks_.push_back(must(site_.store->commit(std::move(txn))).revision);
  }

  void compact() {
    if (site_.store->floor() < site_.store->head()) must(site_.store->compact(site_.store->head()));
  }

  void rewind() {
    if (marks_.empty()) return;
    const Revision target =
        marks_[marks_.size() - 1 - random_() % std::min<size_t>(marks_.size(), 9)];
    if (const auto plan = plan_rewind(*site_.store, target, {})) {
      must(apply_rewind(*site_.store, *plan));
    }
  }

  void witness(const std::vector<const Event*>& events) {
    std::map<Revision, std::string> changes;
    for (const Event* event : events) changes[event->entry.mod_revision] += describe(*event);
    for (const auto& [revision, change] : changes) {
      const std::string& known = named_.try_emplace(revision, change).first->second;
      if (known != change) {
        faults.push_back(fmt::format("revision {} is both {} and {}", revision, known, change));
      }
    }
  }

  std::map<std::string, Entry> truth() {
    std::map<std::string, Entry> entries;
    for (Entry& entry : must(site_.store->range({.keys = KeyRange::all()})).entries) {
      entries[entry.key] = entry;
    }
    return entries;
  }

  void list(Cache& cache) {
    cache.cursor = site_.store->head();
    cache.entries = truth();
    cache.watcher.reset();
  }

  // Brings the cache up to date as a client would, and then compares it with the store.
  void follow(Cache& cache) {
    const bool reconnecting = !cache.watcher;
    const Revision head = site_.store->head();
    const bool from_earlier_run = cache.cursor < site_.store->term();
    if (reconnecting) {
      cache.watcher =
          must(hub_->watch({.keys = KeyRange::all(), .start = cache.cursor.next()}, [] {}));
    }
    // A cursor beyond the head is answered only once the store has started a run above it.
    if (cache.cursor > head) site_.put("settle", new_name());
    for (bool more = true; more;) {
      const WatchUpdate update = must(cache.watcher->poll());
      if (update.compacted) {
        ++relists;
        return list(cache);
      }
      for (const auto& batch : update.batches) apply(*batch, cache);
      cache.cursor = std::max(cache.cursor, update.through);
      more = update.more;
    }
    resumed += reconnecting && from_earlier_run ? 1 : 0;
    if (cache.entries != truth()) {
      faults.push_back(fmt::format("a cache at {} is wrong, and was not told", cache.cursor));
      list(cache);
    }
  }

  void apply(const EventBatch& batch, Cache& cache) {
    witness(batch.events);
    for (const Event* event : batch.events) {
      if (event->entry.mod_revision <= cache.cursor) faults.emplace_back("an event came twice");
      cache.entries.erase(event->entry.key);
      if (event->type == Event::Type::put) cache.entries[event->entry.key] = event->entry;
    }
  }

  std::mt19937_64 random_;
  std::map<Revision, std::string> named_;  // Every change that any opening has made.
  Site site_;
  std::shared_ptr<FaultFiles> disk_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<Subscription> subscription_;
  std::array<Cache, 4> caches_;
  std::vector<Path> backups_;
  std::vector<Path> copies_;
  std::vector<Revision> marks_;
  std::optional<Values> expected_;  // At the next start.
  Time real_time_ = FakeClock::start;
  int counter_ = 0;
};

TEST(TimeTravel, never_reuses_a_revision_and_leaves_no_watcher_wrong) {
  int relists = 0;
  int resumed = 0;
  for (uint64_t index = 0; index < 4; ++index) {
    Journey journey(seed() + index, false);
    for (int step = 0; step < 300; ++step) journey.step();
    EXPECT_THAT(journey.faults, testing::IsEmpty()) << "journey " << index;
    relists += journey.relists;
    resumed += journey.resumed;
  }
  EXPECT_GT(relists, 20);
  EXPECT_GT(resumed, 20);
}

// etcd's numbering has the fault that the test above guards against.
TEST(TimeTravel, is_seen_to_go_wrong_with_dense_revisions) {
  Journey journey(1, true);
  const auto reuses = testing::Contains(testing::HasSubstr("is both"));
  for (int step = 0; step < 2000 && !testing::Matches(reuses)(journey.faults); ++step)
    journey.step();
  EXPECT_THAT(journey.faults, reuses);
}

}  // namespace
}  // namespace keelson::test
