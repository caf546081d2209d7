// api/remote/remote_kv.h: a `Kv` on an etcd cluster, or on another Keelson, over gRPC.
//
// It stays with one endpoint until that fails, then moves to the next. Reads are tried again until
// their time is up, and so is a write that certainly never left. A write that may have arrived is
// never repeated: it fails with `unavailable`. Watchers resume by themselves, for as long as it
// takes, with no gap or repeat.
#pragma once
#include <chrono>
#include <memory>
#include <vector>

#include "api/kv/kv.h"
#include "api/net/endpoint.h"
#include "api/net/tls.h"

namespace keelson::remote {

struct Options {
  std::vector<net::Endpoint> endpoints;  // Members of one cluster.
  net::TlsClientOptions tls;             // For the endpoints that ask for TLS.
  std::chrono::milliseconds connect_timeout = std::chrono::seconds(5);
  std::chrono::milliseconds request_timeout = std::chrono::seconds(30);  // With all its tries.
  // Past this many asynchronous commits under way, more are refused with `overloaded`.
  size_t max_pending_commits = 65536;
};

// Connects when first used. Destroying it waits for the asynchronous commits under way.
[[nodiscard]] Result<std::unique_ptr<Kv>> make_kv(const Options& options);

}  // namespace keelson::remote
