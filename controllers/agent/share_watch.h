// controllers/agent/share_watch.h: lists and watches of one node's share of a table.
#pragma once
#include <memory>
#include <string>

#include "api/resource/selector.h"
#include "controllers/agent/assignments.h"

namespace keelson::agent {

// What it refers to must outlive it, and its watches.
struct ShareReader {
  resource::Client& store;
  Assignments& assignments;
  std::string node;
  Table table;
  resource::Matcher matcher;

  // All of it, in one page.
  [[nodiscard]] Reply<resource::List> list() const;
  // An object that is deleted, or leaves the share, comes with only its name, uid and version.
  [[nodiscard]] Reply<std::unique_ptr<resource::Watch>> watch(resource::WatchOptions options) const;
};

}  // namespace keelson::agent
