// Runs the same loads on `keelson serve` and on kube-apiserver with etcd, and prints the ratios.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <chrono>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "bench/resource/widgets.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"

namespace keelson::bench {
namespace {

struct Settings {
  std::vector<std::string> rows{"start", "get", "list", "apply", "create"};
  int rounds = 3;
  double seconds = 2;
  std::size_t in_flight = 64;
  std::int64_t objects = 10'000;
  bool alone = false;

  [[nodiscard]] bool wants(const std::string& row) const {
    return std::ranges::count(rows, row) > 0;
  }
  [[nodiscard]] Load pace(std::size_t requests_in_flight) const {
    return {.in_flight = requests_in_flight,
            .duration = std::chrono::round<net::Duration>(std::chrono::duration<double>(seconds))};
  }
};

struct Scenario {
  std::string id;
  Row row;
  std::function<Measured(Widgets&)> round;
};

// Reads come first, so that both servers hold the same objects for them.
std::vector<Scenario> scenarios(const Settings& settings) {
  const Load busy = settings.pace(settings.in_flight);
  const auto named = [&](std::string_view verb) {
    return fmt::format("{}, {} in flight", verb, settings.in_flight);
  };
  std::vector<Scenario> all{
      {"get", {named("get"), "/s", 15}, [=](Widgets& widgets) { return widgets.get(busy); }},
      {"list",
       {fmt::format("list of {}", settings.objects), "/s", 10},
       [one = settings.pace(1)](Widgets& widgets) { return widgets.list(one); }},
      {"apply",
       {named("server-side apply")},
       [=](Widgets& widgets) { return widgets.apply(busy); }},
      {"create", {named("create"), "/s", 12}, [=](Widgets& widgets) {
         return widgets.create(busy);
       }}};
  std::erase_if(all, [&](const Scenario& scenario) { return !settings.wants(scenario.id); });
  return all;
}

struct Starts {
  std::vector<Measured> times;
  std::vector<Measured> memory;

  void add(const ControlPlane& plane) {
    std::this_thread::sleep_for(std::chrono::seconds(3));  // for caches to fill
    plane.await_quiet();
    times.push_back({plane.startup_milliseconds});
    memory.push_back({plane.resident_mebibytes()});
  }
};

void compare_starts(const Table& table, int rounds) {
  Starts keelson;
  Starts kubernetes;
  for (int round = 0; round < rounds; ++round) {
    keelson.add(start_keelson());
    kubernetes.add(start_kubernetes(true));
  }
  table.add({"start until ready", "ms", 25, true}, keelson.times, kubernetes.times);
  table.add({"idle memory", "MiB", 12, true}, keelson.memory, kubernetes.memory);
}

void compare(const Settings& settings) {
  const Table table("Kubernetes");
  if (settings.wants("start")) compare_starts(table, settings.rounds);
  if (scenarios(settings).empty()) return;
  const ControlPlane keelson = start_keelson();
  const ControlPlane kubernetes = start_kubernetes(false);
  Widgets ours(keelson, settings.objects);
  Widgets theirs(kubernetes, settings.objects);
  for (const Scenario& scenario : scenarios(settings)) {
    table.compare(
        scenario.row, settings.rounds, [&] { return scenario.round(ours); },
        [&] { return scenario.round(theirs); });
  }
}

void measure_alone(const Settings& settings) {
  const ControlPlane keelson = start_keelson();
  fmt::print("ready in {:.0f} ms, with {:.1f} MiB\n", keelson.startup_milliseconds,
             keelson.resident_mebibytes());
  Widgets widgets(keelson, settings.objects);
  for (const Scenario& scenario : scenarios(settings)) {
    for (int round = 0; round < settings.rounds; ++round) {
      fmt::print("{}: {:.0f} {}\n", scenario.row.name, scenario.round(widgets).value,
                 scenario.row.unit);
    }
  }
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  keelson::bench::Settings settings;
  CLI::App app("Compares Keelson with kube-apiserver on etcd, over TLS, on a custom kind.");
  app.footer("Example: bench_resource --rows create,get --rounds 5");
  app.option_defaults()->always_capture_default();
  app.add_option("--rows", settings.rows, "The rows to run")
      ->delimiter(',')
      ->check(CLI::IsMember(std::vector(settings.rows)));
  app.add_option("--rounds", settings.rounds, "Turns for each server")->check(CLI::Range(1, 1000));
  app.add_option("--seconds", settings.seconds, "The length of a turn")
      ->check(CLI::Range(0.01, 3600.0));
  app.add_option("--in-flight", settings.in_flight, "Requests at a time")
      ->check(CLI::Range(1, 256));
  app.add_option("--objects", settings.objects, "To get, list and apply to")
      ->check(CLI::Range(256, 1'000'000));
  app.add_flag("--alone", settings.alone, "Run only Keelson, as for a profile");
  CLI11_PARSE(app, argc, argv);
  try {
    keelson::bench::keep_scratch_on_disk();
    settings.alone ? measure_alone(settings) : compare(settings);
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_resource: {}\n", error.what());
    return 1;
  }
}
