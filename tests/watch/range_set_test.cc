#include "watch/range_set.h"

#include <list>
#include <set>

#include "tests/support/check.h"

namespace keelson::test {
namespace {

TEST(RangeSet, finds_exactly_the_ranges_that_contain_a_key) {
  std::mt19937_64 random(seed());
  const auto draw_key = [&] { return std::to_string(random() % 200); };
  std::list<KeyRange> ranges;
  watch::RangeSet set;
  for (int step = 0; step < 2000; ++step) {
    const auto [low, high] = std::minmax({draw_key(), draw_key()});
    const std::array ends{std::string(), std::string(1, '\0'), high + "!", low + "5"};
    set.add(ranges.emplace_back(KeyRange{low, ends.at(random() % ends.size())}));
    if (random() % 5 < 4) {
      const auto doomed =
          std::next(ranges.begin(), static_cast<ptrdiff_t>(random() % ranges.size()));
      set.remove(*doomed);
      ranges.erase(doomed);
    }

    const std::string key = draw_key();
    std::multiset<const KeyRange*> expected;
    for (const KeyRange& range : ranges) {
      if (range.contains(key)) expected.insert(&range);
    }
    std::multiset<const KeyRange*> found;
    set.find(key, [&](const KeyRange& range) { found.insert(&range); });
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace keelson::test
