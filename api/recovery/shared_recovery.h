// api/recovery/shared_recovery.h: recovery for a server whose state is in an etcd cluster.
//
// A backup holds the keys under /keelson/ at one revision, with their leases, and leaves out what
// the instances know of each other, credentials included. History and rewind need the embedded
// store's log, and are refused with advice.
#pragma once
#include "api/kv/kv.h"
#include "api/recovery/recovery.h"

namespace keelson {

// In the data directory of an instance on a shared store. It is the only sign of that on disk.
constexpr std::string_view shared_store_file = "shared-store";

// The Kv must outlive it.
[[nodiscard]] std::unique_ptr<Recovery> start_shared_recovery(Kv& kv, const Path& data_dir);

}  // namespace keelson
