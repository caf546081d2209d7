// controllers/runtime/core_kinds.h: ConfigMap and Secret, for typed controllers. Their members are
// under `spec` in C++, though not in JSON.
#pragma once
#include "controllers/runtime/kind.h"

namespace keelson::controllers {

struct ConfigMap {
  static Kind kind() { return {.name = "ConfigMap", .foreign = true, .flat = true}; }
  struct Spec {
    std::map<std::string, std::string> data;
    std::map<std::string, Bytes> binary_data;
    void fields(Fields& field) {
      field("data", data);
      field("binaryData", binary_data);
    }
  };
};

struct Secret {
  static Kind kind() { return {.name = "Secret", .foreign = true, .flat = true}; }
  struct Spec {
    std::map<std::string, Bytes> data;
    std::string type = "Opaque";
    void fields(Fields& field) {
      field("data", data);
      field("type", type);
    }
  };
};

}  // namespace keelson::controllers
