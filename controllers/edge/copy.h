// controllers/edge/copy.h: a site's copy of one of the hub's objects: how it is told from a local
// object, what it should look like, and what to say of it. Pure.
#pragma once
#include <optional>
#include <string>
#include <vector>

#include "api/resource/kind_info.h"
#include "controllers/placement/protocol.h"

namespace keelson::edge {

using controllers::Json;

// The value of `placement::delivered_annotation`. It is on the object, so a backup has it too.
struct Mark {
  std::string key;  // So that someone's copy of a copy, under another name, is their own.
  std::string hub;
  std::string uid;
  // The keys that came from the hub. Others were added at the site, and are left alone.
  std::vector<std::string> labels;
  std::vector<std::string> annotations;

  // Empty unless `object` was delivered under `key`.
  [[nodiscard]] static std::optional<Mark> on(const Json& object, const std::string& key);
  void fields(controllers::Fields& field);
};

// `live` is null if there is none. Otherwise the result keeps its status and its own metadata, and
// equals it if nothing has drifted.
[[nodiscard]] Json wanted_copy(const std::string& key, const std::string& hub,
                               const placement::Envelope& envelope, const Json& live);

// Without the digest and generation.
[[nodiscard]] placement::Report applied_report(const resource::KindInfo& kind, const Json& live);

}  // namespace keelson::edge
