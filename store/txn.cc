#include "store/txn.h"

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace keelson {
namespace {

// The union of the ranges that a branch erases.
class ErasedKeys {
 public:
  void add(const KeyRange& keys) {
    // As in etcd, an erase with no upper bound is left out, because its end sorts before its start.
    add(keys.key, keys.is_single() ? keys.key + '\0' : keys.end);
  }
  void add(const ErasedKeys& other) {
    for (const auto& [start, end] : other.ends_) add(start, end);
  }
  [[nodiscard]] bool contains(std::string_view key) const {
    const auto after = ends_.upper_bound(std::string(key));
    return after != ends_.begin() && key < std::prev(after)->second;
  }

 private:
  void add(std::string start, std::string end) {
    if (end <= start) return;
    auto span = ends_.upper_bound(start);
    if (span != ends_.begin() && std::prev(span)->second >= start) start = (--span)->first;
    for (; span != ends_.end() && span->first <= end; span = ends_.erase(span)) {
      end = std::max(end, span->second);
    }
    ends_.emplace(std::move(start), std::move(end));
  }

  absl::btree_map<std::string, std::string> ends_;  // Disjoint, by start.
};

struct WrittenKeys {
  absl::flat_hash_set<std::string_view> puts;
  ErasedKeys erased;

  Result<> add_put(std::string_view key) {
    if (!puts.insert(key).second || erased.contains(key)) {
      return fail(Code::duplicate_key, "the transaction writes one key twice");
    }
    return {};
  }
};

// The order of the three passes decides which odd transactions pass, and it is etcd's.
Result<WrittenKeys> written_keys(const std::vector<Op>& branch) {
  WrittenKeys written;
  for (const Op& op : branch) {
    if (const auto* erase = std::get_if<Erase>(&op)) written.erased.add(erase->keys);
  }
  for (const Op& op : branch) {
    const auto* nested = std::get_if<Txn>(&op);
    if (nested == nullptr) continue;
    KEELSON_LET(success, written_keys(nested->success));
    KEELSON_LET(failure, written_keys(nested->failure));
    success.puts.merge(failure.puts);
    for (const std::string_view key : success.puts) KEELSON_TRY(written.add_put(key));
    written.erased.add(success.erased);
    written.erased.add(failure.erased);
  }
  for (const Op& op : branch) {
    if (const auto* put = std::get_if<Put>(&op)) KEELSON_TRY(written.add_put(put->key));
  }
  return written;
}

Result<> check_duplicates(const std::vector<Op>& branch) {
  if (branch.empty() || (branch.size() == 1 && !std::holds_alternative<Txn>(branch[0]))) return {};
  KEELSON_TRY(written_keys(branch));
  return {};
}

Result<> check_key(std::string_view key) {
  if (key.empty()) return fail(Code::empty_key, "a key may not be empty");
  if (key.size() > max_key_bytes) {
    return fail(Code::too_large, "a key of {} bytes is over the limit of {}", key.size(),
                max_key_bytes);
  }
  return {};
}

struct FormChecker {
  int depth = 0;

  Result<> operator()(const Range& range) const { return check_key(range.keys.key); }
  Result<> operator()(const Erase& erase) const { return check_key(erase.keys.key); }
  Result<> operator()(const Put& put) const {
    KEELSON_TRY(check_key(put.key));
    if (put.keep_value && !put.value.empty()) {
      return fail(Code::value_provided, "a put that keeps the value may not give one");
    }
    if (put.keep_lease && put.lease) {
      return fail(Code::lease_provided, "a put that keeps the lease may not give one");
    }
    return {};
  }
  Result<> operator()(const Txn& txn) const {
    if (depth > max_txn_depth) {
      return fail(Code::too_large, "transactions nest at most {} deep", max_txn_depth);
    }
    for (const Compare& compare : txn.compares) KEELSON_TRY(check_key(compare.keys.key));
    for (const auto* branch : {&txn.success, &txn.failure}) {
      for (const Op& op : *branch) KEELSON_TRY(std::visit(FormChecker{depth + 1}, op));
    }
    return {};
  }
};

}  // namespace

Txn&& Txn::if_unchanged(std::string key, Revision mod_revision) && {
  compares.push_back({.keys = {std::move(key)}, .number = mod_revision.value});
  return std::move(*this);
}

Txn&& Txn::put(std::string key, std::string value, LeaseId lease) && {
  success.emplace_back(Put{std::move(key), std::move(value), lease});
  return std::move(*this);
}

Txn&& Txn::erase(std::string key) && {
  success.emplace_back(Erase{{std::move(key)}});
  return std::move(*this);
}

bool Outcome::operator==(const Outcome&) const = default;

Result<> check_txn(const Txn& txn) {
  KEELSON_TRY(FormChecker{}(txn));
  if (const size_t bytes = carried_bytes(txn); bytes > max_txn_bytes) {
    return fail(Code::too_large, "a transaction of {} bytes is over the limit of {}", bytes,
                max_txn_bytes);
  }
  KEELSON_TRY(check_duplicates(txn.success));
  return check_duplicates(txn.failure);
}

size_t carried_bytes(const Txn& txn) {
  const auto range_bytes = [](const KeyRange& keys) { return keys.key.size() + keys.end.size(); };
  size_t bytes = 0;
  for (const Compare& compare : txn.compares) {
    bytes += range_bytes(compare.keys) + compare.value.size();
  }
  for (const auto* branch : {&txn.success, &txn.failure}) {
    for (const Op& op : *branch) {
      if (const auto* put = std::get_if<Put>(&op)) bytes += put->key.size() + put->value.size();
      if (const auto* range = std::get_if<Range>(&op)) bytes += range_bytes(range->keys);
      if (const auto* erase = std::get_if<Erase>(&op)) bytes += range_bytes(erase->keys);
      if (const auto* nested = std::get_if<Txn>(&op)) bytes += carried_bytes(*nested);
    }
  }
  return bytes;
}

bool is_read_only(const Txn& txn) {
  const auto reads = [](const Op& op) {
    const auto* nested = std::get_if<Txn>(&op);
    return nested != nullptr ? is_read_only(*nested) : std::holds_alternative<Range>(op);
  };
  return std::ranges::all_of(txn.success, reads) && std::ranges::all_of(txn.failure, reads);
}

}  // namespace keelson
