#include "tests/api/kv/suite/model.h"

#include <algorithm>

namespace keelson::test {
namespace {

std::vector<Entry> entries_in(const std::map<std::string, Entry>& all, const KeyRange& keys) {
  std::vector<Entry> entries;
  for (const auto& [key, entry] : all) {
    if (keys.contains(key)) entries.push_back(entry);
  }
  return entries;
}

bool compare_holds(const Compare& compare, const Entry& entry) {
  const std::array numbers{entry.version, entry.create_revision.value, entry.mod_revision.value,
                           int64_t{0}, entry.lease.value};
  const auto order = compare.target == Compare::Target::value
                         ? entry.value <=> compare.value
                         : numbers.at(static_cast<size_t>(compare.target)) <=> compare.number;
  return std::array{std::is_eq(order), std::is_gt(order), std::is_lt(order), std::is_neq(order)}.at(
      static_cast<size_t>(compare.relation));
}

// Ties are in key order.
void sort_entries(std::vector<Entry>& entries, const Range& range) {
  const auto rank = [&](const Entry& entry) {
    using Rank = std::pair<int64_t, std::string>;
    return std::array{Rank{0, entry.key}, Rank{entry.version, ""},
                      Rank{entry.create_revision.value, ""}, Rank{entry.mod_revision.value, ""},
                      Rank{0, entry.value}}
        .at(static_cast<size_t>(range.sort_by));
  };
  std::ranges::stable_sort(entries, [&](const Entry& one, const Entry& other) {
    return range.order == Range::Order::descend ? rank(other) < rank(one) : rank(one) < rank(other);
  });
}

}  // namespace

Result<RangeOutcome> Model::range(const Range& range) const {
  const Revision revision = range.revision ? range.revision : head_;
  if (revision > head_) return fail(Code::future_revision, "");
  if (revision < floor_) return fail(Code::compacted, "");
  std::vector<Entry> entries = entries_in(states_.at(revision), range.keys);
  RangeOutcome outcome{.revision = head_, .count = std::ssize(entries)};
  if (range.count_only) return outcome;

  std::erase_if(entries, [&](const Entry& entry) {
    return entry.mod_revision < range.min_mod ||
           (range.max_create && entry.create_revision > range.max_create);
  });
  sort_entries(entries, range);
  outcome.more = range.limit > 0 && std::ssize(entries) > range.limit;
  if (outcome.more) entries.resize(range.limit);
  for (Entry& entry : entries) {
    if (range.keys_only) entry.value.clear();
  }
  outcome.entries = std::move(entries);
  return outcome;
}

const std::vector<Op>& Model::branch(const Txn& txn, const Keys& before) const {
  const bool holds = std::ranges::all_of(txn.compares, [&](const Compare& compare) {
    const std::vector<Entry> entries = entries_in(before, compare.keys);
    if (entries.empty())
      return compare.target != Compare::Target::value && compare_holds(compare, {});
    return std::ranges::all_of(entries, [&](auto& entry) { return compare_holds(compare, entry); });
  });
  return holds ? txn.success : txn.failure;
}

Result<> Model::check(const Txn& txn, bool puts) const {
  const Keys& keys = states_.at(head_);
  for (const Op& op : branch(txn, keys)) {
    if (const auto* nested = std::get_if<Txn>(&op)) KEELSON_TRY(check(*nested, puts));
    if (const auto* read = std::get_if<Range>(&op); read && !puts) KEELSON_TRY(range(*read));
    if (const auto* put = std::get_if<Put>(&op); put && puts) {
      if ((put->keep_value || put->keep_lease) && !keys.contains(put->key)) {
        return fail(Code::key_not_found, "");
      }
      if (put->lease && !leases_.contains(put->lease)) return fail(Code::lease_not_found, "");
    }
  }
  return {};
}

Result<Outcome> Model::commit(const Txn& txn) {
  KEELSON_TRY(check(txn, true));
  KEELSON_TRY(check(txn, false));
  Outcome outcome = apply(txn, states_.at(head_), head_.next());
  outcome.revision = head_;
  return outcome;
}

void Model::change(Revision revision, Event::Type type, const Entry& entry) {
  const Keys& before = states_.at(revision.previous());
  Keys& keys = states_.try_emplace(head_ = revision, before).first->second;
  const bool had_previous = entry.version != 1 && before.contains(entry.key);
  log_.push_back({type, entry, had_previous ? std::optional(before.at(entry.key)) : std::nullopt});
  keys.erase(entry.key);
  if (type == Event::Type::put) keys.emplace(entry.key, entry);
}

Outcome Model::apply(const Txn& txn, const Keys& before, Revision revision) {
  const std::vector<Op>& ops = branch(txn, before);
  Outcome outcome{.succeeded = &ops == &txn.success};
  for (const Op& op : ops) {
    if (const auto* read = std::get_if<Range>(&op)) {
      outcome.ops.emplace_back(*range(*read));
    } else if (const auto* nested = std::get_if<Txn>(&op)) {
      outcome.ops.emplace_back(apply(*nested, before, revision));
    } else if (const auto* put = std::get_if<Put>(&op)) {
      const std::vector<Entry> old = entries_in(states_.at(head_), {put->key});
      const Entry base = old.empty() ? Entry{.create_revision = revision} : old[0];
      change(revision, Event::Type::put,
             {put->key, put->keep_value ? base.value : put->value, base.create_revision, revision,
              base.version + 1, put->keep_lease ? base.lease : put->lease});
      outcome.ops.emplace_back(PutOutcome{
          head_, put->want_previous && !old.empty() ? std::optional(base) : std::nullopt});
    } else {
      const auto& erase = std::get<Erase>(op);
      const std::vector<Entry> old = entries_in(states_.at(head_), erase.keys);
      for (const Entry& entry : old) {
        change(revision, Event::Type::erase, {.key = entry.key, .mod_revision = revision});
      }
      outcome.ops.emplace_back(
          EraseOutcome{head_, std::ssize(old), erase.want_previous ? old : std::vector<Entry>()});
    }
  }
  return outcome;
}

Result<> Model::compact(Revision revision) {
  if (revision <= floor_) return fail(Code::compacted, "");
  if (revision > head_) return fail(Code::future_revision, "");
  floor_ = revision;
  states_.erase(states_.begin(), states_.lower_bound(revision));
  return {};
}

Result<Revision> Model::revoke(LeaseId id) {
  if (leases_.erase(id) == 0) return fail(Code::lease_not_found, "");
  const Revision revision = head_.next();
  for (const auto& [key, entry] : states_.at(head_)) {
    if (entry.lease == id)
      change(revision, Event::Type::erase, {.key = key, .mod_revision = revision});
  }
  return head_;
}

std::vector<Seen> Model::events(const WatchSpec& spec) const {
  std::vector<Seen> wanted;
  for (Seen seen : log_) {
    if (seen.entry.mod_revision < spec.start || !spec.keys.contains(seen.entry.key)) continue;
    if (seen.type == Event::Type::put ? spec.no_puts : spec.no_erases) continue;
    if (!spec.want_previous) seen.previous.reset();
    wanted.push_back(std::move(seen));
  }
  return wanted;
}

// Twelve keys at most: etcd's sort keeps ties in order only up to that many.
std::string Requests::key() {
  std::string key(1, static_cast<char>('a' + below(4)));
  if (below(3) != 0) key += static_cast<char>('0' + below(2));
  return key;
}

Revision Requests::revision() {
  const Revision oldest = model_.oldest();
  return {oldest.value + below(model_.head().value - oldest.value + 2)};
}

KeyRange Requests::keys() {
  const int64_t shape = below(4);
  if (shape == 0) return KeyRange::prefix(key().substr(0, 1));
  return shape == 1 ? KeyRange{key(), key()} : KeyRange{key()};
}

Range Requests::range() {
  Range range{.keys = below(4) == 0 ? KeyRange::all() : keys(), .limit = below(4)};
  if (below(2) == 0) range.revision = revision();
  if (below(3) == 0) {
    range.order = below(2) == 0 ? Range::Order::ascend : Range::Order::descend;
    range.sort_by = static_cast<Range::Target>(below(5));
  }
  if (below(6) == 0) range.min_mod = revision();
  if (below(6) == 0) range.max_create = revision();
  range.keys_only = below(4) == 0;
  range.count_only = below(8) == 0;
  return range;
}

Op Requests::op(int depth) {
  const int64_t kind = below(10);
  if (kind < 2) return range();
  if (kind == 2) return Erase{keys(), below(2) == 0};
  if (kind == 3 && depth < 2) return any_txn(depth + 1);
  Put put{.key = key(), .want_previous = below(2) == 0};
  put.keep_value = below(12) == 0;
  put.keep_lease = below(12) == 0;
  if (!put.keep_value) put.value = std::to_string(below(4));
  if (!put.keep_lease && below(4) == 0) put.lease = lease();
  return put;
}

Txn Requests::any_txn(int depth) {
  Txn txn;
  for (int64_t count = below(3); count > 0; --count) {
    Compare& compare = txn.compares.emplace_back(Compare{keys()});
    compare.target = static_cast<Compare::Target>(below(5));
    compare.relation = static_cast<Compare::Relation>(below(4));
    if (compare.target == Compare::Target::value) {
      compare.value = std::to_string(below(4));
    } else {
      compare.number = below(2) == 0 ? below(3) : revision().value;
    }
  }
  for (int64_t count = 1 + below(3); count > 0; --count) txn.success.push_back(op(depth));
  for (int64_t count = below(3); count > 0; --count) txn.failure.push_back(op(depth));
  return txn;
}

namespace {

bool nested_erases(const Txn& txn, bool nested = false) {
  for (const auto* ops : {&txn.success, &txn.failure}) {
    for (const Op& op : *ops) {
      if (nested && std::holds_alternative<Erase>(op)) return true;
      if (const auto* inner = std::get_if<Txn>(&op); inner && nested_erases(*inner, true))
        return true;
    }
  }
  return false;
}

}  // namespace

// A nested erase can slip past the check for duplicates, and change one key twice in a revision.
Txn Requests::txn() {
  while (true) {
    if (Txn txn = any_txn(0); check_txn(txn) && !nested_erases(txn)) return txn;
  }
}

}  // namespace keelson::test
