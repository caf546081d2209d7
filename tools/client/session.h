// tools/client/session.h: one command's link to a server, with the kinds that the server has.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "api/client/connection.h"
#include "api/resource/client.h"

namespace keelson::cli {

using Json = nlohmann::json;

// An object by name.
struct Named {
  resource::KindInfo kind;
  std::string ns;  // Empty if the kind is cluster-scoped.
  std::string name;

  [[nodiscard]] resource::Ref ref() const { return {kind.type, ns, name}; }
  // The same for every version of the kind: "processes.keelson.dev/default/web".
  [[nodiscard]] std::string identity() const;
  // As kubectl prints it: "process.keelson.dev/web".
  [[nodiscard]] std::string label() const;
  // As documents name it: `apiVersion`, `kind`, `namespace` and `name`.
  [[nodiscard]] Json to_json() const;
};

[[nodiscard]] Named name_object(const resource::KindInfo& kind, const Json& object);

// What words such as `process web db`, `cm/a secret/b` or `cm,secrets` ask for: one object each, or
// with an empty name, every object of a kind.
using Subjects = std::vector<Named>;

struct Session {
  [[nodiscard]] static Result<Session> open(const client::Target& target);

  // A kind is named by its plural, singular, Kind or short name, with or without ".GROUP", or with
  // others by a category.
  [[nodiscard]] Result<Subjects> subjects(const std::vector<std::string>& words) const;
  // Reads a whole list, a page at a time.
  [[nodiscard]] Result<> for_each(const resource::Type& type, const resource::Selection& selection,
                                  const std::function<void(Json)>& visit) const;
  // The label, with the namespace if it is not the command's own.
  [[nodiscard]] std::string describe(const Named& object) const;

  std::shared_ptr<client::Connection> connection;
  std::unique_ptr<resource::Client> client;
  std::vector<resource::KindInfo> kinds;
};

inline constexpr std::size_t page_objects = 500;

}  // namespace keelson::cli
