#include "store/state.h"

namespace keelson::store {
namespace {

constexpr uint64_t bytes_per_record = 32;

class PinnedView final : public View {
 public:
  PinnedView(Reader reader, std::vector<Lease> leases, Settings settings)
      : reader_(std::move(reader)), leases_(std::move(leases)), settings_(std::move(settings)) {}

  [[nodiscard]] Revision revision() const override { return reader_.head; }
  [[nodiscard]] Result<RangeOutcome> range(const Range& range) const override {
    return reader_.range(range);
  }
  [[nodiscard]] Result<> scan(absl::FunctionRef<Result<>(Event&&)> visit) const override {
    return reader_.scan(reader_.head, visit);
  }
  [[nodiscard]] const std::vector<Lease>& leases() const override { return leases_; }
  [[nodiscard]] const Settings& settings() const override { return settings_; }

 private:
  Reader reader_;
  std::vector<Lease> leases_;
  Settings settings_;
};

}  // namespace

Reader State::reader() const {
  const std::lock_guard lock(mutex);
  return {&index, epoch, head};
}

Result<std::unique_ptr<View>> State::view(Revision revision) const {
  const std::lock_guard lock(mutex);
  if (revision) KEELSON_TRY(epoch->timeline.check_read(revision, head));
  return std::make_unique<PinnedView>(Reader{&index, epoch, revision ? revision : head.load()},
                                      leases.describe_all(lease_now()), settings);
}

std::optional<Error> State::failure() const {
  const std::lock_guard lock(mutex);
  return counters.failure;
}

Revision State::pinned_floor() const {
  // Released after the mutex, since the last reference to an epoch may close a database.
  std::vector<std::shared_ptr<const Epoch>> alive;
  const std::lock_guard lock(mutex);
  Revision lowest = floor;
  for (const auto& older : older_epochs) {
    if (const auto& held = alive.emplace_back(older.lock())) {
      lowest = std::min(lowest, held->timeline.floor());
    }
  }
  return lowest;
}

void State::begin_epoch(Epoch next) {
  std::erase_if(older_epochs, [](const auto& older) { return older.expired(); });
  older_epochs.emplace_back(epoch);
  floor = next.timeline.floor();
  term = next.timeline.term();
  epoch = std::make_shared<const Epoch>(std::move(next));
}

uint64_t used_bytes(const IndexTotals& totals) {
  return totals.bytes + static_cast<uint64_t>(totals.versions) * bytes_per_record;
}

uint64_t history_bytes(const IndexTotals& totals) {
  return used_bytes(totals) - totals.live_bytes -
         static_cast<uint64_t>(totals.keys) * bytes_per_record;
}

}  // namespace keelson::store
