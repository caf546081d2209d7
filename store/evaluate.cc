#include "store/evaluate.h"

#include <algorithm>

namespace keelson::store {
namespace {

bool relation_holds(const Compare& compare, const Entry& entry) {
  std::strong_ordering order = std::strong_ordering::equal;
  switch (compare.target) {
    case Compare::Target::version:
      order = entry.version <=> compare.number;
      break;
    case Compare::Target::create:
      order = entry.create_revision.value <=> compare.number;
      break;
    case Compare::Target::mod:
      order = entry.mod_revision.value <=> compare.number;
      break;
    case Compare::Target::lease:
      order = entry.lease.value <=> compare.number;
      break;
    case Compare::Target::value:
      order = entry.value <=> compare.value;
      break;
  }
  switch (compare.relation) {
    case Compare::Relation::greater:
      return std::is_gt(order);
    case Compare::Relation::less:
      return std::is_lt(order);
    case Compare::Relation::not_equal:
      return std::is_neq(order);
    case Compare::Relation::equal:
      break;
  }
  return std::is_eq(order);
}

// Three passes, as in etcd: choose the path from the state before, check it, then run it.
class Evaluation {
 public:
  Evaluation(const Reader& reader, Batch* batch) : reader_(reader), batch_(batch) {}

  Result<Outcome> run(Txn& txn) {
    KEELSON_TRY(choose(txn));
    size_t bytes = 0;
    KEELSON_TRY(each_on_path<Put>(txn, [&](const Put& put) {
      bytes += put.key.size() + put.value.size();
      return check(put);
    }));
    KEELSON_TRY(each_on_path<Range>(txn, [&](const Range& range) { return check(range); }));
    if (bytes != 0) KEELSON_TRY(batch_->check_room(bytes));
    auto outcome = apply(txn);
    if (outcome) outcome->revision = reader_.head;
    return outcome;
  }

 private:
  [[nodiscard]] bool succeeded(const Txn& txn) const {
    return !std::ranges::binary_search(failed_, &txn);
  }
  std::vector<Op>& branch(Txn& txn) const { return succeeded(txn) ? txn.success : txn.failure; }

  template <typename Kind, typename Visit>
  Result<> each_on_path(Txn& txn, const Visit& visit) const {
    for (Op& op : branch(txn)) {
      if (const auto* wanted = std::get_if<Kind>(&op)) KEELSON_TRY(visit(*wanted));
      if (auto* nested = std::get_if<Txn>(&op)) KEELSON_TRY(each_on_path<Kind>(*nested, visit));
    }
    return {};
  }

  Result<> choose(Txn& txn) {
    for (const Compare& compare : txn.compares) {
      KEELSON_LET(held, holds(compare));
      if (held) continue;
      failed_.insert(std::ranges::upper_bound(failed_, &txn), &txn);
      break;
    }
    for (Op& op : branch(txn)) {
      if (auto* nested = std::get_if<Txn>(&op)) KEELSON_TRY(choose(*nested));
    }
    return {};
  }

  [[nodiscard]] Result<bool> holds(const Compare& compare) const {
    const bool of_value = compare.target == Compare::Target::value;
    if (compare.keys.is_single() && compare.target == Compare::Target::mod) {
      const auto found = reader_.index->find(compare.keys.key, reader_.head);
      return relation_holds(compare,
                            {.mod_revision = found ? found->version.revision : Revision{}});
    }
    constexpr int64_t page_keys = 1024;
    Range page{.keys = compare.keys, .limit = page_keys, .keys_only = !of_value};
    while (true) {
      KEELSON_LET(found, reader_.range(page));
      if (found.entries.empty()) return !of_value && relation_holds(compare, {});
      for (const Entry& entry : found.entries) {
        if (!relation_holds(compare, entry)) return false;
      }
      if (!found.more) return true;
      page.keys.key = found.entries.back().key + '\0';
    }
  }

  [[nodiscard]] Result<> check(const Put& put) const {
    if ((put.keep_value || put.keep_lease) && !reader_.index->find(put.key, reader_.head)) {
      return fail(Code::key_not_found, "a put that keeps the value or lease needs an existing key");
    }
    if (put.lease && !batch_->has_lease(put.lease)) return no_such_lease(put.lease);
    return {};
  }

  [[nodiscard]] Result<> check(const Range& range) const {
    if (!range.revision) return {};
    // etcd reads the latest at a negative revision, but inside a transaction it first holds that
    // against the floor, which is -1 before any compaction.
    if (range.revision.value == -1 && !reader_.epoch->timeline.floor()) return {};
    return reader_.epoch->timeline.check_read(range.revision, reader_.head);
  }

  Result<Outcome> apply(Txn& txn) {
    Outcome outcome{.succeeded = succeeded(txn)};
    std::vector<Op>& ops = branch(txn);
    outcome.ops.reserve(ops.size());
    for (Op& op : ops) {
      KEELSON_TRY(std::visit(
          [&](auto& kind) -> Result<> {
            KEELSON_LET(result, apply(kind));
            outcome.ops.emplace_back(std::move(result));
            return {};
          },
          op));
    }
    return outcome;
  }

  Result<RangeOutcome> apply(const Range& range) { return reader_.range(range); }

  Result<PutOutcome> apply(Put& put) {
    PutOutcome outcome;
    if (put.want_previous || put.keep_value || put.keep_lease) {
      KEELSON_LET(previous, reader_.get(put.key, reader_.head));
      if (!previous) KEELSON_TRY(check(put));  // This transaction may have erased it.
      if (put.keep_value) put.value = previous->value;
      if (put.keep_lease) put.lease = previous->lease;
      if (put.want_previous) outcome.previous = std::move(previous);
    }
    batch_->put(std::move(put.key), std::move(put.value), put.lease);
    outcome.revision = reader_.head;
    return outcome;
  }

  Result<EraseOutcome> apply(const Erase& erase) {
    KEELSON_LET(found, reader_.range({.keys = erase.keys, .keys_only = !erase.want_previous}));
    for (const Entry& entry : found.entries) batch_->erase(entry.key);
    if (!erase.want_previous) found.entries = {};
    return EraseOutcome{reader_.head, found.count, std::move(found.entries)};
  }

  const Reader& reader_;  // The batch's own, if there is one, so its head follows the writes.
  Batch* batch_;
  std::vector<const Txn*> failed_;  // Sorted.
};

}  // namespace

Result<Outcome> evaluate(Txn& txn, Batch& batch) {
  auto outcome = Evaluation(batch.reader(), &batch).run(txn);
  if (outcome) {
    batch.close_revision();
  } else {
    batch.abandon_revision();
  }
  return outcome;
}

Result<Outcome> evaluate(Txn& txn, const Reader& reader) {
  return Evaluation(reader, nullptr).run(txn);
}

}  // namespace keelson::store
