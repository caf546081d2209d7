#include "tests/api/kv/suite/model.h"

namespace keelson::test {
namespace {

template <typename T>
bool agree(const Result<T>& real, const Result<T>& model) {
  if constexpr (!std::is_void_v<T>) {
    if (real && model) return *real == *model;
  }
  return code_of(real) == code_of(model);
}

bool step_agrees(Kv& kv, Model& model, Requests& requests) {
  const int64_t kind = requests.below(20);
  if (kind == 0) {
    const LeaseId lease = requests.lease();
    return agree(kv.revoke(lease), model.revoke(lease));
  }
  if (kind < 4) {
    const LeaseId lease = requests.lease();
    return kv.grant(lease, std::chrono::hours(1)).has_value() == model.grant(lease);
  }
  if (kind < 10) {
    const Range range = requests.range();
    return agree(kv.range(range), model.range(range));
  }
  const Txn txn = requests.txn();
  return agree(kv.commit(txn), model.commit(txn));
}

}  // namespace

TEST_P(KvSuite, random_histories_match_the_model) {
  Model model(head());
  Requests requests(seed(), model);
  for (int round = 0; round < 20; ++round) {
    const WatchSpec spec{.keys = round % 2 == 0 ? KeyRange::all() : KeyRange::prefix("b"),
                         .start = model.head().next(),
                         .want_previous = requests.below(2) == 0,
                         .no_puts = requests.below(6) == 0,
                         .no_erases = requests.below(6) == 0};
    const auto live = watch(spec);
    put("a", "so that the round has a revision");
    must(model.commit(Txn{}.put("a", "so that the round has a revision")));
    for (int step = 0; step < 100; ++step) {
      ASSERT_TRUE(step_agrees(*kv, model, requests)) << "round " << round << ", step " << step;
    }
    ASSERT_EQ(drain(*live, model.head()), model.events(spec)) << "round " << round;
    ASSERT_EQ(drain(*watch(spec), model.head()), model.events(spec)) << "round " << round;
    const Revision floor = requests.revision();
    ASSERT_TRUE(agree(kv->compact(floor), model.compact(floor))) << "round " << round;
  }
}

}  // namespace keelson::test
