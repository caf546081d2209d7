// api/client/failover.h: an HTTP client of several instances that serve the same things.
//
// It stays with one instance while that answers. Before it sends to one that has been silent, it
// asks for /readyz, so a write rarely goes where it cannot succeed. A GET or HEAD that fails is
// tried on the others. Anything else is sent once, whatever becomes of it.
//
// While requests or streams wait for a silent instance, a thread asks it too. If it fails to answer
// and another is ready, they are broken off: a frozen server closes no connection by itself.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "api/net/http_client.h"

namespace keelson::client {

struct FailoverTimes {
  net::Duration silence = std::chrono::seconds(1);   // After which an instance is asked.
  net::Duration patience = std::chrono::seconds(2);  // For its answer.
};

// With one endpoint it is a plain HttpClient.
[[nodiscard]] Result<std::unique_ptr<net::HttpClient>> make_failover_client(
    const std::vector<net::Endpoint>& endpoints, const net::HttpClientOptions& options,
    FailoverTimes times = {});

}  // namespace keelson::client
