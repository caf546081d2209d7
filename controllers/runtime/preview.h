// controllers/runtime/preview.h: the question and the answer of `keelson plan`: which steps would
// controllers take after these changes?
#pragma once
#include <string>
#include <vector>

#include "controllers/runtime/fields.h"

namespace keelson::controllers {

// POST takes a Proposal and answers with a Preview, each as `encode_fields` gives it.
inline constexpr std::string_view preview_path = "/keelson/v1/plan";

struct ObjectName {
  std::string api_version;
  std::string kind;
  std::string ns;
  std::string name;

  void fields(Fields& field);
  bool operator==(const ObjectName&) const = default;
};

struct Proposal {
  std::vector<Json> objects;  // Whole, as a dry run returns them.
  std::vector<ObjectName> deletions;
  bool everything = false;  // Also plan for every stored object, and for strays.

  void fields(Fields& field);
};

struct PlannedStep {
  std::string controller;
  ObjectName object;  // Empty for a stray.
  std::string description;
  int stage = 0;  // Steps of one controller, object and stage run in parallel.
  bool destructive = false;
  std::string blocked;  // Why it cannot succeed, if it cannot.

  void fields(Fields& field);
  bool operator==(const PlannedStep&) const = default;
};

// It follows writes to the plans that they cause in turn. It cannot follow an action, so an
// object's steps end with the first plan that has one.
struct Preview {
  std::vector<PlannedStep> steps;
  bool truncated = false;  // There were more than `max_preview_steps`, or no end to them.

  void fields(Fields& field);
};

inline constexpr size_t max_preview_steps = 100'000;

}  // namespace keelson::controllers
