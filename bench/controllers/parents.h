// bench/controllers/parents.h: creates parents over TLS, and waits until a watch shows that each
// has a child. It throws if anything fails.
#pragma once
#include <string>

#include "bench/support/load.h"

namespace keelson::bench {

struct ParentServer {
  std::string url;
  std::string token;
  net::TlsClientOptions tls;
  std::string parent_version;  // "apps/v1"
  std::string child_path;      // "/api/v1"
};

// In a new namespace. The rate runs from the first request to the last status, and the latencies
// from each parent's request to its status.
Measured run_parents(const ParentServer& server, int parents, int in_flight);

}  // namespace keelson::bench
