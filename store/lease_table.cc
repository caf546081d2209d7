#include "store/lease_table.h"

#include "store/encoding.h"
#include "store/record.h"

namespace keelson::store {

std::string LeaseTerms::encode() const {
  return encode_numbers({ttl.count(), deadline.count(), renewable ? 1 : 0});
}

LeaseTerms LeaseTerms::decode(std::string_view bytes) {
  Decoder decoder(bytes);
  return {std::chrono::seconds(decoder.varint()), LeaseTime(decoder.varint()),
          decoder.varint() != 0};
}

void LeaseTable::add(LeaseId id, LeaseTerms terms) {
  invariant(leases_.emplace(id, Held{terms}).second, "a lease is granted once");
  deadlines_.emplace(terms.deadline, id);
  if (terms.deadline_is_saved()) ++saved_deadlines_;
}

void LeaseTable::remove(LeaseId id) {
  const auto held = leases_.find(id);
  if (held == leases_.end()) return;
  deadlines_.erase({held->second.terms.deadline, id});
  if (held->second.terms.deadline_is_saved()) --saved_deadlines_;
  leases_.erase(held);
}

Result<LeaseTerms> LeaseTable::renew(LeaseId id, LeaseTime now) {
  const auto held = leases_.find(id);
  if (held == leases_.end()) return no_such_lease(id);
  LeaseTerms& terms = held->second.terms;
  if (!terms.renewable || terms.deadline <= now) return no_such_lease(id);
  deadlines_.erase({terms.deadline, id});
  terms.deadline = std::max<LeaseTime>(terms.deadline, now + terms.ttl);
  deadlines_.emplace(terms.deadline, id);
  return terms;
}

void LeaseTable::move_key(std::string_view key, LeaseId from, LeaseId to) {
  if (!from && !to) return;
  if (const auto held = leases_.find(from); held != leases_.end()) {
    held->second.keys.erase(std::string(key));
  }
  if (const auto held = leases_.find(to); held != leases_.end()) held->second.keys.emplace(key);
}

const LeaseTerms* LeaseTable::find(LeaseId id) const {
  const auto held = leases_.find(id);
  return held == leases_.end() ? nullptr : &held->second.terms;
}

Result<Lease> LeaseTable::describe(LeaseId id, LeaseTime now, bool with_keys) const {
  const auto held = leases_.find(id);
  if (held == leases_.end()) return no_such_lease(id);
  const auto& [terms, keys] = held->second;
  const LeaseTime remaining = std::clamp<LeaseTime>(terms.deadline - now, {}, terms.ttl);
  Lease lease{id, terms.ttl, std::chrono::floor<std::chrono::milliseconds>(remaining),
              terms.renewable};
  if (with_keys) lease.keys.assign(keys.begin(), keys.end());
  return lease;
}

std::vector<Lease> LeaseTable::describe_all(LeaseTime now) const {
  std::vector<Lease> all;
  all.reserve(leases_.size());
  for (const auto& [deadline, id] : deadlines_) all.push_back(*describe(id, now, false));
  return all;
}

std::vector<LeaseId> LeaseTable::due(LeaseTime now, size_t most) const {
  std::vector<LeaseId> ids;
  for (const auto& [deadline, id] : deadlines_) {
    if (deadline > now || ids.size() == most) break;
    ids.push_back(id);
  }
  return ids;
}

tl::unexpected<Error> no_such_lease(LeaseId id) {
  return fail(Code::lease_not_found, "lease {:x} does not exist, or has expired", id.value);
}

}  // namespace keelson::store
