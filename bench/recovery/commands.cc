#include "bench/recovery/commands.h"

#include <absl/cleanup/cleanup.h>
#include <fmt/core.h>

#include <future>
#include <nlohmann/json.hpp>

#include "bench/support/etcd_load.h"
#include "bench/support/results.h"
#include "bench/support/servers.h"

namespace keelson::bench {
namespace {

using Json = nlohmann::json;
using test::run_ok;

constexpr std::int64_t keys_with_goals = 1'000'000;
constexpr double puts_during_backup = 2000;  // A second.

class Comparison {
 public:
  Comparison(const Table& table, StoreShape shape, int rounds, bool with_etcd)
      : table_(table), keys_{.count = shape.keys}, versions_(shape.versions), rounds_(rounds) {
    if (with_etcd) etcd_.emplace(Contender::etcd);
  }

  void run() {
    fill(keelson_);
    if (etcd_) fill(*etcd_);
    compare("backup", 0, &Comparison::back_up);
    compare("writers' p99 during a backup", 0, &Comparison::write_during_backup);
    compare("restart after kill -9", 5, &Comparison::restart);
    time_rewind(100);
    time_rewind(keys_.count);
    compare("restore until serving", 3, &Comparison::restore);
    if (etcd_) compare("restore etcd's snapshot", 0, &Comparison::restore_etcds);
  }

 private:
  void fill(KvServer& server) const {
    for (std::int64_t version = 0; version < versions_; ++version) {
      fill_keys(server.process.url(), keys_);
    }
    settle(server);
  }

  void compare(const std::string& work, double goal, Measured (Comparison::*round)(KvServer&)) {
    std::vector<Measured> ours;
    std::vector<Measured> theirs;
    for (int i = 0; i < rounds_; ++i) {
      ours.push_back(std::invoke(round, this, keelson_));
      if (etcd_) theirs.push_back(std::invoke(round, this, *etcd_));
    }
    report(work, keys_.count == keys_with_goals && versions_ == 1 ? goal : 0, ours, theirs);
  }

  void report(const std::string& work, double goal, const std::vector<Measured>& ours,
              const std::vector<Measured>& theirs) const {
    const std::string history = versions_ == 1 ? "" : fmt::format(", {} versions", versions_);
    table_.add({fmt::format("{} keys{}: {}", keys_.count, history, work), "ms", goal, true}, ours,
               theirs);
    const auto plot = [&](const std::string& curve, const std::vector<Measured>& rounds) {
      record_point({work + ", ms", curve + history, "keys", static_cast<double>(keys_.count),
                    median_of(rounds).value});
    };
    plot("Keelson", ours);
    if (!theirs.empty()) plot("etcd", theirs);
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
    await_quiet(server.pid());
    return reply["header"]["revision"];
  }

  Measured back_up(KvServer& server) {
    std::filesystem::remove(snapshot(server));
    return milliseconds_of([&] {
      run_ok(&server == &keelson_ ? command({"backup", snapshot(server)})
                                  : server.process.etcdctl({"snapshot", "save", snapshot(server)}));
    });
  }

  Measured write_during_backup(KvServer& server) {
    std::atomic<bool> done = false;
    auto backup = std::async(std::launch::async, [&] {
      const absl::Cleanup finish = [&] { done = true; };
      back_up(server);
    });
    const Load writers{
        .url = server.process.url(), .in_flight = 256, .rate = puts_during_backup, .until = &done};
    Measured measured = run_load(put_load(writers, keys_));
    backup.get();
    measured.value = milliseconds_in(measured.p99);
    return measured;
  }

  // The kill comes straight after a burst of writes, so that there is a log to replay.
  Measured restart(KvServer& server) {
    const Load burst{
        .url = server.process.url(), .in_flight = 256, .requests = keys_.count / 50 + 1};
    run_load(put_load(burst, keys_));
    server.process.stop(SIGKILL);
    const Measured measured = milliseconds_of([&] { server.process.start(); });
    settle(server);
    return measured;
  }

  Measured restore(KvServer& server) { return restore_file(server, snapshot(server)); }
  Measured restore_etcds(KvServer& server) { return restore_file(server, snapshot(*etcd_)); }

  Measured restore_file(KvServer& server, const std::string& file) const {
    server.process.stop(SIGKILL);
    std::filesystem::remove_all(server.data_dir());
    const Measured measured = milliseconds_of([&] {
      run_ok(&server == &keelson_ ? command({"restore", file})
                                  : test::Command{{test::peer("etcdutl"), "snapshot", "restore",
                                                   file, "--data-dir", server.data_dir()}});
      server.process.start();
    });
    settle(server);
    return measured;
  }

  // etcd has no rewind. Each round undoes the one before.
  void time_rewind(std::int64_t changed) {
    std::int64_t target = settle(keelson_);
    fill_keys(keelson_.process.url(), {.count = changed, .value_bytes = ++last_value_bytes_});
    std::vector<Measured> times;
    for (int round = 0; round < rounds_; ++round) {
      settle(keelson_);
      Json answer;
      times.push_back(milliseconds_of([&] {
        test::Child rewind(command({"rewind", "--to", std::to_string(target)}));
        if (rewind.wait(std::chrono::hours(1)) != 0) throw std::runtime_error(rewind.err());
        answer = Json::parse(rewind.out());
      }));
      if (answer["plan"]["update"] != changed) throw std::runtime_error("the rewind missed keys");
      target = answer["done"]["undo"];
    }
    report(changed == keys_.count ? "rewind of every key" : fmt::format("rewind of {}", changed), 0,
           times, {});
  }

  const Table& table_;
  const Keys keys_;
  const std::int64_t versions_;
  const int rounds_;
  std::size_t last_value_bytes_ = keys_.value_bytes;
  KvServer keelson_{Contender::keelson, {"--quota-backend-bytes=68719476736"}};
  std::optional<KvServer> etcd_;
};

}  // namespace

void time_commands(const Table& table, StoreShape shape, int rounds, bool with_etcd) {
  Comparison(table, shape, rounds, with_etcd).run();
}

}  // namespace keelson::bench
