// api/auth/range_set.h: a union of key ranges, and whether several such unions cover a range.
#pragma once
#include <optional>
#include <span>

#include "store/types.h"

namespace keelson::auth {

class RangeSet {
 public:
  RangeSet() = default;
  explicit RangeSet(const std::vector<KeyRange>& ranges);

  // True if every key of `range` is in at least one of `sets`.
  [[nodiscard]] static bool cover(std::span<const RangeSet* const> sets, const KeyRange& range);

 private:
  struct Span {
    std::string begin;
    std::optional<std::string> end;  // Exclusive. Empty is no bound.
  };

  [[nodiscard]] const Span* find(std::string_view key) const;

  std::vector<Span> spans_;  // In order, and not touching.
};

}  // namespace keelson::auth
