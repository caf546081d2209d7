// controllers/service/kind.h: the Service kind, ready replicas behind one name. kind.cc describes
// each member, in the words that `kubectl explain` shows.
//
// The leader lists a Service's replicas in its status. Every machine serves from that alone, so an
// agent needs to read no other machine's Processes.
#pragma once
#include <chrono>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "api/resource/write.h"
#include "controllers/runtime/kind.h"

namespace keelson::service {

using controllers::Fields;
using controllers::Json;
using controllers::Key;

inline constexpr const char* listening_condition = "Listening";
// So that the status stays well within the size of an object.
inline constexpr size_t max_listed_replicas = 2000;

struct ServicePort {
  std::string name;
  int port = 0;      // Zero asks for any.
  Json target_port;  // A number, or a name. Null stands for `name`.
  void fields(Fields& field);
};

struct NamedPort {
  std::string name;
  int port = 0;
  void fields(Fields& field);
  bool operator==(const NamedPort&) const = default;
};

struct Replica {
  std::string name;
  std::string node;
  std::string address;
  bool ready = false;
  std::map<std::string, int> ports;  // By the Service's names for them.
  void fields(Fields& field);
  bool operator==(const Replica&) const = default;
};

struct Service {
  static controllers::Kind kind();

  struct Spec {
    std::map<std::string, std::string> selector;
    std::vector<ServicePort> ports;
    bool headless = false;
    std::string address;
    int max_connections = 10'000;
    std::chrono::seconds connect_timeout{5};
    void fields(Fields& field);
  };

  struct Status {
    std::string name;
    std::string dns;
    std::vector<NamedPort> ports;
    int ready_replicas = 0;
    std::vector<Replica> replicas;
    std::map<std::string, std::string> faults;  // By node. Each machine writes its own.
    void fields(Fields& field);
  };
};

using ServiceObject = controllers::Resource<Service>;

// Sets what keeps a machine from listening, or clears it if `fault` is empty.
[[nodiscard]] resource::Write fault_report(const Key& service, const std::string& node,
                                           const std::string& fault);
// Whether this is such a write, for that node: all that an agent may write to a Service.
[[nodiscard]] bool is_own_fault_report(const resource::Write& write, std::string_view node);

}  // namespace keelson::service
