// api/remote/remote_kv.h: a `Kv` on an etcd cluster, or on another Keelson, over gRPC.
//
// It stays with one endpoint until that fails, then moves to the next. Reads are tried again until
// their time is up, and so is a write that certainly never left. A write that may have arrived is
// never repeated: it fails with `unavailable`. Watchers resume by themselves, for as long as it
// takes, with no gap or repeat.
//
// A frozen member closes no connection. So with several endpoints, each is asked for a read twice a
// second, and one that stays silent while another answers has its calls and watches broken off.
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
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
  std::chrono::milliseconds probe_timeout{1500};  // How long a member may stay silent.
  // Once a reply has a lower revision than one that came before its request, every call fails with
  // `unavailable`, for good: etcd has been restored, and would give out revisions a second time.
  bool refuse_going_back = false;
  // If set, it is asked before a watcher hands over events, and its error ends the watcher instead.
  std::function<Result<>()> may_deliver = {};
  std::stop_token closing = {};  // Once it stops, a call tries each member at most once.
};

// Reads "etcd://HOST:PORT,HOST:PORT". A port may be left out, and each member may have a scheme of
// its own. "etcds" and "https" ask for TLS, and so does `tls` for the scheme "etcd".
[[nodiscard]] Result<std::vector<net::Endpoint>> parse_endpoints(std::string_view url, bool tls);

// What to tell a person whose cluster has gone back in time from revision `seen`.
[[nodiscard]] std::string going_back_advice(Revision seen);

// Connects when first used. Destroying it waits for the asynchronous commits under way.
[[nodiscard]] Result<std::unique_ptr<Kv>> make_kv(const Options& options);

}  // namespace keelson::remote
