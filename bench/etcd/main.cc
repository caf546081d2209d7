// Runs the same loads on `keelson etcd` and on etcd, and prints the ratios.
#include "bench/etcd/scenario.h"
#include "bench/support/program.h"

namespace keelson::bench {
namespace {

class Player {
 public:
  Player(Contender contender, const Scenario& scenario, const Settings& settings)
      : scenario_(scenario),
        tls_(scenario.has_tls ? std::optional<TlsListener>(std::in_place) : std::nullopt),
        server_(contender, tls_ ? tls_->flags : std::vector<std::string>()),
        subject_{settings, server_, tls_ ? tls_->url : server_.process.url(),
                 tls_ ? tls_->client : net::TlsClientOptions()} {
    if (scenario.filled) fill_keys(server_.process.url(), *scenario.filled);
    await_quiet(server_.pid());
  }

  Measured play() {
    if (scenario_.prepare) {
      scenario_.prepare(subject_);
      await_quiet(server_.pid());
    }
    return with_cpu({server_.pid()}, [&] { return scenario_.round(subject_); });
  }
  Measured memory() { return {resident_mebibytes(server_.pid())}; }
  Measured disk() { return {disk_mebibytes(server_.data_dir())}; }

 private:
  const Scenario& scenario_;
  std::optional<TlsListener> tls_;
  KvServer server_;
  Subject subject_;
};

void compare(const Table& table, const Scenario& scenario, const Settings& settings, bool alone) {
  Player keelson(Contender::keelson, scenario, settings);
  std::optional<Player> etcd;
  if (!alone) etcd.emplace(Contender::etcd, scenario, settings);
  const auto add = [&](const Row& row, int rounds, Measured (Player::*measure)()) {
    const std::function<Measured()> peer = [&] { return std::invoke(measure, *etcd); };
    table.compare(
        row, rounds, [&] { return std::invoke(measure, keelson); }, alone ? nullptr : peer);
  };
  add(scenario.row, settings.rounds, &Player::play);
  if (!scenario.footprint) return;
  add({scenario.id + ": memory", "MiB", scenario.footprint->first, true}, 1, &Player::memory);
  add({scenario.id + ": disk", "MiB", scenario.footprint->second, true}, 1, &Player::disk);
}

std::vector<Scenario> all_scenarios(const Settings& settings) {
  std::vector<Scenario> all = goal_scenarios(settings);
  std::ranges::move(wide_scenarios(), std::back_inserter(all));
  std::ranges::move(outside_scenarios(), std::back_inserter(all));
  return all;
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  using namespace keelson::bench;
  Settings settings;
  bool alone = false;
  Program program("Compares Keelson with etcd. 256 requests are in flight, unless a row says so.",
                  "bench_etcd --rows put1,put256,get --rounds 5");
  std::vector<std::string> ids;
  for (const Scenario& scenario : all_scenarios(settings)) ids.push_back(scenario.id);
  program.rows(ids);
  program.flag("--rounds", settings.rounds, "Turns for each server");
  program.flag("--seconds", settings.seconds, "The length of a turn");
  program.flag("--connections", settings.connections, "That the requests in flight share");
  program.flag("--keys", settings.many_keys, "For the row `million`");
  program.flag("--alone", alone, "Run only Keelson, as for a profile");
  return program.run(argc, argv, [&] {
    const Table table("etcd");
    for (const Scenario& scenario : all_scenarios(settings)) {
      if (program.wants(scenario.id)) compare(table, scenario, settings, alone);
    }
  });
}
