#include "store/index.h"

#include <random>

#include "store/saved_index.h"
#include "tests/store/fixture.h"

namespace keelson::test {
namespace {

// The tree beside a map of lists, with enough keys for three levels.
class IndexModel : public testing::Test {
 protected:
  std::string draw_key() {
    const uint64_t number = random() % 12'000;
    return fmt::format("{}{}{}", number % 3 == 0 ? "/registry/pods/" : "", number,
                       std::string(number % 997 == 0 ? 100'000 : number % 4, '\xff'));
  }

  void change(const std::string& key, bool erased) {
    const store::Version version{head = head.next(), 0, 10, erased};
    const auto earlier = index.add(key, version, [](const auto& state) { return state; });
    if (random() % 10 == 0) return index.undo(key, earlier);
    model[key].push_back(version);
  }

  void compact() {
    floor = {floor.value + (head.value - floor.value) / 2};
    std::vector<std::pair<std::string, size_t>> dead;
    for (store::Index::Resume from = ""; from;) {
      from = index.visit_all(*from, [&](std::string_view key, const store::KeyHistory& history) {
        dead.emplace_back(key, history.count_dead({floor, floor}));
        return true;
      });
    }
    for (const auto& [key, count] : dead) index.drop_oldest(key, count);
  }

  void expect_agreement(const store::Index& tree) {
    const KeyRange keys = random() % 4 == 0 ? KeyRange::all() : KeyRange{draw_key(), draw_key()};
    const Revision revision{floor.value +
                            static_cast<int64_t>(random() % (head.value - floor.value + 1))};
    std::vector<std::pair<std::string, Revision>> expected;
    for (const auto& [key, versions] : model) {
      const auto after =
          std::ranges::upper_bound(versions, revision, {}, &store::Version::revision);
      if (keys.contains(key) && after != versions.begin() && !after[-1].erased) {
        expected.emplace_back(key, after[-1].revision);
      }
    }
    std::vector<std::pair<std::string, Revision>> found;
    for (store::Index::Resume from = keys.key; from;) {
      from = tree.visit_live(*from, keys, revision,
                             [&](std::string_view key, const store::Found& hit) {
                               found.emplace_back(key, hit.version.revision);
                               return random() % 500 != 0;
                             });
    }
    ASSERT_TRUE(found == expected) << "at revision " << revision.value;
    // Twice, since the second is answered from what the first remembered.
    for (int again = 0; again < 2; ++again) ASSERT_EQ(tree.count(keys, revision), expected.size());
  }

  std::mt19937_64 random{seed()};
  store::Index index;
  std::map<std::string, std::vector<store::Version>> model;
  Revision head;
  Revision floor{1};
};

TEST(SavedIndex, leaves_out_the_state_of_a_write_that_may_yet_be_undone) {
  const ScratchDir scratch;
  const auto database =
      must(store::Database::open({Files(), scratch / "db", store::DatabaseOptions::Mode::create}));
  const Entry durable{"k", "v", {2}, {5}, 3, {7}};
  store::Index index;
  store::Writes writes;
  writes.put(store::record_of(durable, {{5}}, {}));
  must(database->write(writes));
  index.add(store::record_of(durable, {{5}}, {}));
  index.add(store::record_of({.key = "k"}, {{6}}, {}));

  const auto epoch = std::make_shared<store::Epoch>(store::Epoch{database});
  must(store::save_index(Files(), scratch.path(), {&index, epoch, {5}}));
  store::Index loaded;
  must(load_index(Files(), scratch.path(), loaded));
  EXPECT_TRUE(loaded.find("k", {5})->state == (store::KeyState{{2}, 3, {7}}));
}

TEST_F(IndexModel, agrees_through_growth_undoing_compaction_saving_and_emptying) {
  for (int round = 0; round < 12; ++round) {
    for (int i = 0; i < 2500; ++i) change(draw_key(), random() % 12 < static_cast<uint64_t>(round));
    if (round % 3 == 2) compact();
    for (int i = 0; i < 4; ++i) ASSERT_NO_FATAL_FAILURE(expect_agreement(index));
  }

  const ScratchDir scratch;
  must(store::save_index(Files(), scratch.path(), {.index = &index, .head = head}));
  store::Index loaded;
  ASSERT_EQ(must(load_index(Files(), scratch.path(), loaded)), head);
  EXPECT_EQ(loaded.totals().bytes, index.totals().bytes);
  for (int i = 0; i < 4; ++i) expect_agreement(loaded);

  for (const auto& [key, versions] : model) {
    while (!versions.back().erased) change(key, true);
  }
  floor = head = head.next();
  compact();
  EXPECT_EQ(index.totals().versions, 0);
  EXPECT_EQ(index.totals().bytes + index.totals().live_bytes, 0);
  change("again", false);
  expect_agreement(index);
}

}  // namespace
}  // namespace keelson::test
