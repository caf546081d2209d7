// controllers/testkit/testbed.h: runs controllers in a test, on a real store and a fake clock.
//
//   auto bed = Testbed::open({.controllers = [&] { return Controllers{make_mine(world)}; }});
//   bed->objects<Mine>().create(...);
//   bed->run_to_rest();
//
// Passes run only inside the calls below, one at a time, on the caller's thread. The garbage
// collector and the other deletion controllers run too. It needs no test framework.
#pragma once
#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "controllers/runtime/runtime.h"
#include "controllers/runtime/typed_client.h"

namespace keelson::controllers {

// Something that befalls a testbed once. Moments count from 0: before the first step, after it,
// before the second, and so on.
struct Mishap {
  enum class Kind {
    crash,    // The controllers are destroyed at that moment, and made anew.
    restore,  // A backup is taken at that moment, and restored once the controllers come to rest.
  };
  Kind kind = Kind::crash;
  int moment = 0;
  std::string struck;  // Set by the testbed: "before 'Start web'". Empty if the moment never came.
};

struct TestbedOptions {
  // Called at each start. What should survive a crash must live outside the controllers.
  std::function<Controllers()> controllers;
  Mishap* mishap = nullptr;  // Must outlive the testbed.
  // Controllers are at rest when this much fake time has passed without a step or a failure.
  Duration quiet = std::chrono::minutes(2);
  // They never come to rest if that takes longer, or more pieces of work, than this.
  Duration patience = std::chrono::hours(1);
  int max_turns = 100'000;
};

// For one thread. Its store is in a temporary directory, which goes with it.
class Testbed {
 public:
  struct Backup {
    int number = 0;
  };

  [[nodiscard]] static Result<std::unique_ptr<Testbed>> open(TestbedOptions options);
  virtual ~Testbed() = default;

  // The same client before and after a restore.
  [[nodiscard]] virtual resource::Client& client() = 0;
  template <typename K>
  [[nodiscard]] TypedClient<K> objects(std::string ns = "default") {
    return TypedClient<K>(client(), std::move(ns));
  }
  [[nodiscard]] virtual Runtime& runtime() = 0;  // Good until the next restart.
  [[nodiscard]] virtual Time now() const = 0;

  // Runs passes, and moves the clock from timer to timer, until nothing is left to do. An object
  // that is blocked is at rest; one whose passes keep failing is not, and the error says why.
  [[nodiscard]] virtual Result<> run_to_rest() = 0;
  // The same, until the clock has moved by exactly this much. Zero runs what is due now.
  [[nodiscard]] virtual Result<> run_for(Duration time) = 0;

  // As after a crash: the controllers, their caches and their queues are new.
  [[nodiscard]] virtual Result<> restart() = 0;
  [[nodiscard]] virtual Result<Backup> backup() = 0;
  // As `keelson restore --replace` and a restart. The world outside stays as it is.
  [[nodiscard]] virtual Result<> restore(Backup backup) = 0;

  // The described steps that have run, well or not, since the last call.
  [[nodiscard]] virtual std::vector<PlannedStep> take_steps() = 0;
};

// Builds a fresh world and a testbed with this mishap (which may be null), plays a story, and
// describes how the world ended.
using Story = std::function<Result<std::string>(Mishap* mishap)>;

// Plays the story undisturbed, and then with the mishap at each moment in turn. Fails, naming the
// moment, unless every play ends alike. Returns the number of moments.
[[nodiscard]] Result<int> check_every_moment(Mishap::Kind kind, const Story& story);

}  // namespace keelson::controllers
