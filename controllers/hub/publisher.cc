#include "controllers/hub/publisher.h"

#include <algorithm>

namespace keelson::hub {
namespace {

using controllers::type_of;
using placement::Instant;
using placement::Steady;
using summary::StatusSummary;

// Summaries share a thread with deliveries, which a costly expression must not hold up.
constexpr std::chrono::milliseconds table_slice{5};
constexpr std::chrono::milliseconds least_round_gap{20};
constexpr std::chrono::milliseconds steady_round_gap{250};
constexpr int burst_rounds = 100;

}  // namespace

void Publisher::begin_snapshot() {
  statuses_.clear();
  for (auto& [name, summary] : summaries_) summary.seen = false;
}

void Publisher::end_snapshot() {
  std::erase_if(summaries_, [](const auto& entry) { return !entry.second.seen; });
}

Result<> Publisher::observe(const resource::Type& type, const Json& object, bool gone) {
  const std::string name(resource::name_of(object));
  if (type == type_of<placement::Location>()) {
    if (statuses_.observe(type, object, gone)) locations_due_.insert(name);
  } else if (type == type_of<placement::Placement>()) {
    placements_due_ |= statuses_.observe(type, object, gone);
  }
  if (type != type_of<StatusSummary>()) return {};
  const bool differs = statuses_.observe(type, object, gone);
  if (gone) {
    summaries_.erase(name);
    return {};
  }
  KEELSON_LET(stored, controllers::decode<StatusSummary>(object));
  Summary& summary = summaries_[name];
  summary.generation = stored.metadata.generation;
  summary.due |= differs;
  summary.seen = true;
  if (summary.table && *summary.table && (*summary.table)->spec() == stored.spec) return {};
  summary.table = summary::Query::compile(std::move(stored.spec)).map([&](summary::Query query) {
    return std::make_unique<summary::Table>(std::move(query), sites_);
  });
  return {};
}

void Publisher::touch(const placement::Touches& touches) {
  if (touches.empty()) return;
  placements_due_ = true;
  for (const auto& [name, touch] : touches) {
    if (touch.whole || touch.membership) locations_due_.insert(name);
  }
  for (auto& [name, summary] : summaries_) {
    if (summary.table) (*summary.table)->touch(touches);
  }
}

bool Publisher::advance_tables() {
  const Instant end = Steady::now() + table_slice;
  for (bool stepped = true; stepped;) {
    if (Steady::now() > end) return true;
    stepped = false;
    for (auto& [name, summary] : summaries_) {
      if (summary.table && (*summary.table)->step()) stepped = summary.due = true;
    }
  }
  return false;
}

bool Publisher::has_due() const {
  return placements_due_ || !locations_due_.empty() ||
         std::ranges::any_of(summaries_, [](const auto& entry) { return entry.second.due; });
}

void Publisher::publish_locations(Revision term) {
  std::erase_if(locations_due_, [&](const std::string& name) {
    const placement::Site* site = sites_.find(name);
    std::optional<Verdict> verdict = site != nullptr ? judge_location(*site) : std::nullopt;
    return !verdict || statuses_.store(type_of<placement::Location>(), name, std::move(*verdict),
                                       term) == Statuses::Outcome::stored;
  });
}

bool Publisher::publish_totals(const placement::Fleet& fleet, Revision term) {
  bool wrote = false;
  const auto stays_due = [&](const resource::Type& type, const std::string& name, Verdict verdict) {
    const auto outcome = statuses_.store(type, name, std::move(verdict), term);
    wrote |= outcome == Statuses::Outcome::writing;
    return outcome != Statuses::Outcome::stored;
  };
  if (std::exchange(placements_due_, false)) {
    for (auto& [name, verdict] : judge_placements(fleet.placements(), sites_)) {
      placements_due_ |= stays_due(type_of<placement::Placement>(), name, std::move(verdict));
    }
  }
  for (auto& [name, summary] : summaries_) {
    if (!summary.due || (summary.table && !(*summary.table)->is_filled())) continue;
    const auto status = summary.table.map([](const auto& table) { return table->status(); });
    summary.due =
        stays_due(type_of<StatusSummary>(), name, judge_summary(summary.generation, status));
  }
  return wrote;
}

Instant Publisher::work(const placement::Fleet& fleet, Revision term) {
  const bool has_more = advance_tables();
  const Instant start = Steady::now();
  if (start >= next_round_ && has_due()) {
    publish_locations(term);
    if (publish_totals(fleet, term)) paid_until_ = std::max(paid_until_, start) + steady_round_gap;
    // The rounds themselves take at most a fifth of the thread.
    const Instant end = Steady::now();
    next_round_ = std::max({end + least_round_gap, end + 4 * (end - start),
                            paid_until_ - burst_rounds * steady_round_gap});
  }
  if (has_more) return start;
  return has_due() ? next_round_ : placement::never;
}

}  // namespace keelson::hub
