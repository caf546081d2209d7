// A real hub, and many sites in this process. Each site is the product's own Link, with its own
// credential and its own two TLS connections; only its store and its programs are left out.
#include <algorithm>
#include <stdexcept>

#include "api/access/access.h"
#include "api/access/join.h"
#include "bench/support/program.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "controllers/edge/link.h"
#include "tests/support/check.h"
#include "tests/support/fleet/edge_site.h"
#include "tools/daemon/daemon.h"

namespace keelson::bench {
namespace {

namespace make = test::fleet;
using resource::Json;
using resource::member;
using test::must;

constexpr int regions = 10;
constexpr std::chrono::minutes patience{5};

Json process_of(int number, int version) {
  Json process = make::keelson_object(
      "Process", fmt::format("app-{}", number),
      {{"command",
        {"/opt/shop/bin/app", "--config=/etc/shop/app.yaml", fmt::format("--version={}", version)}},
       {"env", Json::array({{{"name", "MODE"}, {"value", "production"}}})}});
  process["metadata"]["namespace"] = "shop";
  return process;
}

// As large as that of a running Process.
std::string status_text(int64_t generation) {
  const Json ready = {{"type", "Ready"},
                      {"status", "True"},
                      {"reason", "Running"},
                      {"observedGeneration", generation},
                      {"lastTransitionTime", "2026-01-01T00:00:00Z"}};
  Json scheduled = ready;
  scheduled["type"] = "Scheduled";
  return Json{{"phase", "Running"},
              {"pid", 12345},
              {"node", "appliance"},
              {"restarts", 0},
              {"startedAt", "2026-01-01T00:00:00Z"},
              {"observedGeneration", generation},
              {"conditions", {ready, scheduled}}}
      .dump();
}

// Reports each object as applied and ready, as soon as it has it.
class SimulatedSite {
 public:
  SimulatedSite(const net::Endpoint& hub, const access::Credential& credential)
      : link_(must(edge::Link::create(
            {.hubs = {hub},
             .ca_pem = credential.ca_pem,
             .token = credential.secret,
             .on_contents = [this](const auto& contents) { return take(contents); }}))) {}

  void start() { link_->start(); }

 private:
  Result<> take(const placement::Contents& contents) {
    edge::ReportChanges changes;
    for (const auto& [key, parcel] : contents.parcels) {
      if (std::exchange(held_[key], parcel->digest) == parcel->digest) continue;
      KEELSON_LET(envelope, parcel->open());
      changes[key] = {parcel->digest,
                      envelope.generation,
                      placement::State::applied,
                      true,
                      {},
                      status_text(envelope.generation)};
    }
    link_->report(std::move(changes));
    return {};
  }

  std::map<std::string, placement::Digest> held_;
  std::unique_ptr<edge::Link> link_;
};

class SimulatedFleet {
 public:
  SimulatedFleet(int64_t sites, int objects) : site_count_(sites), objects_(objects) {
    std::vector<Json> all{make::name_space("shop"), make::placement_of("all", "shop"), summary()};
    all.reserve(all.size() + static_cast<size_t>(objects + sites));
    for (int i = 0; i < objects; ++i) all.push_back(process_of(i, 1));
    for (int64_t i = 0; i < sites; ++i) {
      all.push_back(
          make::location(fmt::format("site-{}", i), {{"region", fmt::format("r{}", i % regions)}}));
    }
    hub_.apply(make::documents(all));
    for (int64_t i = 0; i < sites; ++i) join(fmt::format("site-{}", i));
    summaries_ =
        must<std::unique_ptr<resource::Watch>>(client_->watch(make::own_type("statussummaries")));
  }

  [[nodiscard]] int pid() { return hub_.child().pid(); }
  [[nodiscard]] Revision head() const {
    return must<resource::List>(client_->list(make::own_type("placements"))).version;
  }

  void connect() {
    for (const auto& site : sites_) site->start();
    await_summary();
  }

  void change_one_object() {
    must<Json>(
        client_->apply(make::own_type("processes"), process_of(0, ++version_), "bench", true));
    await_summary();
  }

