// api/auth/policy.h: who may do what through etcd's protocol.
//
// The service asks one policy about every route, over gRPC and the gateway alike: each compare and
// operation of a transaction in both branches, watches, leases, locks, elections and maintenance.
#pragma once
#include <functional>
#include <memory>
#include <optional>

#include "store/types.h"

namespace keelson::net {
struct Request;
}

namespace keelson::auth {

struct Caller {
  std::string name;
  bool admin = false;  // For the policy's own use.
};

// Callable from any thread. No call may block.
class Policy {
 public:
  virtual ~Policy() = default;

  // Whoever passes may see the status, the members and the alarms.
  [[nodiscard]] virtual Result<Caller> identify(const net::Request& request) const = 0;
  // Each must hold for every key in the range, present or not.
  [[nodiscard]] virtual bool may_read(const Caller& caller, const KeyRange& keys) const = 0;
  [[nodiscard]] virtual bool may_write(const Caller& caller, const KeyRange& keys) const = 0;
  // To grant, renew, revoke or attach a key to a lease. Zero is one whose id the store will choose.
  [[nodiscard]] virtual bool may_use_lease(const Caller& caller, LeaseId id) const = 0;
  // To compact, defragment, hash, take a snapshot, or change alarms, members or accounts.
  [[nodiscard]] virtual bool may_administer(const Caller& caller) const = 0;
  // Changes whenever an earlier yes may have become a no. Open watches are then checked again.
  [[nodiscard]] virtual uint64_t version() const { return 0; }
};

struct GuardOptions {
  // Empty refuses the request.
  std::function<std::optional<Caller>(const net::Request&)> identify;
  std::vector<KeyRange> read_only;   // Nobody may write these.
  std::vector<KeyRange> admin_only;  // Only an admin may read these.
};

// For a store that is shared with the resource layer: admins do all else, and others only read.
[[nodiscard]] std::unique_ptr<Policy> make_guard_policy(GuardOptions options);

}  // namespace keelson::auth
