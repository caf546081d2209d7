// api/etcd/kv.h: runs transactions for the methods that are made of one.
#pragma once
#include "api/etcd/method.h"

namespace keelson::etcd {

// Checks `txn` against the size limit, the policy and the alarms.
[[nodiscard]] Result<> admit_write(const Call& call, const Txn& txn);

// True if encoding the outcome would hold up the thread that commits.
[[nodiscard]] bool is_large(const Outcome& outcome);

// Commits `txn` if the caller may, then calls `answer(call, outcome)`. An error answers the call.
template <typename Answer>
void commit_for(Call call, Txn txn, Answer answer) {
  if (Result<> admitted = admit_write(call, txn); !admitted) return call.fail(admitted.error());
  Core& core = call.core();
  auto then = [call = std::move(call), answer](Result<Outcome> outcome) mutable {
    if (!outcome) return call.fail(outcome.error());
    if (!is_large(*outcome)) return answer(call, *outcome);
    net::WorkerPool& pool = call.core().replies;
    std::ignore = pool.submit([call = std::move(call), outcome = std::move(*outcome),
                               answer]() mutable { answer(call, outcome); });
  };
  core.store.commit(std::move(txn), core.when_done<Outcome>(std::move(then)));
}

// An answer for `commit_for` that holds only the revision.
void answer_with_revision(Call& call, Outcome& outcome);

}  // namespace keelson::etcd
