// tools/drill/replay/conditions.h (internal): conditions in CEL over a history that is being
// replayed.
#pragma once
#include <array>

#include "api/cel/program.h"
#include "tools/drill/replay/replay.h"

namespace keelson::drill {

// Keeps up only the variables that some condition reads, and evaluates a condition only when one of
// its variables has changed. For one thread at a time.
class ReplayConditions {
 public:
  [[nodiscard]] static Result<ReplayConditions> compile(const std::vector<std::string>& sources);

  [[nodiscard]] bool needs_state() const { return is_read(objects) || is_read(keys); }
  [[nodiscard]] bool needs_steps() const { return is_read(steps); }
  void add_kind(const std::string& kind);
  // A null value removes the key.
  void set(const std::string& key, const nlohmann::json& value);

  // Applies the changes, and returns the first condition that fails.
  [[nodiscard]] Result<std::optional<BrokenCondition>> check(const ReplayedRevision& next);

 private:
  enum Variable : size_t { revision, time, changes, steps, objects, keys, variable_count };

  [[nodiscard]] bool is_read(Variable variable) const;

  std::vector<std::pair<std::string, cel::Program>> programs_;
  std::array<nlohmann::json, variable_count> values_;
  std::array<bool, variable_count> changed_{};
  Revision held_until_;
};

// As conditions see them, and as `-o json` shows them.
[[nodiscard]] nlohmann::json changes_document(const std::vector<ReplayedChange>& changes);

}  // namespace keelson::drill
