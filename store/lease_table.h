// store/lease_table.h: the durable leases, their keys and their deadlines.
#pragma once
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>

#include <optional>

#include "store/types.h"

namespace keelson::store {

// Deadlines are on the lease clock, which counts the time that the store has been open, over all
// its openings. It is saved now and then, so after a crash it is slow and never fast; and the wall
// clock cannot move it.
using LeaseTime = std::chrono::microseconds;

// Renewing a shorter lease writes nothing, so each opening of the store gives it its full TTL.
constexpr std::chrono::seconds long_lease_ttl{30};

struct LeaseTerms {
  std::chrono::seconds ttl{};
  LeaseTime deadline{};
  bool renewable = true;

  [[nodiscard]] bool deadline_is_saved() const { return ttl >= long_lease_ttl || !renewable; }
  [[nodiscard]] std::string encode() const;
  [[nodiscard]] static LeaseTerms decode(std::string_view bytes);
};

// The caller guards it.
class LeaseTable {
 public:
  void add(LeaseId id, LeaseTerms terms);
  void remove(LeaseId id);
  // Gives the lease its full TTL again. One that is due stays due.
  [[nodiscard]] Result<LeaseTerms> renew(LeaseId id, LeaseTime now);
  // Either lease may be zero or gone.
  void move_key(std::string_view key, LeaseId from, LeaseId to);

  [[nodiscard]] const LeaseTerms* find(LeaseId id) const;
  [[nodiscard]] Result<Lease> describe(LeaseId id, LeaseTime now, bool with_keys) const;
  [[nodiscard]] std::vector<Lease> describe_all(LeaseTime now) const;
  [[nodiscard]] std::vector<LeaseId> due(LeaseTime now, size_t most) const;
  [[nodiscard]] size_t size() const { return leases_.size(); }
  [[nodiscard]] bool has_saved_deadlines() const { return saved_deadlines_ > 0; }

 private:
  struct Held {
    LeaseTerms terms;
    absl::btree_set<std::string> keys;
  };

  absl::btree_map<LeaseId, Held> leases_;
  absl::btree_set<std::pair<LeaseTime, LeaseId>> deadlines_;
  size_t saved_deadlines_ = 0;
};

[[nodiscard]] tl::unexpected<Error> no_such_lease(LeaseId id);

}  // namespace keelson::store
