// bench/service/loads.h: the loads that a TCP proxy is timed with. They throw if a request fails or
// a byte is lost.
#pragma once
#include "bench/support/load.h"
#include "store/descriptor.h"

namespace keelson::bench {

struct HttpLoad {
  int port = 0;
  int connections = 1;
  int seconds = 1;
  bool reconnects = false;  // For each request.
};

// Runs wrk.
[[nodiscard]] Measured run_wrk(const HttpLoad& load);

// A port whose connections are each sent bytes as fast as they take them.
class Fountain {
 public:
  Fountain();

  [[nodiscard]] int port() const { return port_; }
  // Connects `streams` times to a proxy that leads here, and gives MiB a second in all. Each MiB
  // counts as a request.
  [[nodiscard]] Measured drink_through(int proxy_port, int streams, int seconds) const;

 private:
  Descriptor listener_;
  int port_ = 0;
};

}  // namespace keelson::bench
