#include <absl/container/flat_hash_map.h>
#include <absl/random/random.h>
#include <xxhash.h>

#include <algorithm>
#include <tuple>

#include "store/backup/history.h"
#include "store/backup/restore.h"
#include "store/backup/rewind.h"

namespace keelson {
namespace {

// Reading one key costs about as much as passing this many in a scan.
constexpr size_t scanned_keys_per_read = 16;

// Is told how keys are now, then how they were, and works out the steps between.
class Difference {
 public:
  explicit Difference(const RewindScope& scope) : scope_(scope) {}

  [[nodiscard]] size_t size() const { return present_.size(); }
  [[nodiscard]] bool knows(const std::string& key) const { return present_.contains(key); }
  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> keys;
    keys.reserve(present_.size());
    for (const auto& [key, state] : present_) keys.push_back(key);
    return keys;
  }

  // An erased key has no create revision.
  void is_now(const Entry& entry) {
    if (!entry.key.starts_with(scope_.prefix)) return;
    present_[entry.key] = {hash(entry.value), entry.create_revision, entry.lease};
  }

  void was(const Entry& entry) {
    if (!entry.key.starts_with(scope_.prefix)) return;
    const auto node = present_.extract(entry.key);
    const State now = node ? node.mapped() : State();
    if (now.created && now.lease == entry.lease &&
        XXH128_isEqual(now.value_hash, hash(entry.value)) != 0) {
      return;
    }
    const auto action = now.created ? RewindStep::Action::update : RewindStep::Action::create;
    add({action, entry.key, entry.value, entry.create_revision}, now.lease || entry.lease);
  }

  RewindPlan finish(Revision target, std::unique_ptr<View> present) && {
    for (const auto& [key, now] : present_) {
      if (now.created) add({RewindStep::Action::erase, key, {}, now.created}, bool(now.lease));
    }
    std::ranges::sort(plan_.steps, {}, [](const RewindStep& step) {
      return std::tuple(step.action == RewindStep::Action::erase, step.created,
                        std::string_view(step.key));
    });
    plan_.target = target;
    plan_.present = std::move(present);
    return std::move(plan_);
  }

 private:
  struct State {
    XXH128_hash_t value_hash{};
    Revision created;
    LeaseId lease;
  };

  [[nodiscard]] XXH128_hash_t hash(std::string_view value) const {
    return XXH3_128bits_withSeed(value.data(), value.size(), seed_);
  }

  void add(RewindStep step, bool leased) {
    const auto covers = [&](const std::string& prefix) { return step.key.starts_with(prefix); };
    if (leased || step.key == compactor_key || std::ranges::any_of(scope_.kept, covers)) {
      ++plan_.left_alone;
    } else {
      plan_.steps.push_back(std::move(step));
    }
  }

  const RewindScope& scope_;
  uint64_t seed_ = absl::Uniform<uint64_t>(absl::BitGen());
  absl::flat_hash_map<std::string, State> present_;
  RewindPlan plan_;
};

Result<> read_past(const View& past, Difference& difference) {
  KEELSON_LET(all, past.range({.keys = KeyRange::all(), .count_only = true}));
  if (difference.size() * scanned_keys_per_read > static_cast<size_t>(all.count)) {
    return past.scan([&](Event&& event) {
      if (difference.knows(event.entry.key)) difference.was(event.entry);
      return Result<>();
    });
  }
  for (std::string& key : difference.keys()) {
    KEELSON_LET(found, past.range({.keys = {std::move(key)}}));
    for (const Entry& entry : found.entries) difference.was(entry);
  }
  return {};
}

}  // namespace

Result<RewindPlan> plan_rewind(const Store& store, Revision target, const RewindScope& scope) {
  if (target.value <= 0) return fail(Code::invalid_argument, "{} is not a revision", target);
  KEELSON_LET(past, store.view(target));
  KEELSON_LET(present, store.view());
  Difference difference(scope);
  const HistoryQuery since{KeyRange::prefix(scope.prefix), target.next(), present->revision()};
  KEELSON_TRY(read_history(store, since, [&](Event&& event) {
    difference.is_now(event.entry);
    return Result<>();
  }));
  KEELSON_TRY(read_past(*past, difference));
  return std::move(difference).finish(target, std::move(present));
}

Result<RewindPlan> plan_rewind(const Store& store, const Image& past, const RewindScope& scope) {
  KEELSON_LET(present, store.view());
  Difference difference(scope);
  KEELSON_TRY(present->scan([&](Event&& event) {
    difference.is_now(event.entry);
    return Result<>();
  }));
  KEELSON_TRY(past.scan([&](const Entry& entry) {
    difference.was(entry);
    return Result<>();
  }));
  return std::move(difference).finish(past.info().revision, std::move(present));
}

}  // namespace keelson