 private:
  static Json summary() {
    return make::keelson_object("StatusSummary", "health", Json::parse(R"json({
      "objects": {"resource": "processes"},
      "filter": "status.?phase == optional.of('Running')",
      "groupBy": [{"name": "region", "expression": "location.labels.region"}],
      "aggregates": [{"name": "ready", "function": "Count", "expression": "report.ready"},
                     {"name": "generations", "function": "Sum", "expression": "status.observedGeneration"}]})json"));
  }

  void join(const std::string& name) {
    const Json made = must<Json>(
        admin_->post(std::string(access::tokens_path), {{"name", name}, {"role", "site"}}));
    std::filesystem::create_directory(hub_.scratch() / name);
    const access::Credential credential = must(
        access::join({hub_.scratch() / name, resource::Role::site, {hub_.url()}, made["token"]}));
    sites_.push_back(
        std::make_unique<SimulatedSite>(must(net::Endpoint::parse(hub_.url())), credential));
  }

  // The sum of generations is right only once every site has reported the latest change.
  [[nodiscard]] bool is_complete(const Json& summary) const {
    int64_t ready = 0;
    int64_t generations = 0;
    for (const Json& row : member(summary, "status", "rows")) {
      ready += row[1].get<int64_t>();
      generations += row[2].get<int64_t>();
    }
    return ready == site_count_ * objects_ &&
           generations == site_count_ * (objects_ - 1 + version_);
  }

  void await_summary() {
    for (const auto deadline = net::Clock::now() + patience; net::Clock::now() < deadline;) {
      const auto events =
          must<std::vector<resource::Event>>(summaries_->next(std::chrono::seconds(1)));
      if (std::ranges::any_of(events, [&](const auto& event) { return is_complete(event.object); }))
        return;
    }
    throw std::runtime_error("the summary stayed " +
                             make::status_of(*client_, "statussummaries", "health").dump());
  }

  const int64_t site_count_;
  const int objects_;
  int version_ = 1;
  test::Plane hub_;
  const std::shared_ptr<client::Connection> admin_ = hub_.connection();
  const std::unique_ptr<resource::Client> client_ = hub_.client();
  std::unique_ptr<resource::Watch> summaries_;
  std::vector<std::unique_ptr<SimulatedSite>> sites_;
};

void measure_fleet(const Table& table, int64_t sites, int objects, int rounds) {
  const auto row = [&](std::string_view name, std::string unit) {
    return Row{fmt::format("{} sites: {}", sites, name), std::move(unit), 0, true};
  };
  SimulatedFleet fleet(sites, objects);
  const auto timed = [&](void (SimulatedFleet::*work)()) {
    return with_cpu({fleet.pid()}, [&] { return milliseconds_of([&] { (fleet.*work)(); }); });
  };
  table.add(row(fmt::format("connect, get {} objects", objects), "ms"),
            {timed(&SimulatedFleet::connect)});
  const Revision before = fleet.head();
  table.compare(row("one change, summarised", "ms"), rounds,
                [&] { return timed(&SimulatedFleet::change_one_object); });
  table.add(row("hub writes for a change", "writes"),
            {{.value = static_cast<double>(fleet.head().value - before.value) / rounds}});
  table.add(row("hub memory, at its peak", "MiB"),
            {{.value = peak_resident_mebibytes(fleet.pid())}});
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  std::vector<std::int64_t> sites{100, 300, 1000};
  int objects = 100;
  int rounds = 9;
  keelson::bench::Program program(
      "Measures a hub with simulated edge sites: how long one change takes to reach them all and "
      "be "
      "summarised, and the hub's memory",
      "tools/dev bench edge --sites 100,1000");
  program.flag("--sites", sites, "The sizes of fleet to measure");
  program.flag("--objects", objects, "Processes that every site gets");
  program.flag("--rounds", rounds, "Changes to time");
  return program.run(argc, argv, [&] {
    keelson::cli::raise_open_file_limit();
    const keelson::bench::Table table("");
    for (const std::int64_t count : sites)
      keelson::bench::measure_fleet(table, count, objects, rounds);
  });
}
