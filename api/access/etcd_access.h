// api/access/etcd_access.h: etcd's protocol on a store that also holds the resource layer.
#pragma once

#include <memory>

#include "api/access/access.h"
#include "api/auth/policy.h"

namespace keelson::access {

// `view` reads, but no range that could hold a Secret. `admin` does anything but write under
// /keelson/, or touch a lease with a negative id: those are the resource layer's, and revoking one
// would delete its objects. `access` must outlive the policy.
[[nodiscard]] std::unique_ptr<auth::Policy> make_etcd_policy(const Access& access);

}  // namespace keelson::access
