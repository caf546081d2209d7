#include <fmt/core.h>

#include "bench/etcd/scenario.h"
#include "bench/etcd/watch_load.h"

namespace keelson::bench {
namespace {

// Under a prefix that no earlier round has used.
Keys unused_keys(std::int64_t count) {
  return {fmt::format("/fresh/{}/", net::Clock::now().time_since_epoch().count()), count};
}

}  // namespace

Round busy_with(Load (*kind)(Load, const Keys&), std::size_t in_flight, const Keys& keys) {
  return [=](const Subject& subject) { return run_load(kind(subject.load(in_flight), keys)); };
}

std::vector<Scenario> goal_scenarios(const Settings& settings) {
  const Keys many{.count = settings.many_keys};
  return {
      {"put1", {"put, 1 in flight", "/s", 2}, busy_with(put_load, 1)},
      {"put16", {"put, 16 in flight", "/s", 3}, busy_with(put_load, 16)},
      {"put256", {"put, 256 in flight", "/s", 5}, busy_with(put_load, 256)},
      {"put4k", {"put of 4 KiB", "/s", 3}, busy_with(put_load, 256, {.value_bytes = 4096})},
      {"swap",
       {"compare-and-swap", "/s", 5},
       [](const Subject& subject) {
         return run_load(swap_load(subject.load(256), unused_keys(256)));
       }},
      {"get", {"get", "/s", 3}, busy_with(get_load, 256), Keys{}},
      {"watch",
       {"events to 1,000 watchers", "/s", 5},
       [](const Subject& subject) { return run_watch_load(subject.url, unused_keys(1000), 1000); }},
      {.id = "million",
       .row = {fmt::format("{} keys: page with count", many.count), "/s", 100},
       .round =
           [many](const Subject& subject) {
             return run_load(page_load(subject.load(1), many, 500));
           },
       .filled = many,
       .footprint = std::pair(4.0, 2.0)},
  };
}

}  // namespace keelson::bench
