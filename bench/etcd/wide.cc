#include "bench/etcd/scenario.h"
#include "bench/etcd/watch_load.h"

namespace keelson::bench {
namespace {

// A round whose figure is the p99 in milliseconds, at a rate that both servers can keep up.
Round paced_with(Load (*kind)(Load, const Keys&), double rate) {
  return [=](const Subject& subject) {
    Load load = subject.load(256);
    load.rate = rate;
    Measured measured = run_load(kind(load, Keys{}));
    measured.value = milliseconds_in(measured.p99);
    return measured;
  };
}

Measured grant_leases(const Subject& subject) {
  const std::int64_t leases = 100'000 / subject.settings.rounds + 1;
  return run_load(grant_load({.url = subject.url, .in_flight = 256, .requests = leases}));
}

Measured erase_all(const Subject& subject) {
  const Measured measured = run_load(erase_load({.url = subject.url}, Keys{}));
  return {.value = milliseconds_in(measured.p50), .requests = 1};
}

}  // namespace

std::vector<Scenario> wide_scenarios() {
  const Keys usual;
  const Keys tiny{.value_bytes = 16};
  const Keys large{.count = 2000, .value_bytes = 64 << 10};
  const Keys huge{.count = 128, .value_bytes = 1 << 20};
  const Keys long_keys{
      .prefix =
          "/registry/monitoring.example.com/prometheusrules/kube-system-monitoring/"
          "kube-prometheus-stack-kubernetes-system-controller-manager/"};
  return {
      {"put16b", {"put of 16 bytes", "/s", 1}, busy_with(put_load, 256, tiny)},
      {"get16b", {"get of 16 bytes", "/s", 1}, busy_with(get_load, 256, tiny), tiny},
      {"put64k", {"put of 64 KiB, 64 in flight", "/s", 1}, busy_with(put_load, 64, large)},
      {"get64k", {"get of 64 KiB, 64 in flight", "/s", 1}, busy_with(get_load, 64, large), large},
      {"put1m", {"put of 1 MiB, 16 in flight", "/s", 1}, busy_with(put_load, 16, huge)},
      {"get1m", {"get of 1 MiB, 16 in flight", "/s", 1}, busy_with(get_load, 16, huge), huge},
      {"putlong", {"put, keys of 140 bytes", "/s", 1}, busy_with(put_load, 256, long_keys)},
      {"getlong",
       {"get, keys of 140 bytes", "/s", 1},
       busy_with(get_load, 256, long_keys),
       long_keys},
      {"get1", {"get, 1 in flight", "/s", 1}, busy_with(get_load, 1), usual},
      {"hot", {"put of one hot key", "/s", 1}, busy_with(put_load, 256, {.count = 1})},
      {.id = "erase",
       .row = {"range delete of 100,000 keys", "ms", 1, true},
       .round = erase_all,
       .prepare = [](const Subject& subject) { fill_keys(subject.url, Keys{}); }},
      {.id = "leases",
       .row = {"grant, up to 100,000 leases", "/s", 1},
       .round = grant_leases,
       .footprint = std::pair(1.0, 0.0)},
      {"idle",
       {"put beside 10,000 idle watchers", "/s", 1},
       [](const Subject& subject) {
         return with_idle_watchers(subject.url, 10'000,
                                   [&] { return busy_with(put_load, 256)(subject); });
       }},
      {"behind",
       {"events to a watcher 100,000 behind", "/s", 1},
       [](const Subject& subject) { return run_catch_up(subject.url, Keys{}); },
       usual},
      {"puttls", {"put, over TLS", "/s", 1}, busy_with(put_load, 256), {}, true},
      {"gettls", {"get, over TLS", "/s", 1}, busy_with(get_load, 256), usual, true},
      {"putjson", {"put, JSON over TLS", "/s", 1}, busy_with(json_put_load, 256), {}, true},
      {"getjson", {"get, JSON over TLS", "/s", 1}, busy_with(json_get_load, 256), usual, true},
      {"putp99", {"p99 of 10,000 puts a second", "ms", 1, true}, paced_with(put_load, 10'000)},
      {"getp99",
       {"p99 of 20,000 gets a second", "ms", 1, true},
       paced_with(get_load, 20'000),
       usual},
  };
}

}  // namespace keelson::bench
