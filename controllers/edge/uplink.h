// controllers/edge/uplink.h: the Uplink kind, in which a site tells its own operators how it stands
// with its hub.
#pragma once
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/client.h"
#include "controllers/edge/link.h"
#include "controllers/runtime/kind.h"

namespace keelson::edge {

inline constexpr const char* uplink_name = "hub";

struct Uplink {
  static controllers::Kind kind();

  using Spec = controllers::Nothing;

  struct Status {
    std::string location;
    std::string hub_id;
    int64_t objects = 0;
    int64_t applied = 0;
    std::vector<std::string> problems;
    void fields(controllers::Fields& field);
  };
};

struct Standing {
  std::string location;
  std::string hub_id;
  std::optional<Trouble> trouble;
};

// Makes the object if there is none. Writes nothing if nothing differs.
[[nodiscard]] Result<> store_uplink(resource::Client& client, const Standing& standing,
                                    const std::map<std::string, placement::Report>& reports);

}  // namespace keelson::edge
