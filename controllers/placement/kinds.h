// controllers/placement/kinds.h: Location, Placement and Mailbox: which sites there are, what goes
// to them, and what each has made of it. kinds.cc describes each member, in the words that
// `kubectl explain` shows.
#pragma once
#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "controllers/placement/protocol.h"
#include "controllers/runtime/kind.h"

namespace keelson::placement {

using controllers::Resource;
using Labels = std::map<std::string, std::string>;

inline constexpr const char* own_group = "keelson.dev";

// A label selector, as Kubernetes writes one in an object. An empty one matches everything.
struct Selector {
  struct Expression {
    enum class Test { in, not_in, exists, absent };
    std::string key;
    Test test = Test::in;
    std::vector<std::string> values;
    void fields(Fields& field);
    bool operator==(const Expression&) const = default;
  };

  Labels labels;
  std::vector<Expression> expressions;

  [[nodiscard]] bool matches(const Labels& candidate) const;
  void fields(Fields& field);
  bool operator==(const Selector&) const = default;
};

// An empty list matches nothing.
[[nodiscard]] bool any_matches(const std::vector<Selector>& selectors, const Labels& labels);
// Adds a cause for each key or value that no label could have. `field` names the list.
void check_selectors(const std::vector<Selector>& selectors, const std::string& field,
                     std::vector<Cause>& causes);

struct Location {
  static controllers::Kind kind();

  struct Spec {
    std::chrono::seconds silence = default_silence;
    void fields(Fields& field);
  };
};

struct ClusterObjects {
  std::string group;
  std::string resource;
  std::vector<std::string> names;
  std::vector<Selector> selectors;
  void fields(Fields& field);
  bool operator==(const ClusterObjects&) const = default;
};

struct Placement {
  static controllers::Kind kind();

  struct Spec {
    std::vector<Selector> locations;
    std::vector<Selector> namespaces;
    std::vector<ClusterObjects> cluster_objects;
    void fields(Fields& field);
    bool operator==(const Spec&) const = default;
  };

  struct Status {
    int64_t objects = 0;
    int64_t matching = 0;
    int64_t up_to_date = 0;
    int64_t stale = 0;
    void fields(Fields& field);
  };
};

// Never stored: the hub works it out when it is read.
struct Mailbox {
  static controllers::Kind kind();

  struct Wanted {
    std::string resource;
    std::string ns;
    std::string name;
    int64_t generation = 0;
    std::vector<std::string> placements;
    void fields(Fields& field);
  };

  struct Reported {
    std::string resource;
    std::string ns;
    std::string name;
    State state = State::pending;
    std::string message;
    int64_t generation = 0;
    bool up_to_date = false;
    bool ready = false;
    Json status;
    void fields(Fields& field);
  };

  struct Spec {
    std::vector<std::string> placements;
    std::vector<Wanted> objects;
    void fields(Fields& field);
  };

  struct Status {
    std::string contact;
    std::optional<Time> last_heard;
    int64_t objects = 0;
    int64_t up_to_date = 0;
    std::vector<Reported> reports;
    void fields(Fields& field);
  };
};

// Without a status subresource, since nothing can write one.
[[nodiscard]] Json mailbox_definition();

// What the schemas cannot say, for the server to refuse.
[[nodiscard]] std::vector<Cause> check_placement(const Json& object);
[[nodiscard]] std::vector<Cause> check_mailbox(const Json& object);

}  // namespace keelson::placement
