// bench/support/table.h: prints Keelson's figures beside a peer's, a row at a time, and records
// them.
#pragma once
#include <functional>
#include <string>
#include <vector>

#include "bench/support/load.h"

namespace keelson::bench {

struct Row {
  std::string name;
  std::string unit = "/s";
  double goal = 0;  // The ratio to reach. Zero is none.
  bool less_is_better = false;
};

// Each figure is the median of its rounds. A ratio above 1 always favours Keelson, and its spread
// is that of the rounds' own ratios.
class Table {
 public:
  explicit Table(std::string peer_name);

  // With no rounds of the peer, it is a row of Keelson alone.
  void add(const Row& row, const std::vector<Measured>& keelson,
           const std::vector<Measured>& peer = {}) const;
  // The two take turns, so that a change in the machine's load falls on both.
  void compare(const Row& row, int rounds, const std::function<Measured()>& keelson,
               const std::function<Measured()>& peer = {}) const;

 private:
  std::string peer_name_;
};

[[nodiscard]] Measured median_of(const std::vector<Measured>& rounds);

}  // namespace keelson::bench
