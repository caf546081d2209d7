// controllers/summary/query.h: a StatusSummary's expressions, compiled, and what they make of one
// object at one site. Pure.
#pragma once
#include <absl/container/inlined_vector.h>

#include <optional>
#include <string>
#include <vector>

#include "api/cel/program.h"
#include "controllers/placement/sites.h"
#include "controllers/summary/kind.h"

namespace keelson::summary {

// Wide enough to hold every 64-bit integer exactly.
using Number = long double;
// One for each aggregate. Empty if the input adds nothing to it.
using Values = absl::InlinedVector<std::optional<Number>, 2>;

// For all of a summary's expressions on one input, in CEL's units.
inline constexpr int64_t max_input_cost = 100'000;

struct Contribution {
  std::vector<Json> group;
  Values values;
};

class Query {
 public:
  // A failure has a cause for each mistake.
  [[nodiscard]] static Result<Query> compile(StatusSummary::Spec spec);

  [[nodiscard]] const StatusSummary::Spec& spec() const { return spec_; }
  [[nodiscard]] bool covers(const placement::Site& site, const placement::Item& item) const;
  // Empty if the filter leaves it out.
  [[nodiscard]] Result<std::optional<Contribution>> evaluate(const placement::Site& site,
                                                             const placement::Item& item) const;

 private:
  using Programs = std::vector<std::optional<cel::Program>>;

  [[nodiscard]] bool reads(size_t variable) const;

  StatusSummary::Spec spec_;
  Programs programs_;  // The filter, each grouping and each aggregate. Empty where there is none.
};

// For the server, so that a bad expression is refused when it is applied.
[[nodiscard]] std::vector<Cause> check_summary(const Json& object);

}  // namespace keelson::summary
