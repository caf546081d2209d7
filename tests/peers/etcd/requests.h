// tests/peers/etcd/requests.h: random requests over a few keys, so that they often collide.
#pragma once
#include <random>

#include "tests/support/etcd/rpc.h"

namespace keelson::test {

class RandomRequests {
 public:
  explicit RandomRequests(uint64_t seed) : random_(seed) {}

  // No more than twelve: etcd's sort keeps equal entries in key order only up to that many.
  [[nodiscard]] static const std::vector<std::string>& keys();

  int64_t below(int64_t bound) {
    return static_cast<int64_t>(random_() % static_cast<uint64_t>(bound));
  }
  bool one_in(int64_t odds) { return below(odds) == 0; }
  int64_t lease() { return below(5) - 1; }
  // Near the head, and sometimes past it.
  int64_t revision() { return head + 1 - below(one_in(8) ? 120 : 15); }

  pb::RangeRequest range();
  pb::PutRequest put();
  pb::DeleteRangeRequest erase();
  pb::TxnRequest txn(int depth = 0);
  pb::WatchCreateRequest watch();

  int64_t head = 1;

 private:
  std::string key();
  std::string end();
  std::string value();
  pb::Compare compare();
  pb::RequestOp op(int depth);

  std::mt19937_64 random_;
  bool has_erased_ = false;  // In the transaction being made.
};

}  // namespace keelson::test
