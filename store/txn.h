// store/txn.h: reads, writes and transactions as plain values, with etcd's meaning for each field.
#pragma once
#include <optional>
#include <variant>

#include "store/types.h"

namespace keelson {

struct Range {
  enum class Order { none, ascend, descend };
  enum class Target { key, version, create, mod, value };

  KeyRange keys;
  int64_t limit = 0;  // Zero or less is no limit.
  Revision revision;  // Zero or less is the latest.
  Order order = Order::none;
  Target sort_by = Target::key;
  bool keys_only = false;
  bool count_only = false;
  // Inclusive filters; zero is no bound.
  Revision min_mod;
  Revision max_mod;
  Revision min_create;
  Revision max_create;
  // Fails with `too_large`, before reading any value, if the answer needs more bytes than this. A
  // server uses it to tell reads that it may run at once from those for a worker. Zero is no bound.
  size_t max_bytes = 0;
};

struct Put {
  std::string key;
  std::string value;
  LeaseId lease;
  bool want_previous = false;
  bool keep_value = false;  // etcd's ignore_value
  bool keep_lease = false;  // etcd's ignore_lease
};

struct Erase {
  KeyRange keys;
  bool want_previous = false;
};

// Holds if it is true of every key in the range. A missing key has 0 for each number, and makes
// any comparison of its value false.
struct Compare {
  enum class Target { version, create, mod, value, lease };
  enum class Relation { equal, greater, less, not_equal };

  KeyRange keys;
  Target target = Target::mod;
  Relation relation = Relation::equal;
  int64_t number = 0;
  std::string value;
};

struct Txn;
using Op = std::variant<Range, Put, Erase, Txn>;

// All compares, nested ones too, see the state before the transaction. Operations run in order,
// see earlier ones, and share one revision.
struct Txn {
  std::vector<Compare> compares;
  std::vector<Op> success;
  std::vector<Op> failure;

  // `Txn{}.if_unchanged(key, seen).put(key, value)`. Revision 0 means that the key is absent.
  Txn&& if_unchanged(std::string key, Revision mod_revision) &&;
  Txn&& put(std::string key, std::string value, LeaseId lease = {}) &&;
  Txn&& erase(std::string key) &&;
};

// In each outcome, `revision` is the store's head as the operation left it.
struct RangeOutcome {
  Revision revision;
  std::vector<Entry> entries;
  int64_t count = 0;  // All keys in the range, whatever the limit and filters.
  bool more = false;  // The limit cut something.
  bool operator==(const RangeOutcome&) const = default;
};

struct PutOutcome {
  Revision revision;
  std::optional<Entry> previous;
  bool operator==(const PutOutcome&) const = default;
};

struct EraseOutcome {
  Revision revision;
  int64_t erased = 0;
  std::vector<Entry> previous;
  bool operator==(const EraseOutcome&) const = default;
};

struct Outcome;
using OpOutcome = std::variant<RangeOutcome, PutOutcome, EraseOutcome, Outcome>;

struct Outcome {
  Revision revision;  // Zero in a nested transaction.
  bool succeeded = true;
  std::vector<OpOutcome> ops;  // One for each operation of the branch that ran.
  bool operator==(const Outcome&) const;
};

// Transactions past any of these limits are refused.
constexpr int max_txn_depth = 128;
constexpr size_t max_txn_bytes = size_t{256} << 20;  // Of keys and values.
constexpr size_t max_key_bytes = size_t{16} << 20;

// Finds what is wrong with `txn` whatever the store holds: empty keys, a key written twice, a value
// or lease beside `keep_value` or `keep_lease`, a limit passed. The store calls this itself.
[[nodiscard]] Result<> check_txn(const Txn& txn);

// The bytes of all the keys and values that `txn` carries.
[[nodiscard]] size_t carried_bytes(const Txn& txn);

// True if neither branch can write.
[[nodiscard]] bool is_read_only(const Txn& txn);

}  // namespace keelson
