// tools/drill/engine/drill.h: one round of a drill, as its steps and actors see it.
//
// Each round has a lab, actors and a seed of its own. Its steps run one after another on one
// thread; facts are also read from a second one, for the conditions under `always`.
#pragma once
#include <absl/functional/function_ref.h>

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <random>
#include <stop_token>
#include <typeindex>

#include "tools/drill/engine/actor.h"
#include "tools/drill/lab/lab.h"
#include "tools/drill/lab/proxy.h"

namespace keelson::drill {

using Json = nlohmann::json;

// How long anything may take that should be quick. Generous, since machines get busy.
inline constexpr Duration default_patience = std::chrono::seconds(60);

// Callable from any thread, but for `random`. What waits fails with `cancelled` on an interrupt.
class Drill {
 public:
  virtual ~Drill() = default;

  [[nodiscard]] virtual Lab& lab() = 0;
  [[nodiscard]] virtual Path shared() const = 0;  // A directory for the workloads' own records.
  [[nodiscard]] virtual std::uint64_t seed() const = 0;
  [[nodiscard]] virtual std::mt19937_64& random() = 0;  // For the round's thread.
  [[nodiscard]] virtual std::stop_token stop_token() const = 0;

  // `Arguments::actor` has checked the name.
  [[nodiscard]] virtual Actor& actor(std::string_view name) = 0;
  [[nodiscard]] virtual std::vector<Actor*> actors() = 0;
  // The same reserved loopback port for the same name.
  [[nodiscard]] virtual Result<std::uint16_t> port(const std::string& name) = 0;
  // The loopback address at which `from` reaches `to`, through a proxy that `partition` can cut.
  // It stays the same through restarts. `tls` is as in `to`'s own address.
  [[nodiscard]] virtual Result<net::Endpoint> link(const std::string& from,
                                                   const std::string& to) = 0;
  // Replaces each $(drill.NAME) in the strings of `value`; docs/drills.md lists them. A port that
  // is all of a member named `port` or `...Port` becomes a number. Links start at the actor `from`.
  [[nodiscard]] virtual Result<Json> expand(Json value, const std::string& from = {}) = 0;
  [[nodiscard]] virtual Result<Words> expand_words(Words words, const std::string& from = {}) = 0;

  // The words that run `keelson ARGUMENTS...`, and a workload of the Registry.
  [[nodiscard]] virtual Words keelson(const Words& arguments) const = 0;
  [[nodiscard]] virtual Words workload(const std::string& name, const Words& arguments) const = 0;
  // Runs a command to its end, and returns what it printed. Any exit code but 0 is an error.
  [[nodiscard]] virtual Result<std::string> run(Command command,
                                                Duration patience = default_patience) = 0;

  [[nodiscard]] virtual Result<> sleep(Duration length) = 0;
  // Repeats `attempt` until it succeeds. After `patience`, returns its last error.
  [[nodiscard]] virtual Result<> retry(absl::FunctionRef<Result<>()> attempt,
                                       Duration patience = default_patience) = 0;

  // Each of these reaches the terminal and the reports.
  virtual void say(std::string text) = 0;
  // A fault lasts until the returned call, if that is ever made. Faults are counted by `kind`.
  virtual std::function<void()> begin_fault(std::string kind, std::string actor,
                                            std::string text) = 0;
  // An invariant held, or with `failure` as the evidence, did not. The drill then fails.
  virtual void judge(std::string claim, std::optional<std::string> failure) = 0;

  // What CEL sees as `saved.NAME`.
  virtual void save(const std::string& name, Json value) = 0;
  [[nodiscard]] virtual Json saved() const = 0;
  // One T for the round, made on first use, and destroyed before the actors are. With it, steps
  // and facts share things such as a client that runs in the background.
  template <typename T>
  [[nodiscard]] T& state() {
    return *static_cast<T*>(
        find_state(typeid(T), []() -> std::shared_ptr<void> { return std::make_shared<T>(); }));
  }

 private:
  virtual void* find_state(std::type_index type, std::shared_ptr<void> (*make)()) = 0;
};

}  // namespace keelson::drill
