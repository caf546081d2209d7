#include "controllers/node/timing.h"

namespace keelson::node {

Timing Timing::scaled_to(Millis lease) {
  const Timing usual;
  const auto scale = [&](Millis time) { return time * lease.count() / usual.lease.count(); };
  return {scale(usual.renew), lease, scale(usual.grace), scale(usual.margin), scale(usual.lost)};
}

Result<> Timing::check() const {
  constexpr Millis shortest_margin(100);
  constexpr Millis longest = std::chrono::hours(24);
  constexpr int renewals_in_a_lease = 3;
  constexpr double rate_error = 0.01;
  for (const Millis time : {renew, lease, grace, margin, lost}) {
    if (time <= Millis() || time > longest) {
      return fail(Code::invalid_argument, "each time of a node's lease must be from 1 ms to a day");
    }
  }
  if (margin < shortest_margin) {
    return fail(
        Code::invalid_argument,
        "a node's lease must allow at least {} ms for a kill, not {} ms; use a longer lease",
        shortest_margin.count(), margin.count());
  }
  if (lease < renewals_in_a_lease * renew) {
    return fail(Code::invalid_argument,
                "a node's lease of {} ms must last at least {} heartbeats of {} ms", lease.count(),
                renewals_in_a_lease, renew.count());
  }
  const double dead_after = static_cast<double>((lease + grace).count()) / (1 - rate_error) +
                            static_cast<double>(margin.count());
  const auto needed = static_cast<int64_t>(dead_after * (1 + rate_error));
  if (lost.count() > needed) return {};
  return fail(
      Code::invalid_argument,
      "a node cannot be taken for lost after {} ms: with a lease of {} ms, a grace of {} ms "
      "and a margin of {} ms, its programs could still be running; give more than {} ms",
      lost.count(), lease.count(), grace.count(), margin.count(), needed);
}

}  // namespace keelson::node
