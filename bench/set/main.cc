// Times the life of one large ProcessSet on a real server, with real programs and hooks.
#include <thread>

#include "bench/support/program.h"
#include "bench/support/servers.h"
#include "bench/support/table.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/set/kind.h"
#include "tests/support/check.h"
#include "tests/support/plane/plane.h"

namespace keelson::bench {
namespace {

using set::ProcessSet;
using set::SetObject;

class LargeSet {
 public:
  LargeSet() {
    const ProcessSet::Spec spec{.replicas = 0,
                                .process = {.command = {"sleep", "3600"}, .ports = {{"client"}}},
                                .min_ready = {},
                                .prune_volumes = true,
                                .join = set::JoinHook{{{"true"}}},
                                .drain = set::Drain{.command = {"echo", "0"}}};
    test::must(sets_.create(SetObject(name, spec)));
  }

  // Until the set is ready again, with this many replicas.
  Measured time(int replicas, const std::function<void(ProcessSet::Spec&)>& change) {
    return milliseconds_of([&] {
      test::must(sets_.update(name, [&](SetObject& set) {
        set.spec.replicas = replicas;
        change(set.spec);
      }));
      await(replicas);
    });
  }

  [[nodiscard]] Measured memory() { return {resident_mebibytes(plane_.child().pid())}; }

 private:
  static constexpr const char* name = "large";

  void await(int replicas) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(20);
    while (std::chrono::steady_clock::now() < deadline) {
      const SetObject set = test::must(sets_.get(name)).value();
      if (set.is(set::ready_condition) && set.status.replicas == replicas &&
          set.status.ready_replicas == replicas && set.status.updated_replicas == replicas) {
        return;
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    throw std::runtime_error("the set did not become ready");
  }

  test::Plane plane_;
  const std::unique_ptr<resource::Client> client_ = plane_.client();
  const controllers::TypedClient<ProcessSet> sets_{*client_};
};

void time_set(int replicas, int rounds) {
  std::vector<Measured> up;
  std::vector<Measured> roll;
  std::vector<Measured> memory;
  std::vector<Measured> down;
  const auto keep = [](ProcessSet::Spec&) {};
  const auto vary = [](ProcessSet::Spec& spec) { spec.process.command = {"sleep", "3601"}; };
  for (int left = rounds; left > 0; --left) {
    LargeSet set;
    up.push_back(set.time(replicas, keep));
    roll.push_back(set.time(replicas, vary));
    memory.push_back(set.memory());
    down.push_back(set.time(0, keep));
  }
  const Table table("none");
  const auto add = [&](const char* what, const char* unit, const std::vector<Measured>& figures) {
    table.add({fmt::format("{} replicas: {}", replicas, what), unit, 0, true}, figures);
  };
  add("start and join", "ms", up);
  add("rolling update", "ms", roll);
  add("drain, stop and prune", "ms", down);
  add("server's memory", "MiB", memory);
}

}  // namespace
}  // namespace keelson::bench

int main(int argc, char** argv) {
  int replicas = 200;
  int rounds = 1;
  keelson::bench::Program program("Grows, updates and empties a ProcessSet, a replica at a time.",
                                  "bench_set --replicas 20");
  program.flag("--replicas", replicas, "In the set");
  program.flag("--rounds", rounds, "Each on a new server");
  return program.run(argc, argv, [&] { keelson::bench::time_set(replicas, rounds); });
}
