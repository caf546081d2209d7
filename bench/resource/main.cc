// Runs the same loads on `keelson serve` and on kube-apiserver with etcd, and prints the ratios.
#include <fmt/core.h>

#include <thread>

#include "bench/resource/widgets.h"
#include "bench/support/program.h"
#include "bench/support/table.h"

namespace keelson::bench {
namespace {

struct Settings {
  int rounds = 3;
  double seconds = 1;
  std::size_t in_flight = 64;
  std::int64_t objects = 10'000;
  bool alone = false;
};

struct Scenario {
  std::string id;
  Row row;
  std::function<Measured(Widgets&)> round;
};

// Reads come first, so that both servers hold the same objects for them.
std::vector<Scenario> scenarios(const Settings& settings) {
  const Load one{.duration = duration_of(settings.seconds)};
  const Load busy{.in_flight = settings.in_flight, .duration = one.duration};
  const Load paced{.in_flight = settings.in_flight, .duration = one.duration, .rate = 500};
  const auto of_all = [&](std::string_view verb) {
    return fmt::format("{} of {}", verb, settings.objects);
  };
  return {{"get", {"get", "/s", 15}, [=](Widgets& widgets) { return widgets.get(busy); }},
          {"list", {of_all("list"), "/s", 10}, [=](Widgets& widgets) { return widgets.list(one); }},
          {"select",
           {of_all("list by label, 1%"), "/s", 1},
           [=](Widgets& widgets) { return widgets.select(one); }},
          {"table", {of_all("command line: table"), "ms", 1, true}, &Widgets::print_table},
          {"apply",
           {"server-side apply", "/s", 1},
           [=](Widgets& widgets) { return widgets.apply(busy); }},
          {"refuse",
           {"create that a CEL rule refuses", "/s", 1},
           [=](Widgets& widgets) { return widgets.refuse(busy); }},
          {"p99",
           {"p99 of 500 creates a second", "ms", 1, true},
           [=](Widgets& widgets) {
             Measured measured = widgets.create(paced);
             measured.value = milliseconds_in(measured.p99);
             return measured;
           }},
          {"file",
           {"command line: apply of 200", "ms", 1, true},
           [](Widgets& widgets) { return widgets.apply_file(200); }},
          {"create", {"create", "/s", 12}, [=](Widgets& widgets) { return widgets.create(busy); }}};
}

struct Starts {
  std::vector<Measured> times;
  std::vector<Measured> memory;
  std::vector<Measured> private_memory;

  void add(const ControlPlane& plane) {
    std::this_thread::sleep_for(std::chrono::seconds(3));  // for caches to fill
    plane.await_quiet();
    times.push_back({plane.startup_milliseconds});
    memory.push_back({plane.resident_mebibytes()});
    Measured& own = private_memory.emplace_back();
    for (const int pid : plane.pids) own.value += anonymous_mebibytes(pid);
  }
};

void compare_starts(const Table& table, const Settings& settings) {
  Starts keelson;
  Starts kubernetes;
  for (int round = 0; round < settings.rounds; ++round) {
    keelson.add(start_keelson());
    if (!settings.alone) kubernetes.add(start_kubernetes(true));
  }
  table.add({"start until ready", "ms", 25, true}, keelson.times, kubernetes.times);
  table.add({"idle memory", "MiB", 12, true}, keelson.memory, kubernetes.memory);
  table.add({"idle memory, without mapped code", "MiB", 0, true}, keelson.private_memory,
            kubernetes.private_memory);
}

void compare_loads(const Table& table, const Settings& settings, const std::vector<Scenario>& loads,
                   const ControlPlane& keelson) {
  Widgets ours(keelson, settings.objects);
  std::optional<ControlPlane> kubernetes;
  std::optional<Widgets> theirs;
  if (!settings.alone)
    theirs.emplace(kubernetes.emplace(start_kubernetes(false)), settings.objects);
  for (const Scenario& scenario : loads) {
    const std::function<Measured()> peer = [&] { return scenario.round(*theirs); };
    table.compare(
        scenario.row, settings.rounds, [&] { return scenario.round(ours); },
        theirs ? peer : nullptr);
  }
}

// Both sides are kube-apiserver, and only its store differs.
void compare_stores(const Table& table, const Settings& settings) {
  std::vector<Scenario> loads = scenarios(settings);
  std::erase_if(loads, [](const Scenario& load) {
    return load.id != "get" && load.id != "list" && load.id != "apply" && load.id != "create";
  });
  for (Scenario& load : loads) load.row = {"kube-apiserver on each: " + load.row.name, "/s", 1};
  compare_loads(table, settings, loads, start_kubernetes(false, Contender::keelson));
}

// The most that the server ever holds, while it takes 100,000 objects and serves them.
void measure_budget(const Table& table, const Settings& settings) {
  const ControlPlane keelson = start_keelson({"--memory-budget", "64MiB"});
  Settings small = settings;
  small.objects = 100'000;
  Widgets widgets(keelson, small.objects);
  for (const Scenario& load : scenarios(small)) {
    if (load.id != "get" && load.id != "list" && load.id != "apply") continue;
    table.compare({"in 64 MiB: " + load.row.name}, settings.rounds,
                  [&] { return load.round(widgets); });
  }
  table.add({"in 64 MiB: most memory, 100000 objects", "MiB"},
            {{peak_resident_mebibytes(keelson.pids.front())}});
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  Settings settings;
  Program program("Compares Keelson with kube-apiserver on etcd, over TLS, on a custom kind.",
                  "bench_resource --rows create,get --rounds 5");
  std::vector<std::string> ids = {"start", "stores", "budget"};
  for (const Scenario& scenario : scenarios(settings)) ids.push_back(scenario.id);
  program.rows(ids);
  program.flag("--rounds", settings.rounds, "Turns for each server");
  program.flag("--seconds", settings.seconds, "The length of a turn");
  program.flag("--in-flight", settings.in_flight, "Requests at a time");
  program.flag("--objects", settings.objects, "To get, list and apply to");
  program.flag("--alone", settings.alone, "Run only Keelson, as for a profile");
  return program.run(argc, argv, [&] {
    const Table table("Kubernetes");
    if (program.wants("start")) compare_starts(table, settings);
    std::vector<Scenario> loads = scenarios(settings);
    std::erase_if(loads, [&](const Scenario& load) { return !program.wants(load.id); });
    if (!loads.empty()) compare_loads(table, settings, loads, start_keelson());
    if (program.wants("stores")) compare_stores(table, settings);
    if (program.wants("budget")) measure_budget(table, settings);
  });
}
