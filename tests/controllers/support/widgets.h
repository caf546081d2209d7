// tests/controllers/support/widgets.h: two kinds, and a controller whose parts a test writes
// inline.
#pragma once
#include <gmock/gmock.h>

#include "controllers/runtime/core_kinds.h"
#include "controllers/testkit/testbed.h"
#include "tests/support/check.h"

namespace keelson::controllers {

struct Widget {
  static Kind kind() { return {.group = "example.com", .name = "Widget"}; }
  struct Spec {
    int parts = 0;
    std::string source;
    void fields(Fields& field) {
      field("parts", parts);
      field("source", source);
    }
  };
  struct Status {
    std::string phase;
    int parts = 0;
    void fields(Fields& field) {
      field("phase", phase);
      field("parts", parts);
    }
  };
};

struct Part {
  static Kind kind() { return {.group = "example.com", .name = "Part"}; }
  struct Spec {
    std::string colour;
    void fields(Fields& field) { field("colour", colour).pattern("^[a-z]*$"); }
  };
};

using Effect = std::function<Result<>(Context&)>;
using WidgetPlan = PlanFor<Widget, Effect>;
using Planner = std::function<void(WidgetPlan&)>;

struct Script {
  std::string name = "scripted";
  std::function<void(Setup&)> setup;
  // Measures, and returns what plans.
  std::function<Result<Planner>(const Resource<Widget>&, Context&)> measure;
  // For a script that measures nothing.
  std::function<void(const Resource<Widget>&, WidgetPlan&)> plan;
  std::function<Result<std::vector<Tagged<Effect>>>()> survey;
  std::function<void(const Metadata&)> forget;
};

[[nodiscard]] std::shared_ptr<Reconciler> scripted(Script script);
// Keeps the Parts NAME-0, NAME-1 and so on of each Widget, and counts them in its status.
[[nodiscard]] Script part_keeper();
[[nodiscard]] std::unique_ptr<Testbed> testbed(std::vector<Script> scripts,
                                               Mishap* mishap = nullptr);

// An action that calls `act` and succeeds.
[[nodiscard]] Effect doing(std::function<void()> act);

[[nodiscard]] std::vector<std::string> descriptions(const std::vector<PlannedStep>& steps);
// The names of a kind's objects, in every namespace.
[[nodiscard]] std::vector<std::string> names_of(resource::Client& client,
                                                const resource::Type& type);
// "Warning StepFailed: message", for each Event.
[[nodiscard]] std::vector<std::string> events_in(resource::Client& client);
[[nodiscard]] ControllerStats stats_of(const Runtime& runtime,
                                       std::string_view controller = "scripted");
void make_namespace(resource::Client& client, const std::string& name, bool inert = false);

// The value of a Reply. A failure ends the test.
template <typename T>
T granted(resource::Reply<T> reply, std::source_location where = std::source_location::current()) {
  return test::must(Result<T>(std::move(reply)), where);
}

}  // namespace keelson::controllers
