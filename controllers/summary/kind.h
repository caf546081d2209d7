// controllers/summary/kind.h: the StatusSummary kind, a question about the sites' reports whose
// answer is a table. kind.cc describes each member, in the words that `kubectl explain` shows.
#pragma once
#include <string>
#include <vector>

#include "controllers/placement/kinds.h"

namespace keelson::summary {

using controllers::Fields;
using controllers::Json;

inline constexpr int max_rows = 1000;

// Each member that is set must hold.
struct Objects {
  std::string placement;
  std::string resource;
  std::string ns;
  std::string name;
  std::vector<placement::Selector> selectors;
  void fields(Fields& field);
  bool operator==(const Objects&) const = default;
};

struct Grouping {
  std::string name;
  std::string expression;
  void fields(Fields& field);
  bool operator==(const Grouping&) const = default;
};

enum class Function { count, sum, min, max, average };

struct Aggregate {
  std::string name;
  Function function = Function::count;
  std::string expression;
  void fields(Fields& field);
  bool operator==(const Aggregate&) const = default;
};

struct RowError {
  std::string message;
  int64_t count = 0;
  void fields(Fields& field);
};

struct StatusSummary {
  static controllers::Kind kind();

  struct Spec {
    Objects objects;
    std::vector<placement::Selector> locations;
    std::string filter;
    std::vector<Grouping> group_by;
    std::vector<Aggregate> aggregates;
    int limit = 100;
    void fields(Fields& field);
    bool operator==(const Spec&) const = default;
  };

  struct Status {
    std::vector<std::string> columns;
    std::vector<std::vector<Json>> rows;
    int64_t groups = 0;
    int64_t locations = 0;
    int64_t reporting = 0;
    int64_t stale = 0;
    std::vector<std::string> stale_names;
    int64_t failed = 0;
    std::vector<RowError> errors;
    void fields(Fields& field);
  };
};

}  // namespace keelson::summary
