#include "tools/drill/check/history.h"

#include <algorithm>

namespace keelson::drill {
namespace {

void absorb(Sample& sample, const Sample& later) {
  sample.writes += later.writes;
  sample.failures += later.failures;
  sample.total_latency += later.total_latency;
  sample.max_latency = std::max(sample.max_latency, later.max_latency);
  if (later.revision) sample.revision = later.revision;
}

std::vector<Sample> merged_in_pairs(const std::vector<Sample>& samples) {
  std::vector<Sample> merged;
  for (size_t index = 0; index < samples.size(); index += 2) {
    merged.push_back(samples[index]);
    merged.back().length *= 2;
    if (index + 1 < samples.size()) absorb(merged.back(), samples[index + 1]);
  }
  return merged;
}

}  // namespace

History::History(uint64_t seed, std::function<void(const Span&)> on_span)
    : start_(std::chrono::steady_clock::now()), on_span_(std::move(on_span)) {
  round_.seed = seed;
}

Elapsed History::now() const {
  return std::chrono::duration_cast<Elapsed>(std::chrono::steady_clock::now() - start_);
}

void History::record(Span::Kind kind, std::string name, std::string text, Elapsed begin) {
  const Span span{kind, std::move(name), std::move(text), begin, now()};
  {
    const std::lock_guard lock(mutex_);
    if (kind == Span::Kind::fault) ++round_.faults[span.name];
    if (kind == Span::Kind::recovery) {
      round_.slowest_recovery = std::max(round_.slowest_recovery, span.end - begin);
    }
    if (kind == Span::Kind::violation || round_.timeline.size() < max_spans) {
      round_.timeline.push_back(span);
    }
  }
  if (on_span_) on_span_(span);
}

void History::judge(Verdict verdict) {
  const std::lock_guard lock(mutex_);
  round_.verdicts.push_back(std::move(verdict));
}

void History::count(const std::string& what, int64_t more) {
  const std::lock_guard lock(mutex_);
  round_.counts[what] += more;
}

void History::note_write(Elapsed latency, Revision revision) {
  const std::lock_guard lock(mutex_);
  absorb(current_sample(),
         {.writes = 1, .total_latency = latency, .max_latency = latency, .revision = revision});
}

void History::note_failed_write() {
  const std::lock_guard lock(mutex_);
  ++current_sample().failures;
}

Round History::round() const {
  const std::lock_guard lock(mutex_);
  Round round = round_;
  round.duration = now();
  std::ranges::stable_sort(round.timeline, {}, &Span::begin);
  return round;
}

Sample& History::current_sample() {
  const Elapsed moment = now();
  std::vector<Sample>& samples = round_.samples;
  while (static_cast<size_t>(moment / sample_length_) >= max_samples) {
    samples = merged_in_pairs(samples);
    sample_length_ *= 2;
  }
  for (auto index = std::ssize(samples); index <= moment / sample_length_; ++index) {
    samples.push_back({.begin = index * sample_length_, .length = sample_length_});
  }
  return samples.back();
}

}  // namespace keelson::drill
