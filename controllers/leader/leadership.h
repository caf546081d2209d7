// controllers/leader/leadership.h: which instance of a control plane runs the controllers that must
// run only once. On the embedded store there is one instance, and it always leads.
#pragma once
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "store/clock.h"

namespace keelson::leader {

// An unbroken stretch in which one instance leads. No two overlap in real time.
struct Term {
  // For `resource::Commit::term`. Later terms have higher numbers. Zero on the embedded store,
  // whose lock on the directory is all the guard that is needed.
  Revision number;
  // When it began, as `Clock::elapsed`. What was heard before then was heard by another leader.
  std::chrono::microseconds since{};

  bool operator==(const Term&) const = default;
};

struct Instance {
  std::string name;
  std::string url;  // "https://HOST:PORT", as the other instances reach it. May be empty if alone.

  bool operator==(const Instance&) const = default;
};

// Callable from any thread. No call waits.
class Leadership {
 public:
  virtual ~Leadership() = default;

  // Empty unless this instance is certainly the leader at this moment. Ask again after any wait,
  // and after whatever is to be acknowledged has been noted: a process can be frozen at any point.
  [[nodiscard]] virtual std::optional<Term> term() const = 0;
  // Who led when this instance last heard. Empty between terms.
  [[nodiscard]] virtual std::optional<Instance> leader() const = 0;
  // The other instances that were alive when this one last heard, by name.
  [[nodiscard]] virtual std::vector<Instance> others() const = 0;
};

// Of an instance that is alone: it has led since this call.
[[nodiscard]] std::unique_ptr<Leadership> sole_leadership(const Clock& clock = *system_clock());

}  // namespace keelson::leader
