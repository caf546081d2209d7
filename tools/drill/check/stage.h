// tools/drill/check/stage.h (internal): what the load's clients share.
#pragma once
#include <atomic>

#include "tools/drill/check/ledger.h"

namespace keelson::drill {

// Turns the model's keys and labels into the store's keys and values, and back.
class KeySpace {
 public:
  explicit KeySpace(const LoadOptions& options)
      : prefix_(options.prefix), value_bytes_(options.value_bytes) {}

  [[nodiscard]] KeyRange all() const { return KeyRange::prefix(prefix_); }
  [[nodiscard]] KeyRange one(const std::string& key) const { return {prefix_ + key, ""}; }
  [[nodiscard]] Put put(const std::string& key, int64_t write) const;
  // A value that no write put is described, never copied: it could be anyone's.
  [[nodiscard]] Entry to_model(const Entry& stored) const;
  [[nodiscard]] KeyState to_model(const RangeOutcome& outcome) const;

 private:
  [[nodiscard]] std::string value_of(int64_t write) const;

  std::string prefix_;
  size_t value_bytes_;
};

struct LoadStage {
  LoadStage(Kv& store, const LoadOptions& chosen, History& record, Revision empty_at)
      : kv(store),
        options(chosen),
        history(record),
        keys(chosen),
        findings(record),
        ledger(record, findings, empty_at) {}

  // Reads all keys, and has the ledger judge the answer.
  [[nodiscard]] Result<Glimpse> list(const std::string& who);

  Kv& kv;
  const LoadOptions options;
  History& history;
  const KeySpace keys;
  Findings findings;
  Ledger ledger;
  std::atomic<Revision> compacted;  // The load has asked for compaction up to here.
};

}  // namespace keelson::drill
