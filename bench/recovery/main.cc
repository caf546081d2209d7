// Times restart, backup and restore of `keelson etcd` beside etcd, and rewind, by their commands.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "bench/support/etcd_load.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"

namespace keelson::bench {
namespace {

using Json = nlohmann::json;
using test::run_ok;

constexpr std::int64_t keys_with_goals = 1'000'000;

Measured milliseconds_of(const std::function<void()>& work) {
  const auto began = net::Clock::now();
  work();
  return {std::chrono::duration<double, std::milli>(net::Clock::now() - began).count()};
}

class Comparison {
 public:
  Comparison(const Table& table, std::int64_t count, int rounds)
      : table_(table), keys_{.count = count}, rounds_(rounds) {}

  void run() {
    for (KvServer* server : {&keelson_, &etcd_}) {
      fill_keys(server->process.url(), keys_);
      settle(*server);
    }
    compare("backup", 0, [&] { return back_up(keelson_); }, [&] { return back_up(etcd_); });
    compare(
        "restart after kill -9", 5, [&] { return restart(keelson_); },
        [&] { return restart(etcd_); });
    time_rewind();
    compare(
        "restore until serving", 3, [&] { return restore(keelson_, snapshot(keelson_)); },
        [&] { return restore(etcd_, snapshot(etcd_)); });
    compare(
        "restore etcd's snapshot", 0, [&] { return restore(keelson_, snapshot(etcd_)); },
        [&] { return restore(etcd_, snapshot(etcd_)); });
  }

 private:
  void compare(const std::string& name, double goal, const std::function<Measured()>& keelson,
               const std::function<Measured()>& etcd) const {
    const Row row{fmt::format("{} keys: {}", keys_.count, name), "ms",
                  keys_.count == keys_with_goals ? goal : 0, true};
    table_.compare(row, rounds_, keelson, etcd);
  }

  static std::string snapshot(const KvServer& server) { return server.scratch / "snapshot.db"; }

  [[nodiscard]] test::Command command(std::vector<std::string> words) const {
    words.insert(words.begin(), test::keelson_binary());
    words.insert(words.end(), {"--data-dir", keelson_.data_dir(), "-o", "json"});
    return {words};
  }

  // Checks that every key is there, and returns the head.
  std::int64_t settle(KvServer& server) const {
    const Json reply = Json::parse(run_ok(
        server.process.etcdctl({"get", keys_.prefix, "--prefix", "--limit=1", "-w", "json"})));
    if (reply.value("count", std::int64_t{0}) != keys_.count) {
      throw std::runtime_error("keys are missing");
    }
    await_quiet(server.process.child().pid());
    return reply["header"]["revision"];
  }

  Measured back_up(KvServer& server) const {
    std::filesystem::remove(snapshot(server));
    return milliseconds_of([&] {
      run_ok(&server == &etcd_ ? server.process.etcdctl({"snapshot", "save", snapshot(server)})
                               : command({"backup", snapshot(server)}));
    });
  }

  // The kill comes straight after a burst of writes, so that there is a log to replay.
  Measured restart(KvServer& server) const {
    const Load burst{
        .url = server.process.url(), .in_flight = 256, .requests = keys_.count / 50 + 1};
    run_load(put_load(burst, keys_));
    server.process.stop(SIGKILL);
    const Measured measured = milliseconds_of([&] { server.process.start(); });
    settle(server);
    return measured;
  }

  Measured restore(KvServer& server, const std::string& file) const {
    server.process.stop(SIGKILL);
    std::filesystem::remove_all(server.data_dir());
    const Measured measured = milliseconds_of([&] {
      run_ok(&server == &etcd_ ? test::Command{{test::peer("etcdutl"), "snapshot", "restore", file,
                                                "--data-dir", server.data_dir()}}
                               : command({"restore", file}));
      server.process.start();
    });
    settle(server);
    return measured;
  }

  // etcd has no rewind. Each round undoes the one before.
  void time_rewind() {
    size_t value_bytes = keys_.value_bytes;
    for (const std::int64_t changed : {std::int64_t{100}, keys_.count}) {
      std::int64_t target = settle(keelson_);
      fill_keys(keelson_.process.url(), {.count = changed, .value_bytes = ++value_bytes});
      std::vector<double> times;
      for (int round = 0; round < rounds_; ++round) {
        settle(keelson_);
        Json answer;
        const auto rewind = [&] {
          answer = Json::parse(run_ok(command({"rewind", "--to", std::to_string(target)})));
        };
        times.push_back(milliseconds_of(rewind).value);
        if (answer["plan"]["update"] != changed) throw std::runtime_error("the rewind missed keys");
        target = answer["done"]["undo"];
      }
      std::ranges::sort(times);
      fmt::print("{} keys: rewind of {}: {:.0f} ms\n", keys_.count, changed,
                 times[times.size() / 2]);
    }
  }

  const Table& table_;
  const Keys keys_;
  const int rounds_;
  KvServer keelson_{Contender::keelson};
  KvServer etcd_{Contender::etcd};
};

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  std::vector<std::int64_t> sizes = {10'000, 100'000, 1'000'000};
  int rounds = 3;
  CLI::App app("Times restart, backup, restore and rewind, beside etcd.");
  app.footer("Example: bench_recovery --keys 100000 --rounds 5");
  app.option_defaults()->always_capture_default();
  app.add_option("--keys", sizes, "Sizes of store")
      ->delimiter(',')
      ->check(CLI::Range(1000, 100'000'000));
  app.add_option("--rounds", rounds, "Turns for each server")->check(CLI::Range(1, 1000));
  CLI11_PARSE(app, argc, argv);
  try {
    keelson::bench::keep_scratch_on_disk();
    const keelson::bench::Table table("etcd");
    for (const std::int64_t count : sizes) keelson::bench::Comparison(table, count, rounds).run();
  } catch (const std::exception& error) {
    fmt::print(stderr, "bench_recovery: {}\n", error.what());
    return 1;
  }
}
