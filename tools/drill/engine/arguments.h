// tools/drill/engine/arguments.h: reads one mapping of a drill's YAML, before anything runs.
//
// No call fails. A mistake is noted with its line and a harmless value comes back, so that a reader
// is straight-line code, and the user learns of all mistakes at once. A member that no call asks
// for is a mistake too. A call with no fallback requires its member.
#pragma once
#include <functional>
#include <optional>

#include "tools/drill/engine/condition.h"

namespace keelson::cli {
struct Manifest;
}

namespace keelson::drill {

// Runs in each round, so it keeps nothing in itself. An error ends the round as a failure.
using Step = std::function<Result<>(Drill&)>;

// What a step may need of an actor.
enum class Ability {
  objects,  // Serves the resource API on its socket.
  keys,     // Serves etcd's protocol there.
  backups,  // Has a store of its own to back up, restore and copy.
  rewind,   // Also keeps an archive on request.
  disk,     // Can lose power, and run out of room.
  clock,
};

// A length of time, written "2s", or "1s..3s" to draw it from the seed each time.
struct Interval {
  Duration least{};
  Duration most = least;

  [[nodiscard]] Duration draw(Drill& drill) const;
};

using Manifests = std::shared_ptr<const std::vector<cli::Manifest>>;

class Arguments {
 public:
  virtual ~Arguments() = default;

  [[nodiscard]] virtual bool has(std::string_view name) = 0;
  // Pass text, words and JSON through `Drill::expand` when the step runs.
  [[nodiscard]] virtual std::string text(std::string_view name,
                                         std::optional<std::string> fallback = {}) = 0;
  // The first choice is the fallback.
  [[nodiscard]] virtual std::string choice(std::string_view name, const Words& choices) = 0;
  // A list, or one word alone. Numbers count as words.
  [[nodiscard]] virtual Words words(std::string_view name, std::optional<Words> fallback = {}) = 0;
  [[nodiscard]] virtual std::map<std::string, std::string> texts(std::string_view name) = 0;
  [[nodiscard]] virtual bool flag(std::string_view name, bool fallback = false) = 0;
  [[nodiscard]] virtual std::int64_t number(std::string_view name, std::int64_t least,
                                            std::int64_t most,
                                            std::optional<std::int64_t> fallback = {}) = 0;
  [[nodiscard]] virtual Duration duration(std::string_view name,
                                          std::optional<Duration> fallback = {}) = 0;
  [[nodiscard]] virtual Interval interval(std::string_view name,
                                          std::optional<Duration> fallback = {}) = 0;
  [[nodiscard]] virtual Json json(std::string_view name) = 0;
  // A file or folder that exists, relative to the drill's own file.
  [[nodiscard]] virtual Path path(std::string_view name) = 0;

  // The name of a declared actor that can do these things. If absent: the first that can.
  [[nodiscard]] virtual std::string actor(std::string_view name = "actor",
                                          const std::vector<Ability>& needs = {}) = 0;
  [[nodiscard]] virtual Words actors(std::string_view name,
                                     const std::vector<Ability>& needs = {}) = 0;
  // CEL, asked of the actor that the member `actor` names.
  [[nodiscard]] virtual Condition condition(std::string_view name) = 0;
  [[nodiscard]] virtual std::vector<Step> steps(std::string_view name) = 0;
  // Calls `read` for each mapping of a list. `what` names one of them in messages.
  virtual void each(std::string_view name, const std::string& what,
                    absl::FunctionRef<void(Arguments&)> read) = 0;
  // The members `objects` (inline) and `manifests` (files and folders), together.
  [[nodiscard]] virtual Manifests manifests() = 0;

  // For a name that one step gives and a later one uses, such as a backup's. `use` refuses the
  // member unless an earlier step has declared its value.
  virtual void declare(const std::string& what, const std::string& value) = 0;
  virtual void use(std::string_view name, const std::string& what, const std::string& value) = 0;
  // The same for the whole mapping, and something declared with no value: "load", "controllers".
  virtual void need(const std::string& what, const std::string& otherwise) = 0;
  virtual void refuse(std::string_view name, std::string why) = 0;
};

}  // namespace keelson::drill
