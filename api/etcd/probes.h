// api/etcd/probes.h: the plain HTTP pages that monitors read. Each may wait, so run it on a worker.
#pragma once
#include "api/etcd/method.h"

namespace keelson::etcd {

[[nodiscard]] net::Response version_page();
[[nodiscard]] net::Response health_page(const Core& core, const net::Request& request);
// /livez and /readyz, and each of their checks below them.
[[nodiscard]] net::Response checks_page(const Core& core, const net::Request& request);
[[nodiscard]] net::Response metrics_page(const Core& core, const Methods& methods);

}  // namespace keelson::etcd
