#include "bench/support/results.h"

#include <cerrno>
#include <nlohmann/json.hpp>

#include "tests/support/scratch.h"

namespace keelson::bench {
namespace {

void record_result(const char* list, const nlohmann::json& entry) {
  static nlohmann::json results = nlohmann::json::object();
  results[list].push_back(entry);
  const std::string file = std::string(program_invocation_short_name) + ".json";
  test::write_file(test::build_dir() / "bench" / "results" / file, results.dump(1) + "\n");
}

}  // namespace

void record_point(const Point& point) {
  record_result("points", {{"panel", point.panel},
                           {"curve", point.curve},
                           {"x_name", point.x_name},
                           {"x", point.x},
                           {"y", point.y}});
}

void record_row(const nlohmann::json& row) { record_result("rows", row); }

}  // namespace keelson::bench
