// tests/api/kv/suite/model.h: the data model at its simplest, with a whole map for each revision.
#pragma once
#include <map>
#include <random>
#include <set>

#include "tests/api/kv/suite/suite.h"

namespace keelson::test {

// Takes only transactions that pass `check_txn`.
class Model {
 public:
  explicit Model(Revision head) : head_(head) { states_[head]; }

  Result<RangeOutcome> range(const Range& range) const;
  Result<Outcome> commit(const Txn& txn);
  Result<> compact(Revision revision);
  bool grant(LeaseId id) { return leases_.insert(id).second; }
  Result<Revision> revoke(LeaseId id);

  Revision head() const { return head_; }
  Revision oldest() const { return states_.begin()->first; }
  std::vector<Seen> events(const WatchSpec& spec) const;

 private:
  using Keys = std::map<std::string, Entry>;

  Result<> check(const Txn& txn, bool puts) const;
  Outcome apply(const Txn& txn, const Keys& before, Revision revision);
  void change(Revision revision, Event::Type type, const Entry& entry);
  const std::vector<Op>& branch(const Txn& txn, const Keys& before) const;

  Revision head_;
  Revision floor_;
  std::map<Revision, Keys> states_;
  std::vector<Seen> log_;
  std::set<LeaseId> leases_;
};

// Draws requests over a few keys, so that they collide.
class Requests {
 public:
  Requests(uint64_t seed, const Model& model) : random_(seed), model_(model) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  LeaseId lease() { return {1 + below(3)}; }
  Revision revision();
  KeyRange keys();
  Range range();
  Txn txn();  // One that passes `check_txn`.

 private:
  std::string key();
  Op op(int depth);
  Txn any_txn(int depth);

  std::mt19937_64 random_;
  const Model& model_;
};

}  // namespace keelson::test
