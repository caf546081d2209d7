// bench/etcd/scenario.h: one load that is run on both servers, each on a new directory.
#pragma once
#include <optional>

#include "bench/support/etcd_load.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"

namespace keelson::bench {

struct Settings {
  int rounds = 3;
  double seconds = 1;
  std::size_t connections = 4;
  std::int64_t many_keys = 1'000'000;
};

// The server whose turn it is.
struct Subject {
  const Settings& settings;
  KvServer& server;
  std::string url;  // With TLS, if the scenario asks for it.
  net::TlsClientOptions tls;

  [[nodiscard]] Load load(std::size_t in_flight) const {
    return {.url = url,
            .tls = tls,
            .in_flight = in_flight,
            .connections = settings.connections,
            .duration = duration_of(settings.seconds)};
  }
};

using Round = std::function<Measured(const Subject&)>;

struct Scenario {
  std::string id;
  Row row;
  Round round;
  std::optional<Keys> filled;  // Put there before the first round.
  bool has_tls = false;
  // Untimed work before each round.
  std::function<void(const Subject&)> prepare;
  // Rows of memory and of disk space follow, with these goals.
  std::optional<std::pair<double, double>> footprint;
};

// A round that keeps this many requests in flight, of the kind that `kind` makes.
[[nodiscard]] Round busy_with(Load (*kind)(Load, const Keys&), std::size_t in_flight,
                              const Keys& keys = {});

// The rows that the project has set itself a ratio for.
[[nodiscard]] std::vector<Scenario> goal_scenarios(const Settings& settings);
// The other paths that users take, none of which may be slower than etcd's.
[[nodiscard]] std::vector<Scenario> wide_scenarios();
// The same through clients that are not ours: h2load and etcdctl.
[[nodiscard]] std::vector<Scenario> outside_scenarios();

}  // namespace keelson::bench
