#include <random>

#include "tests/controllers/set/world.h"

namespace keelson::set {
namespace {

// A call of the drain hook moves one. With fewer, the calls that follow a 0 taken on trust would
// empty the replica all the same.
constexpr int keys_each = 4;

int moments_of_founding(const ProcessSet::Spec& spec) {
  int low = 0;
  for (int high = 128; low < high;) {
    Mishap probe{.moment = (low + high) / 2};
    World(&probe).found(spec);
    if (probe.struck.empty()) {
      high = probe.moment;
    } else {
      low = probe.moment + 1;
    }
  }
  return low;
}

// A set of more than one replica is founded undisturbed, since the first story covers that.
void crash_at_every_step(const ProcessSet::Spec& spec, const std::function<void(World&)>& play,
                         const std::string& ending) {
  const int skipped = spec.replicas > 1 ? moments_of_founding(spec) : 0;
  const auto story = [&](Mishap* mishap) -> Result<std::string> {
    if (mishap != nullptr) mishap->moment += skipped;
    World world(mishap);
    world.found(spec, keys_each);
    play(world);
    KEELSON_TRY(world.bed->run_to_rest());
    return world.summary();
  };
  EXPECT_EQ(must(story(nullptr)), ending);
  EXPECT_GT(must(controllers::check_every_moment(Mishap::Kind::crash, story)), 40);
}

TEST(Crash, at_every_step_of_a_scale_up_that_is_taken_back_half_way) {
  crash_at_every_step(
      database(1),
      [](World& world) {
        world.when("join db-1", [&] { world.scale(1); });
        world.scale(3);
      },
      "1 run, 1 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Crash, at_every_step_of_a_scale_down_that_is_called_off_and_ordered_again) {
  crash_at_every_step(
      database(2),
      [](World& world) {
        world.when("drain db-1", [&] { world.scale(2); });
        world.when("undrain db-1", [&] { world.scale(1); });
        world.scale(1);
      },
      "1 run, 1 members, 0 draining, 0 keys lost, 2 volumes");
}

TEST(Crash, at_every_step_of_a_pruning_during_which_the_count_is_raised) {
  crash_at_every_step(
      database(2, true),
      [](World& world) {
        world.when("Delete Volume default/db-1", [&] { world.scale(2); });
        world.scale(1);
      },
      "2 run, 2 members, 0 draining, 0 keys lost, 2 volumes");
}

// Changes of the count and the template, crashes and restores, each at any step of the others.
TEST(Crash, no_mix_of_mishaps_loses_a_key) {
  constexpr int most = 4;
  std::mt19937_64 random(test::seed());
  const auto below = [&](size_t limit) { return static_cast<int>(random() % limit); };
  for (const bool prune : {true, false}) {
    World world;
    world.found(database(3, prune), 1);
    std::vector backups = {must(world.bed->backup())};
    for (int round = 0; round < 80; ++round) {
      const int choice = below(10);
      if (choice < 4) {
        world.scale(1 + below(most));
      } else if (choice < 6) {
        backups.push_back(must(world.bed->backup()));
      } else if (choice == 6) {
        must(world.bed->restore(backups.at(static_cast<size_t>(below(backups.size())))));
      } else if (choice == 7) {
        must(world.bed->restart());
      } else if (choice == 8 && below(3) == 0) {
        world.edit([&](auto& spec) { spec.process.command = {fmt::format("v{}", round)}; });
      }
      for (int turns = below(50); turns > 0; --turns) {
        if (must(world.bed->runtime().turn())) continue;
        world.run_for(seconds(1));
        break;
      }
    }
    world.scale(most);
    world.settle();
    EXPECT_EQ(must(world.summary()), "4 run, 4 members, 0 draining, 0 keys lost, 4 volumes");
    EXPECT_FALSE(world.dead.empty());
  }
}

}  // namespace
}  // namespace keelson::set
