// tests/controllers/set/world.h: a sharded database as a ProcessSet named db, on the test kit.
//
// The store, the set's and the volumes' controllers and the disk are real. Programs and hooks are
// simulated, and each key is a file in its replica's volume. The database complains of whatever a
// real one would not survive.
#pragma once
#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "controllers/set/controller.h"
#include "controllers/set/replica.h"
#include "controllers/testkit/testbed.h"
#include "store/files.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::set {

using controllers::Mishap;
using std::chrono::seconds;
using test::must;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

// With every hook. The program "broken" never becomes ready.
[[nodiscard]] ProcessSet::Spec database(int replicas, bool prune = false);

class World {
 public:
  struct Run {
    std::string uid;
    std::string program;
    Path volume;
    Time started;
  };
  struct Reply {
    std::string output;
    int exit_code = 0;
  };

  explicit World(Mishap* mishap = nullptr, Drainers handlers = {});

  // Creates the set, waits for it, and gives each replica `keys_each` keys.
  void found(const ProcessSet::Spec& spec, int keys_each = 2);
  void create(const ProcessSet::Spec& spec);
  void edit(const std::function<void(ProcessSet::Spec&)>& change);
  void scale(int replicas);
  void settle();
  void run_for(seconds time);
  // Runs until just after `happening`.
  void run_until(const std::string& happening);
  // Calls `react` once, at that happening: "start db-3", "drain db-3", or a step that is planned.
  void when(std::string happening, std::function<void()> react);
  void set_sick(const std::string& replica, bool is_sick);

  [[nodiscard]] SetObject set() const;
  [[nodiscard]] std::optional<VolumeObject> volume(const std::string& name) const;
  // "False ScalingDown: ...", or empty.
  [[nodiscard]] std::string condition(const std::string& type) const;
  [[nodiscard]] std::vector<std::string> running() const;
  [[nodiscard]] static int keys_in(const Path& directory);
  [[nodiscard]] int keys_served() const;  // By members that run.
  // What a user would check at the end. An error if the database has complained.
  [[nodiscard]] Result<std::string> summary() const;

  // For the simulation.
  void happen(const std::string& happening);
  void notice(const std::string& happening);
  [[nodiscard]] Reply run_hook(const std::string& hook,
                               const std::map<std::string, std::string>& variables);

  test::ScratchDir disk;
  std::map<std::string, Run> runs;
  std::map<std::string, Path> members;
  std::set<std::string> draining;
  std::set<std::string> sick;
  std::set<Path> dead;                  // Volumes of replicas that were removed and stopped.
  std::map<std::string, Reply> forced;  // By hook: what it says, in place of doing its work.
  std::map<std::string, std::string> last_variables;
  std::vector<std::string> happenings;
  std::vector<std::string> complaints;
  std::set<Path> removed;
  controllers::Waker machine;
  std::unique_ptr<controllers::Testbed> bed;

 private:
  Reply drain(const std::string& name, const std::string& peers);
  void join(const std::string& name, const Path& volume);

  std::multimap<std::string, std::function<void()>> reactions_;
  int keys_ = 0;
};

}  // namespace keelson::set
