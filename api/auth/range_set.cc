#include "api/auth/range_set.h"

#include <algorithm>

namespace keelson::auth {

RangeSet::RangeSet(const std::vector<KeyRange>& ranges) {
  std::vector<Span> spans;
  for (const KeyRange& range : ranges) {
    Span& span = spans.emplace_back(Span{range.key, std::nullopt});
    if (!range.is_unbounded()) span.end = range.is_single() ? range.key + '\0' : range.end;
  }
  std::ranges::sort(spans, {}, &Span::begin);
  for (Span& span : spans) {
    if (span.end && *span.end <= span.begin) continue;
    if (spans_.empty() || (spans_.back().end && *spans_.back().end < span.begin)) {
      spans_.push_back(std::move(span));
    } else if (spans_.back().end && (!span.end || *span.end > *spans_.back().end)) {
      spans_.back().end = std::move(span.end);
    }
  }
}

const RangeSet::Span* RangeSet::find(std::string_view key) const {
  const auto after = std::ranges::upper_bound(spans_, key, std::less<>{}, &Span::begin);
  if (after == spans_.begin()) return nullptr;
  const Span& span = *std::prev(after);
  return !span.end || key < *span.end ? &span : nullptr;
}

bool RangeSet::cover(std::span<const RangeSet* const> sets, const KeyRange& range) {
  std::string_view uncovered = range.key;
  while (true) {
    const Span* span = nullptr;
    for (const RangeSet* set : sets) {
      if (span == nullptr) span = set->find(uncovered);
    }
    if (span == nullptr) return false;
    if (range.is_single() || !span->end) return true;
    if (!range.is_unbounded() && *span->end >= range.end) return true;
    uncovered = *span->end;
  }
}

}  // namespace keelson::auth
