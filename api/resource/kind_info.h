// api/resource/kind_info.h: what discovery says about one served version of a kind.
#pragma once

#include <string>
#include <vector>

#include "api/resource/object.h"

namespace keelson::resource {

struct KindInfo {
  Type type = {};
  std::string kind = {};  // "Process"
  std::string singular = {};
  std::vector<std::string> short_names = {};
  std::vector<std::string> categories = {};
  bool namespaced = true;
  bool preferred = true;  // true for exactly one version of each kind
  bool has_status = false;
  bool has_scale = false;

  bool operator==(const KindInfo&) const = default;
};

}  // namespace keelson::resource
