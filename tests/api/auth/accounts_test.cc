#include "api/auth/accounts.h"

#include <random>

#include "api/auth/passwords.h"
#include "tests/support/check.h"

namespace keelson::auth {
namespace {

using namespace std::string_literals;
using test::must;

TEST(RangeSets, cover_a_range_exactly_when_they_hold_each_of_its_keys) {
  // Every gap between two of the bounds holds one of the keys.
  const std::vector<std::string> bounds = {"a", "a\0"s, "b", "b\0"s, "c", "d"};
  const std::vector<std::string> keys = {"a", "a\0"s, "aa", "b", "b\0"s, "bb", "c", "cc", "d", "z"};
  std::mt19937_64 random(test::seed());
  const auto any_range = [&] {
    const size_t first = random() % bounds.size();
    const size_t last = random() % bounds.size();
    return KeyRange{bounds[first], last > first ? bounds[last] : random() % 4 == 0 ? "\0"s : ""};
  };
  int covered = 0;
  for (int round = 0; round < 5000; ++round) {
    const std::vector<KeyRange> some = {any_range(), any_range()};
    const std::vector<KeyRange> more = {any_range(), any_range()};
    const KeyRange asked = any_range();
    const bool expected = std::ranges::all_of(keys, [&](const std::string& key) {
      const auto holds = [&](const KeyRange& range) { return range.contains(key); };
      return !holds(asked) || std::ranges::any_of(some, holds) || std::ranges::any_of(more, holds);
    });
    const RangeSet one(some);
    const RangeSet other(more);
    ASSERT_EQ(RangeSet::cover(std::array{&one, &other}, asked), expected) << "round " << round;
    covered += expected ? 1 : 0;
  }
  EXPECT_GT(covered, 1000);
  EXPECT_LT(covered, 4500);
}

TEST(Accounts, are_saved_as_the_bytes_of_etcds_buckets) {
  Accounts accounts;
  const SettingChanges added = must(accounts.add_user("root", "$2h"));
  EXPECT_EQ(added, (SettingChanges{{"auth/authRevision", "\0\0\0\0\0\0\0\2"s},
                                   {"authUsers/root", "\x0a\x04root\x12\x03$2h\x22\0"s}}));
  must(accounts.apply(added));
  must(accounts.apply(must(accounts.grant_role("root", "root"))));
  EXPECT_EQ(must(accounts.enable()), (SettingChanges{{"auth/authEnabled", "\1"}}));
  EXPECT_EQ(test::code_of(accounts.apply({{"authRoles/r", "\xff"}})), Code::corrupt);
}

TEST(Passwords, match_only_whole) {
  const std::string longest(72, 'p');
  const std::string hash = must(hash_password(longest, 4));
  EXPECT_TRUE(password_matches(longest, hash));
  EXPECT_FALSE(password_matches(longest.substr(1), hash));
  EXPECT_FALSE(password_matches("", ""));
  EXPECT_EQ(test::code_of(hash_password(longest + "p", 4)), Code::invalid_argument);
  EXPECT_EQ(test::code_of(hash_password("a\0b"s, 4)), Code::invalid_argument);
}

}  // namespace
}  // namespace keelson::auth
