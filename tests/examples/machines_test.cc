#include <set>

#include "examples/machines/fleet.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/child.h"

namespace machines {
namespace {

using keelson::controllers::Mishap;
using keelson::controllers::Resource;
using keelson::controllers::Testbed;
using keelson::test::must;

constexpr std::string_view converged = "3 machines, 1 records, 3 of 3 addresses live, 0 outages";
constexpr std::string_view nothing_left = "0 machines, 0 records, 0 of 0 addresses live, 0 outages";

uint64_t first_seed() {
  static const uint64_t seed = keelson::test::seed();
  return seed;
}

struct Cloud {
  explicit Cloud(Mishap* mishap = nullptr, uint64_t seed = first_seed(), double failure_rate = 0.2)
      : provider(failure_rate, seed),
        bed(must(Testbed::open({.controllers =
                                    [this] {
                                      return keelson::controllers::Controllers{
                                          make_fleet_controller(provider)};
                                    },
                                .mishap = mishap}))) {}

  void declare(const std::string& name, int existing = 0) {
    const auto fleet =
        must(bed->objects<Fleet>().create(Resource<Fleet>(name, {.host = name + ".example"})));
    for (int i = 0; i < existing; ++i) provider.add_booted_machine(fleet.metadata.uid);
  }

  // What the provider really holds, once the controller is at rest.
  std::string settled() {
    must(bed->run_to_rest());
    const Inventory truth = provider.truth();
    std::set<std::pair<std::string, std::string>> up;
    for (const auto& [id, machine] : truth.machines) up.emplace(machine.tag, machine.address);
    size_t listed = 0;
    size_t live = 0;
    for (const auto& [host, record] : truth.records) {
      listed += record.addresses.size();
      for (const std::string& address : record.addresses) live += up.count({record.tag, address});
    }
    return fmt::format("{} machines, {} records, {} of {} addresses live, {} outages",
                       truth.machines.size(), truth.records.size(), live, listed,
                       provider.outages());
  }

  Provider provider;
  std::unique_ptr<Testbed> bed;
};

class FleetFrom : public testing::TestWithParam<int> {
 protected:
  static Result<std::string> whole_life(Mishap* mishap) {
    Cloud cloud(mishap);
    cloud.declare("web", GetParam());
    EXPECT_EQ(cloud.settled(), converged);
    EXPECT_TRUE(must(cloud.bed->objects<Fleet>().get("web"))->is("Ready"));
    KEELSON_TRY(cloud.bed->objects<Fleet>().remove("web"));
    EXPECT_EQ(cloud.settled(), nothing_left);
    return fmt::format("{} fleets", must(cloud.bed->objects<Fleet>().list()).size());
  }
};

TEST_P(FleetFrom, converges_and_leaks_nothing_after_a_crash_at_every_step) {
  EXPECT_GE(must(check_every_moment(Mishap::Kind::crash, whole_life)), 16);
}

TEST_P(FleetFrom, converges_and_leaks_nothing_after_a_restore_to_every_step) {
  EXPECT_GE(must(check_every_moment(Mishap::Kind::restore, whole_life)), 16);
}

INSTANTIATE_TEST_SUITE_P(Machines, FleetFrom, testing::Values(0, 2, 5));

TEST(Fleet, converges_whichever_calls_fail) {
  for (uint64_t i = 0; i < 10; ++i) {
    Cloud cloud(nullptr, first_seed() + i, 0.3);
    cloud.declare("web");
    EXPECT_EQ(cloud.settled(), converged);
  }
}

TEST(Fleet, a_restore_keeps_the_known_machines_and_removes_the_forgotten) {
  Cloud cloud;
  cloud.declare("web");
  ASSERT_EQ(cloud.settled(), converged);
  const auto addresses = cloud.provider.truth().records.at("web.example").addresses;
  const Testbed::Backup backup = must(cloud.bed->backup());
  cloud.declare("later");
  ASSERT_THAT(cloud.settled(), testing::StartsWith("6 machines, 2 records"));

  must(cloud.bed->restore(backup));
  EXPECT_THAT(cloud.settled(), testing::StartsWith("3 machines, 1 records, 3 of 3"));
  EXPECT_EQ(cloud.provider.truth().records.at("web.example").addresses, addresses);
}

TEST(Fleet, replaces_a_machine_that_the_provider_loses) {
  Cloud cloud(nullptr, 1, 0);
  cloud.declare("web");
  ASSERT_EQ(cloud.settled(), converged);
  must(cloud.provider.destroy_machine(2));
  EXPECT_EQ(cloud.settled(), "3 machines, 1 records, 3 of 3 addresses live, 1 outages");
}

TEST(Fleet, the_demo_runs_on_a_control_plane) {
  const keelson::test::ScratchDir scratch;
  const std::string printed = keelson::test::run_ok(
      {.words = {keelson::test::build_dir() / "examples/machines_demo", scratch / "data"}});
  for (const char* line : {"declared: 3 machines, 1 records\n", "shrunk: 1 machines, 1 records\n",
                           "deleted: 0 machines, 0 records\n"}) {
    EXPECT_THAT(printed, testing::HasSubstr(line));
  }
}

}  // namespace
}  // namespace machines
