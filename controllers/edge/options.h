// controllers/edge/options.h: makes a control plane an edge site. See docs/edge.md.
#pragma once
#include <string>
#include <vector>

namespace keelson::edge {

struct Options {
  std::vector<std::string> hubs;  // "HOST:PORT" of each instance of the hub. Empty: it is no site.
  std::string token;              // From `keelson location token`. Needed only until it has joined.
  std::string accept_hub;         // The id of a store to follow in place of the present one.
};

}  // namespace keelson::edge
