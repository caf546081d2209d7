#include "bench/recovery/convergence.h"

#include <atomic>
#include <deque>
#include <fstream>
#include <thread>

#include "bench/support/etcd_load.h"
#include "bench/support/servers.h"
#include "tests/support/check.h"
#include "tests/support/plane/plane.h"

namespace keelson::bench {
namespace {

using resource::Json;
using resource::member;

constexpr int cache_count = 1000;
constexpr int process_count = 100;
constexpr std::chrono::milliseconds retry_pause{100};

// Follows one ConfigMap as client-go would: it resumes its watch, and lists when told to.
class EraCache {
 public:
  explicit EraCache(resource::Client& client)
      : thread_([this, &client](const std::stop_token& stop) { follow(client, stop); }) {}

  [[nodiscard]] int era() const { return era_; }
  void ask_to_stop() { thread_.request_stop(); }

 private:
  void follow(resource::Client& client, const std::stop_token& stop) {
    for (Revision seen; !stop.stop_requested(); std::this_thread::sleep_for(retry_pause)) {
      resource::Reply<> ended = read_events(client, seen, stop);
      if (!ended && ended.error().reason == resource::Reason::expired) {
        seen = {};
        ended = read_events(client, seen, stop);
      }
    }
  }

  resource::Reply<> read_events(resource::Client& client, Revision& seen,
                                const std::stop_token& stop) {
    const auto watch =
        client.watch(resource::types::config_maps(), {.ns = "default"}, {.after = seen});
    if (!watch) return tl::unexpected(watch.error());
    const std::stop_callback cancel(stop, [&] { (*watch)->cancel(); });
    while (true) {
      const auto events = (*watch)->next(std::chrono::hours(1));
      if (!events) return tl::unexpected(events.error());
      for (const resource::Event& event : *events) {
        const Json& era = member(event.object, "data", "era");
        if (era.is_string()) era_ = std::stoi(era.get<std::string>());
      }
      seen = (*watch)->progress();
    }
  }

  std::atomic<int> era_ = -1;
  std::jthread thread_;
};

class Convergence {
 public:
  explicit Convergence(std::int64_t keys) {
    fill_keys("unix://" + (plane_.data_dir() / "keelson.sock").string(), {.count = keys});
    for (int i = 0; i < cache_count; ++i) caches_.emplace_back(*client_);
  }
  ~Convergence() {
    for (EraCache& cache : caches_) cache.ask_to_stop();
  }
  Convergence(const Convergence&) = delete;
  Convergence& operator=(const Convergence&) = delete;

  Measured restore() {
    enter(0);
    const std::string file = plane_.scratch() / "backup.db";
    test::run_ok(plane_.keelson({"backup", file}));
    enter(1);
    return milliseconds_of([&] {
      plane_.stop();
      test::run_ok(plane_.keelson({"restore", file, "--replace"}));
      plane_.start();
      await(0);
    });
  }

  Measured rewind() {
    enter(0);
    const Revision then = client_->list(resource::types::config_maps()).value().version;
    enter(1);
    return milliseconds_of([&] {
      test::run_ok(plane_.keelson({"rewind", "--to", std::to_string(then.value)}));
      await(0);
    });
  }

 private:
  // Half of the programs differ between the eras.
  static std::string seconds_in(int era, int process) {
    return std::to_string(86'400 + (process % 2 == 0 ? era : 0));
  }

  void enter(int era) {
    std::string manifests = fmt::format(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: era}}, data: {{era: '{}'}}}}\n", era);
    for (int i = 0; i < process_count; ++i) {
      manifests += fmt::format(
          "---\n{{apiVersion: keelson.dev/v1, kind: Process, metadata: {{name: '{}'}}, "
          "spec: {{command: [sleep, '{}']}}}}\n",
          i, seconds_in(era, i));
    }
    plane_.apply(std::move(manifests));
    await(era);
    await_quiet(plane_.child().pid());
  }

  // Asks the kernel, since a restored status may name a program that has gone.
  [[nodiscard]] bool programs_are_of(int era) const {
    const auto processes = client_->list({"keelson.dev", "v1", "processes"});
    const auto is_right = [era](const Json& process) {
      const int number = std::stoi(std::string(resource::name_of(process)));
      std::ifstream words(fmt::format("/proc/{}/cmdline", member(process, "status", "pid").dump()));
      std::string word;
      return std::getline(words, word, '\0') && std::getline(words, word, '\0') &&
             word == seconds_in(era, number);
    };
    return processes && std::ranges::count_if(processes->items, is_right) == process_count;
  }

  void await(int era) const {
    const auto is_right = [&] {
      return std::ranges::count(caches_, era, &EraCache::era) == cache_count &&
             programs_are_of(era);
    };
    if (!test::eventually(is_right, std::chrono::minutes(5))) {
      throw std::runtime_error("a watcher or a process stayed wrong");
    }
  }

  test::Plane plane_;
  std::unique_ptr<resource::Client> client_ = plane_.client();
  std::deque<EraCache> caches_;
};

}  // namespace

void time_convergence(const Table& table, std::int64_t keys, int rounds) {
  Convergence convergence(keys);
  for (const auto& [name, go_back] :
       {std::pair("restore", &Convergence::restore), {"rewind", &Convergence::rewind}}) {
    table.compare({fmt::format("{} keys: {} until all is right", keys, name), "ms"}, rounds,
                  std::bind_front(go_back, &convergence));
  }
}

}  // namespace keelson::bench
