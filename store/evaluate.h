// store/evaluate.h: gives a transaction its meaning. It must have passed `check_txn`.
#pragma once
#include "store/batch.h"

namespace keelson::store {

// Stages one branch of `txn` as one revision or, after an error, nothing. Moves out what it puts.
[[nodiscard]] Result<Outcome> evaluate(Txn& txn, Batch& batch);

// For a transaction that `is_read_only`.
[[nodiscard]] Result<Outcome> evaluate(Txn& txn, const Reader& reader);

}  // namespace keelson::store
