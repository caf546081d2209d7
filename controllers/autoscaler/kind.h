// controllers/autoscaler/kind.h: the Autoscaler kind, a replica count that follows CPU use. kind.cc
// describes each member, in the words that `kubectl explain` shows.
#pragma once
#include <chrono>
#include <map>
#include <optional>
#include <string>

#include "controllers/runtime/kind.h"

namespace keelson::autoscaler {

using controllers::Fields;
using controllers::Key;

struct TargetRef {
  std::string api_version;
  std::string kind = "ProcessSet";
  std::string name;
  void fields(Fields& field);
};

// How fast the count may move in one direction. What is empty takes that direction's default.
struct Pace {
  std::optional<std::chrono::seconds> window;
  std::optional<int> step;
  std::optional<int> step_percent;
  void fields(Fields& field);
};

struct Autoscaler {
  static controllers::Kind kind();

  struct Spec {
    TargetRef target;
    std::map<std::string, std::string> selector;
    int min_replicas = 1;
    int max_replicas = 0;
    int target_percent = 70;
    int tolerance_percent = 10;
    std::chrono::seconds period{15};
    std::chrono::seconds warm_up{30};
    std::optional<Pace> scale_up;
    std::optional<Pace> scale_down;
    void fields(Fields& field);
  };

  struct Status {
    int current_replicas = 0;
    int desired_replicas = 0;
    int measured_replicas = 0;
    std::optional<int> cpu_percent;
    std::string reason;
    std::string message;
    std::optional<Time> last_scale_time;
    void fields(Fields& field);
  };
};

using AutoscalerObject = controllers::Resource<Autoscaler>;

}  // namespace keelson::autoscaler
