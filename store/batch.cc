#include "store/batch.h"

#include <algorithm>

#include "store/identity.h"

namespace keelson::store {

Batch::Batch(State& state, Writes& writes, Time time, Room room)
    : state_(state), writes_(writes), time_(time), room_(room), reader_(state.reader()) {
  reader_.pending = &events_;
}

bool Batch::has_lease(LeaseId id) const {
  if (const auto change = leases_.find(id.value); change != leases_.end()) {
    return change->second.granted.has_value();
  }
  const std::lock_guard lock(state_.mutex);
  return state_.leases.find(id) != nullptr;
}

Result<> Batch::check_room(size_t bytes) const {
  if (room_.disk_low != nullptr) return fail(*room_.disk_low);
  if (room_.quota_bytes != 0 && used_bytes(state_.index.totals()) + bytes > room_.quota_bytes) {
    return fail(Code::quota_exceeded,
                "the store's quota of {} bytes is used up: delete keys and compact history",
                room_.quota_bytes);
  }
  return {};
}

Position Batch::next_position() {
  if (events_.size() == closed_) reader_.head = head().next();
  return {head(), static_cast<uint32_t>(events_.size() - closed_)};
}

void Batch::put(std::string key, std::string value, LeaseId lease) {
  const Position position = next_position();
  if (lease) attached_[lease.value].push_back(key);
  Entry entry{std::move(key), std::move(value), {}, position.revision, 1, lease};
  const Version version = version_of(record_of(entry, position, time_));
  earlier_.push_back(state_.index.add(entry.key, version, [&](const KeyState& earlier) {
    entry.create_revision = earlier.version == 0 ? position.revision : earlier.create_revision;
    entry.version = earlier.version + 1;
    return KeyState{entry.create_revision, entry.version, lease};
  }));
  events_.push_back({Event::Type::put, std::move(entry), time_});
}

void Batch::erase(std::string key) {
  const Position position = next_position();
  Entry entry{.key = std::move(key), .mod_revision = position.revision};
  earlier_.push_back(state_.index.add(record_of(entry, position, time_)));
  events_.push_back({Event::Type::erase, std::move(entry), time_});
}

void Batch::close_revision() {
  if (events_.size() > closed_) ++revisions_;
  for (uint32_t sub = 0; closed_ < events_.size(); ++sub) {
    Record record = record_of(events_[closed_].entry, {head(), sub}, time_);
    record.ends_revision = ++closed_ == events_.size();
    writes_.put(record);
  }
}

void Batch::abandon_revision() {
  if (events_.size() > closed_) reader_.head = head().previous();
  for (; events_.size() > closed_; events_.pop_back(), earlier_.pop_back()) {
    state_.index.undo(events_.back().entry.key, earlier_.back());
  }
}

Result<Lease> Batch::grant(LeaseId id, std::chrono::seconds ttl) {
  if (ttl > max_lease_ttl) {
    return fail(Code::lease_ttl_too_large, "a lease lasts at most {} seconds",
                max_lease_ttl.count());
  }
  if (id && has_lease(id)) return fail(Code::lease_exists, "lease {:x} exists already", id.value);
  KEELSON_TRY(check_room(sizeof(LeaseTerms)));
  while (!id || has_lease(id)) id = {static_cast<int64_t>(draw_id())};
  ttl = std::max(ttl, min_lease_ttl);
  const LeaseTerms terms{ttl, state_.lease_now() + ttl};
  leases_[id.value].granted = terms;
  save_lease(id, terms);
  return Lease{id, ttl, ttl};
}

Result<Lease> Batch::renew(LeaseId id) {
  const auto terms = [&]() -> Result<LeaseTerms> {
    if (const auto change = leases_.find(id.value); change != leases_.end()) {
      if (!change->second.granted) return no_such_lease(id);
      return *change->second.granted;
    }
    const std::lock_guard lock(state_.mutex);
    return state_.leases.renew(id, state_.lease_now());
  }();
  KEELSON_TRY(terms);
  save_lease(id, *terms);
  return Lease{id, terms->ttl, terms->ttl};
}

Result<Revision> Batch::revoke(LeaseId id) {
  if (!has_lease(id)) return no_such_lease(id);
  std::vector<std::string> keys = std::exchange(attached_[id.value], {});
  {
    const std::lock_guard lock(state_.mutex);
    if (auto held = state_.leases.describe(id, {}, true)) {
      std::ranges::move(held->keys, std::back_inserter(keys));
    }
  }
  std::ranges::sort(keys);
  for (std::string& key : keys) {
    const auto found = state_.index.find(key, head());
    if (found && found->state->lease == id) erase(std::move(key));
  }
  close_revision();
  leases_[id.value] = {.ended = true};
  writes_.erase(table_key(Table::leases, id.value));
  return head();
}

void Batch::expire(LeaseId id) {
  if (revoke(id)) ++expired_;
}

void Batch::save_lease(LeaseId id, const LeaseTerms& terms) {
  writes_.put(table_key(Table::leases, id.value), terms.encode());
  if (terms.deadline_is_saved()) save_lease_clock();
}

void Batch::save_lease_clock() {
  writes_.put(table_key(Table::lease_clock), encode_numbers({state_.lease_now().count()}));
}

void Batch::change_timeline(absl::FunctionRef<void(Timeline&)> change) {
  auto epoch = std::make_shared<Epoch>(*reader_.epoch);
  change(epoch->timeline);
  reader_.epoch = std::move(epoch);
  timeline_changed_ = true;
}

void Batch::start_run(Revision first) {
  const RunStart run{first, head(), time_};
  change_timeline([&](Timeline& timeline) { timeline.add(run); });
  writes_.put(run);
  reader_.head = first;
}

Result<> Batch::compact(Revision revision) {
  if (revision > head()) return timeline().check_read(revision, head());
  // etcd, before its first compaction, accepts revision 0 and does nothing.
  if (!revision && !timeline().floor()) return {};
  if (revision <= timeline().floor()) {
    return fail(Code::compacted, "history is compacted up to revision {} already",
                timeline().floor());
  }
  const Revision floor = timeline().at_or_after(revision);
  change_timeline([&](Timeline& timeline) {
    for (const RunStart& run : timeline.raise_floor(floor)) {
      writes_.erase(table_key(Table::runs, run.first.value));
    }
  });
  writes_.put(table_key(Table::floor), encode_numbers({floor.value}));
  return {};
}

void Batch::change_settings(SettingChanges changes) {
  for (auto& [name, value] : changes) {
    if (value) {
      writes_.put(table_key(Table::settings, name), *value);
    } else {
      writes_.erase(table_key(Table::settings, name));
    }
    settings_[name] = std::move(value);
  }
}

void Batch::erase_record(Position position) { writes_.erase(event_key(position)); }

void Batch::roll_back() {
  for (size_t i = events_.size(); i-- > 0;) state_.index.undo(events_[i].entry.key, earlier_[i]);
}

void Batch::roll_forward() {
  Position position;
  for (const Event& event : events_) {
    const Revision revision = event.entry.mod_revision;
    position = {revision, revision == position.revision ? position.sub + 1 : 0};
    state_.index.add(record_of(event.entry, position, event.time));
  }
}

void Batch::publish_leases() {
  for (auto& [id, change] : leases_) {
    if (change.ended) state_.leases.remove({id});
    if (!change.granted) continue;
    // Its holder hears of it only now, so its time starts now.
    change.granted->deadline = state_.lease_now() + change.granted->ttl;
    state_.leases.add({id}, *change.granted);
  }
  for (size_t i = 0; i < events_.size(); ++i) {
    state_.leases.move_key(events_[i].entry.key, earlier_[i].lease, events_[i].entry.lease);
  }
}

std::shared_ptr<const Changes> Batch::publish() {
  const std::lock_guard lock(state_.mutex);
  publish_leases();
  for (auto& [name, value] : settings_) {
    if (value) {
      state_.settings[name] = std::move(*value);
    } else {
      state_.settings.erase(name);
    }
  }
  state_.counters.side_changes += leases_.size() + settings_.size();
  state_.counters.commits += revisions_;
  state_.counters.leases_expired += expired_;
  if (timeline_changed_) state_.begin_epoch({state_.epoch->database, timeline()});

  const Revision before = state_.head.exchange(head());
  invariant(before <= head(), "the head never falls");
  if (before == head()) return nullptr;
  return std::make_shared<const Changes>(Changes{std::move(events_), head()});
}

}  // namespace keelson::store
