#include "bench/support/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

namespace keelson::bench {
namespace {

void print_line(std::string_view name, std::string_view keelson, std::string_view peer,
                std::string_view ratio, std::string_view goal, std::string_view keelson_latency,
                std::string_view peer_latency) {
  fmt::print("{:<34} {:>14} {:>14} {:>8} {:<12} {:>19} {:>19}\n", name, keelson, peer, ratio, goal,
             keelson_latency, peer_latency);
  std::fflush(stdout);
}

template <typename T>
T median(std::vector<Measured> rounds, T Measured::* part) {
  std::ranges::sort(rounds, {}, part);
  return (rounds[(rounds.size() - 1) / 2].*part + rounds[rounds.size() / 2].*part) / 2;
}

std::string figure(double value, const std::string& unit) {
  const int decimals = value >= 100 ? 0 : value >= 10 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

std::string latency(const std::vector<Measured>& rounds) {
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const Milliseconds p50 = median(rounds, &Measured::p50);
  const Milliseconds p99 = median(rounds, &Measured::p99);
  return p99.count() > 0 ? fmt::format("{:.2f} / {:.2f}", p50.count(), p99.count()) : "";
}

}  // namespace

Table::Table(const std::string& peer_name) {
  print_line("", "Keelson", peer_name, "ratio", "goal", "Keelson p50/p99 ms", "peer p50/p99 ms");
}

void Table::add(const Row& row, const std::vector<Measured>& keelson,
                const std::vector<Measured>& peer) const {
  const double ours = median(keelson, &Measured::value);
  const double theirs = median(peer, &Measured::value);
  const double ratio = row.less_is_better ? theirs / ours : ours / theirs;
  const std::string goal =
      row.goal > 0 ? fmt::format("{:g}x {}", row.goal, ratio >= row.goal ? "met" : "missed") : "";
  print_line(row.name, figure(ours, row.unit), figure(theirs, row.unit),
             fmt::format("{:.2f}x", ratio), goal, latency(keelson), latency(peer));
}

void Table::compare(const Row& row, int rounds, const std::function<Measured()>& keelson,
                    const std::function<Measured()>& peer) const {
  std::vector<Measured> ours;
  std::vector<Measured> theirs;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(keelson());
    theirs.push_back(peer());
  }
  add(row, ours, theirs);
}

}  // namespace keelson::bench
