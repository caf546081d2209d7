// controllers/summary/table.h: the answer to one Query, kept up as reports change. A change costs
// one evaluation, whatever the size of the fleet. It does no I/O.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "controllers/summary/query.h"

namespace keelson::summary {

// For one thread. `sites` must outlive it, and every change to them must be passed to `touch`.
class Table {
 public:
  Table(Query query, const placement::Sites& sites);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  [[nodiscard]] const StatusSummary::Spec& spec() const { return query_.spec(); }
  void touch(const placement::Touches& touches);
  // Takes in the changes of one site. False if there were none left.
  bool step();
  // Whether every site that there was at the start has been taken in.
  [[nodiscard]] bool is_filled() const { return unseen_.empty(); }
  [[nodiscard]] StatusSummary::Status status() const;
  [[nodiscard]] uint64_t evaluations() const { return evaluations_; }

 private:
  // How often each value occurs. Sums are worked out from these, so that no rounding error builds
  // up.
  using Tally = std::map<Number, int64_t>;
  struct Group {
    int64_t inputs = 0;
    std::vector<Tally> tallies;
  };
  using Groups = std::map<std::vector<Json>, Group>;
  using Failures = std::map<std::string, int64_t>;

  // What one object at one site has added, so that it can be taken out again.
  struct Input {
    Groups::value_type* group = nullptr;
    Failures::value_type* failure = nullptr;
    absl::InlinedVector<Tally::value_type*, 2> counted;  // In each tally, or null.
  };
  using Inputs = absl::flat_hash_map<std::string, Input>;

  void take_in(const std::string& name, const placement::Touch& touch);
  void update(const placement::Site& site, const std::string& key, Inputs& inputs);
  [[nodiscard]] Input add(const placement::Site& site, const placement::Item& item);
  void retract(const Input& input);
  [[nodiscard]] std::vector<Json> row_of(const Groups::value_type& group) const;

  const Query query_;
  const placement::Sites& sites_;
  std::map<std::string, placement::Touch> pending_;
  std::string last_stepped_;
  std::set<std::string> unseen_;
  absl::flat_hash_map<std::string, Inputs> inputs_;  // By site. None is empty.
  std::set<std::string> stale_;
  Groups groups_;
  Failures failures_;
  uint64_t evaluations_ = 0;
};

}  // namespace keelson::summary
