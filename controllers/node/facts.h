// controllers/node/facts.h: what a machine says of itself.
#pragma once
#include <cstdint>
#include <map>
#include <string>

namespace keelson::controllers {
class Fields;
}

namespace keelson::node {

using controllers::Fields;
using Labels = std::map<std::string, std::string>;

struct Resources {
  int64_t cpu_millis = 0;
  int64_t memory_bytes = 0;
  void fields(Fields& field);
  bool operator==(const Resources&) const = default;
};

struct Facts {
  std::string address;
  Resources capacity;
  Labels labels;  // An agent's count only when its Node is new, so it cannot attract Secrets later.
  void fields(Fields& field);
  bool operator==(const Facts&) const = default;
};

}  // namespace keelson::node
