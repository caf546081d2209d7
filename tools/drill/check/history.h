// tools/drill/check/history.h: the record of one round: what was done to the servers, how clients
// fared, and the verdicts.
#pragma once
#include <functional>
#include <mutex>

#include "tools/drill/report/report.h"

namespace keelson::drill {

// Callable from any thread. It stays the same size however long the round is: samples are merged in
// pairs, and past `max_spans` the timeline takes only violations.
class History {
 public:
  static constexpr size_t max_samples = 600;
  static constexpr size_t max_spans = 10'000;

  // The round begins now. `on_span` hears of each span as it is recorded.
  explicit History(uint64_t seed, std::function<void(const Span&)> on_span = {});

  [[nodiscard]] Elapsed now() const;

  // Records something that began at `begin` and ends now.
  void record(Span::Kind kind, std::string name, std::string text, Elapsed begin);
  void judge(Verdict verdict);
  void count(const std::string& what, int64_t more = 1);
  void note_write(Elapsed latency, Revision revision);
  void note_failed_write();

  // All that has been recorded.
  [[nodiscard]] Round round() const;

 private:
  [[nodiscard]] Sample& current_sample();

  const std::chrono::steady_clock::time_point start_;
  const std::function<void(const Span&)> on_span_;
  mutable std::mutex mutex_;
  Round round_;
  Elapsed sample_length_ = std::chrono::milliseconds(50);
};

}  // namespace keelson::drill
