// controllers/process/references.h: the ConfigMaps and Secrets that a Process names.
#pragma once
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "controllers/process/kind.h"
#include "controllers/process/obstacle.h"
#include "controllers/runtime/context.h"

namespace keelson::process {

enum class Origin { config_map, secret };
using ReferenceNames = std::set<std::pair<Origin, std::string>>;

// A node's credential reaches exactly these.
[[nodiscard]] ReferenceNames referenced_by(const Process::Spec& spec);

// A copy of their data, from one measurement.
class References {
 public:
  using Data = std::map<std::string, std::string>;

  // The context then wakes the Process when any of them changes, appears or goes.
  [[nodiscard]] static Result<References> read(const ProcessObject& process,
                                               controllers::Context& context);

  // An empty `data` says that there is no such object.
  void put(Origin origin, const std::string& name, std::optional<Data> data);

  // What is missing and optional gives no data, or no value.
  [[nodiscard]] Possible<Data> all(Origin origin, const ObjectRef& ref) const;
  [[nodiscard]] Possible<std::optional<std::string>> one(Origin origin, const KeyRef& ref) const;

 private:
  [[nodiscard]] Possible<const Data*> find(Origin origin, const std::string& name,
                                           bool optional) const;

  std::map<std::pair<Origin, std::string>, std::optional<Data>> objects_;
};

}  // namespace keelson::process
