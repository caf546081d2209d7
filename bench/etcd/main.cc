// Runs the same loads on `keelson etcd` and on etcd, and prints the ratios.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "bench/etcd/watch_load.h"
#include "bench/support/etcd_load.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"

namespace keelson::bench {
namespace {

struct Settings {
  std::vector<std::string> rows;
  int rounds = 5;
  double seconds = 1;
  std::size_t connections = 4;
  std::int64_t many_keys = 1'000'000;
  std::string url;

  [[nodiscard]] Load load(const std::string& server, std::size_t in_flight) const {
    return {.url = server,
            .in_flight = in_flight,
            .connections = connections,
            .duration = std::chrono::round<net::Duration>(std::chrono::duration<double>(seconds))};
  }
};

struct Scenario {
  std::string id;
  Row row;
  std::function<Measured(const std::string& url)> round;
  std::optional<Keys> filled;  // Put there before the first round.
  bool reports_footprint = false;
};

// Under a prefix that no earlier round has used.
Keys unused_keys(std::int64_t count) {
  return {fmt::format("/fresh/{}/", net::Clock::now().time_since_epoch().count()), count};
}

std::vector<Scenario> scenarios(const Settings& settings) {
  const auto puts = [&settings](std::size_t in_flight, std::size_t value_bytes) {
    return [=, &settings](const std::string& url) {
      return run_load(put_load(settings.load(url, in_flight), {.value_bytes = value_bytes}));
    };
  };
  const Keys few;
  const Keys many{.count = settings.many_keys};
  return {
      {"put1", {"put, 1 in flight", "/s", 2}, puts(1, 256)},
      {"put16", {"put, 16 in flight", "/s", 3}, puts(16, 256)},
      {"put256", {"put, 256 in flight", "/s", 5}, puts(256, 256)},
      {"put4k", {"put of 4 KiB, 256 in flight", "/s", 3}, puts(256, 4096)},
      {"swap",
       {"compare-and-swap, 256 in flight", "/s", 5},
       [&settings](const std::string& url) {
         return run_load(swap_load(settings.load(url, 256), unused_keys(256)));
       }},
      {"get",
       {"get, 256 in flight", "/s", 3},
       [&settings, few](const std::string& url) {
         return run_load(get_load(settings.load(url, 256), few));
       },
       few},
      {"watch",
       {"events to 1,000 watchers", "/s", 5},
       [](const std::string& url) { return run_watch_load(url, unused_keys(1000), 1000); }},
      {"million",
       {fmt::format("{} keys: page with count", many.count), "/s", 100},
       [&settings, many](const std::string& url) {
         return run_load(page_load(settings.load(url, 1), many, 500));
       },
       many,
       true},
  };
}

void compare(const Table& table, const Scenario& scenario, int rounds) {
  KvServer keelson(Contender::keelson);
  KvServer etcd(Contender::etcd);
  const auto turn = [](KvServer& server, const auto& work) {
    const Measured measured = work(server.process.url());
    await_quiet(server.process.child().pid());
    return measured;
  };
  if (scenario.filled) {
    const auto fill = [&](const std::string& url) { return fill_keys(url, *scenario.filled); };
    turn(keelson, fill);
    turn(etcd, fill);
  }
  table.compare(
      scenario.row, rounds, [&] { return turn(keelson, scenario.round); },
      [&] { return turn(etcd, scenario.round); });
  if (!scenario.reports_footprint) return;
  const std::string keys = fmt::format("{} keys: ", scenario.filled->count);
  table.add({keys + "memory", "MiB", 4, true},
            {{resident_mebibytes(keelson.process.child().pid())}},
            {{resident_mebibytes(etcd.process.child().pid())}});
  table.add({keys + "disk", "MiB", 2, true}, {{disk_mebibytes(keelson.data_dir())}},
            {{disk_mebibytes(etcd.data_dir())}});
}

void measure_alone(const Scenario& scenario, const Settings& settings) {
  if (scenario.filled) fill_keys(settings.url, *scenario.filled);
  for (int round = 0; round < settings.rounds; ++round) {
    using Milliseconds = std::chrono::duration<double, std::milli>;
    const Measured measured = scenario.round(settings.url);
    fmt::print("{}: {:.0f} {}, p50 {:.2f} ms, p99 {:.2f} ms\n", scenario.row.name, measured.value,
               scenario.row.unit, Milliseconds(measured.p50).count(),
               Milliseconds(measured.p99).count());
  }
}

void run(const Settings& settings) {
  keep_scratch_on_disk();
  const auto table = settings.url.empty() ? std::optional(Table("etcd")) : std::nullopt;
  for (const Scenario& scenario : scenarios(settings)) {
    if (!settings.rows.empty() && std::ranges::count(settings.rows, scenario.id) == 0) continue;
    table ? compare(*table, scenario, settings.rounds) : measure_alone(scenario, settings);
  }
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  keelson::bench::Settings settings;
  std::vector<std::string> ids;
  for (const auto& scenario : scenarios(settings)) ids.push_back(scenario.id);
  CLI::App app("Compares Keelson with etcd over gRPC. Each row starts both on new directories.");
  app.footer("Example: bench_etcd --rows put1,put256,get --rounds 3");
  app.option_defaults()->always_capture_default();
  app.add_option("--rows", settings.rows, "The rows to run; all by default")
      ->delimiter(',')
      ->check(CLI::IsMember(ids));
  app.add_option("--rounds", settings.rounds, "Turns for each server")->check(CLI::Range(1, 1000));
  app.add_option("--seconds", settings.seconds, "The length of a turn")
      ->check(CLI::Range(0.01, 3600.0));
  app.add_option("--connections", settings.connections, "That the requests in flight share")
      ->check(CLI::Range(1, 256));
  app.add_option("--keys", settings.many_keys, "For the row `million`")
      ->check(CLI::Range(500, 100'000'000));
  app.add_option("--url", settings.url, "Start nothing, and write to this scratch server instead");
  CLI11_PARSE(app, argc, argv);
  try {
    run(settings);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_etcd: {}\n", error.what());
    return 1;
  }
}
