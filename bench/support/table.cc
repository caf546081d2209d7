#include "bench/support/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "bench/support/results.h"

namespace keelson::bench {
namespace {

struct Side {
  std::string figure;
  std::string latency;
  std::string cpu;
};

void print_line(std::string_view name, const Side& keelson, const Side& peer,
                std::string_view ratio, std::string_view spread, std::string_view goal) {
  fmt::print("{:<48} {:>13} {:>13} {:>8} {:>12} {:<11} {:>16} {:>16} {:>9} {:>9}\n", name,
             keelson.figure, peer.figure, ratio, spread, goal, keelson.latency, peer.latency,
             keelson.cpu, peer.cpu);
  std::fflush(stdout);
}

template <typename T>
T median(std::vector<Measured> rounds, T Measured::* part) {
  std::ranges::sort(rounds, {}, part);
  return (rounds[(rounds.size() - 1) / 2].*part + rounds[rounds.size() / 2].*part) / 2;
}

std::string three_digits(double value) {
  return fmt::format("{:.{}f}", value, value >= 100 ? 0 : value >= 10 ? 1 : 2);
}

Side side_of(const std::vector<Measured>& rounds, const std::string& unit) {
  const Measured middle = median_of(rounds);
  Side side{three_digits(middle.value) + " " + unit};
  if (middle.p99.count() > 0) {
    side.latency = three_digits(milliseconds_in(middle.p50)) + " / " +
                   three_digits(milliseconds_in(middle.p99));
  }
  if (middle.cpu.count() > 0) side.cpu = three_digits(milliseconds_in(middle.cpu) * 1000);
  return side;
}

nlohmann::json json_of(const std::vector<Measured>& rounds) {
  const Measured middle = median_of(rounds);
  nlohmann::json side = {{"median", middle.value}};
  for (const Measured& round : rounds) side["rounds"].push_back(round.value);
  if (middle.p99.count() > 0) {
    side["p50_ms"] = milliseconds_in(middle.p50);
    side["p99_ms"] = milliseconds_in(middle.p99);
  }
  if (middle.cpu.count() > 0) side["cpu_us"] = milliseconds_in(middle.cpu) * 1000;
  return side;
}

}  // namespace

Measured median_of(const std::vector<Measured>& rounds) {
  return {median(rounds, &Measured::value), median(rounds, &Measured::p50),
          median(rounds, &Measured::p99), median(rounds, &Measured::requests),
          median(rounds, &Measured::cpu)};
}

Table::Table(std::string peer_name) : peer_name_(std::move(peer_name)) {
  print_line("", {"Keelson", "p50 / p99, ms", "CPU, us"}, {peer_name_, "the peer's", "the peer's"},
             "ratio", "spread", "goal");
}

void Table::add(const Row& row, const std::vector<Measured>& keelson,
                const std::vector<Measured>& peer) const {
  nlohmann::json entry = {{"name", row.name}, {"unit", row.unit}, {"keelson", json_of(keelson)}};
  if (peer.empty()) {
    print_line(row.name, side_of(keelson, row.unit), {}, "", "", "");
    return record_row(entry);
  }
  const auto ratio_of = [&](const Measured& ours, const Measured& theirs) {
    return row.less_is_better ? theirs.value / ours.value : ours.value / theirs.value;
  };
  const double ratio = ratio_of(median_of(keelson), median_of(peer));
  std::vector<double> ratios;
  std::ranges::transform(keelson, peer, std::back_inserter(ratios), ratio_of);
  const auto [least, most] = std::ranges::minmax(ratios);
  const std::string goal =
      row.goal > 0 ? fmt::format("{:g}x {}", row.goal, ratio >= row.goal ? "met" : "missed") : "";
  print_line(row.name, side_of(keelson, row.unit), side_of(peer, row.unit),
             three_digits(ratio) + "x", three_digits(least) + "-" + three_digits(most), goal);
  entry.update({{"peer", json_of(peer)},
                {"peer_name", peer_name_},
                {"ratio", ratio},
                {"spread", {least, most}},
                {"goal", row.goal}});
  record_row(entry);
}

void Table::compare(const Row& row, int rounds, const std::function<Measured()>& keelson,
                    const std::function<Measured()>& peer) const {
  std::vector<Measured> ours;
  std::vector<Measured> theirs;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(keelson());
    if (peer) theirs.push_back(peer());
  }
  add(row, ours, theirs);
}

}  // namespace keelson::bench
