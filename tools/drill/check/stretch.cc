#include "tools/drill/check/stretch.h"

#include <algorithm>
#include <limits>
#include <set>

namespace keelson::drill {
namespace {

constexpr auto lost_too_much = "going back lost a write that it had to keep";

std::string found_text(const KeyState& found, const std::string& key) {
  return "after going back, the store has " + describe(key, find_key(found, key));
}

// A writer's writes are in order, so its receipt says which of them are there.
bool survived(const LoadWrite& write, const KeyState& found) {
  return author_of(find_key(found, write.receipt)) >= write.id;
}

std::optional<Violation> judge_receipts(const Stretch& stretch, const KeyState& found) {
  for (const std::string& key : keys_of(stretch.base, found)) {
    if (!is_receipt(key)) continue;
    const std::optional<Entry> saved = find_key(stretch.base, key);
    const int64_t author = author_of(find_key(found, key));
    if (author == author_of(saved)) continue;
    if (std::ranges::find(stretch.writes, author, &LoadWrite::id) != stretch.writes.end()) continue;
    return Violation{
        author < author_of(saved) ? lost_too_much : "going back kept a write that it had to undo",
        {"at the point gone back to, the store had " + describe(key, saved),
         found_text(found, key)}};
  }
  return std::nullopt;
}

// A surviving write whose revision is unknown cannot be put in order with those that ran beside it,
// so the keys of all of them cannot be judged.
std::set<std::string> uncertain_keys(const Stretch& stretch, const KeyState& found) {
  Revision certain_until{std::numeric_limits<int64_t>::max()};
  for (const LoadWrite& write : stretch.writes) {
    if (!write.revision && survived(write, found)) {
      certain_until = std::min(certain_until, write.floor);
    }
  }
  std::set<std::string> keys;
  for (const LoadWrite& write : stretch.writes) {
    if (survived(write, found) && (!write.revision || write.revision > certain_until)) {
      keys.insert({write.receipt, write.key, write.other});
    }
  }
  return keys;
}

bool is_same_entry(const std::optional<Entry>& a, const std::optional<Entry>& b, bool values_only) {
  if (!a || !b) return !a && !b;
  return a->value == b->value &&
         (values_only || (a->version == b->version && a->create_revision == b->create_revision));
}

}  // namespace

std::optional<Violation> judge_return(const Stretch& stretch, const KeyState& found,
                                      bool values_only) {
  if (auto violation = judge_receipts(stretch, found)) return violation;

  KeyState expected = stretch.base;
  const LoadWrite* first_lost = nullptr;
  for (const LoadWrite& write : stretch.writes) {
    if (!write.revision) break;
    if (!survived(write, found)) {
      if (write.revision <= stretch.keeps) {
        return Violation{lost_too_much, {describe(write), found_text(found, write.receipt)}};
      }
      if (first_lost == nullptr) first_lost = &write;
    } else if (first_lost != nullptr) {
      return Violation{"going back lost a write, and kept a later one",
                       {"lost: " + describe(*first_lost), "kept: " + describe(write)}};
    } else {
      apply_write(write, expected);
    }
  }

  const std::set<std::string> uncertain = uncertain_keys(stretch, found);
  for (const std::string& key : keys_of(expected, found)) {
    const std::optional<Entry> wanted = find_key(expected, key);
    if (uncertain.contains(key) || is_same_entry(wanted, find_key(found, key), values_only))
      continue;
    return Violation{
        "going back gave a state that the store was never in",
        {"the writes that it kept leave " + describe(key, wanted), found_text(found, key)}};
  }
  return std::nullopt;
}

}  // namespace keelson::drill
