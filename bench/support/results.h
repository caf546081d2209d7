// bench/support/results.h: keeps a benchmark's figures in build/bench/results/PROGRAM.json, from
// which bench/plot.py draws. Each run of a program replaces its file.
#pragma once
#include <nlohmann/json_fwd.hpp>
#include <string>

namespace keelson::bench {

// One point of a curve. A program's plot has a panel for each `panel`, in the order in which they
// are first named.
struct Point {
  std::string panel;
  std::string curve;
  std::string x_name;
  double x = 0;
  double y = 0;
};

void record_point(const Point& point);
void record_row(const nlohmann::json& row);

}  // namespace keelson::bench
