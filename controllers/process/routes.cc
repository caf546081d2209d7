#include "controllers/process/routes.h"

namespace keelson::process {

resource::Reply<ProcessObject> RouteCall::process() const {
  KEELSON_LET(json, client.get(ref));
  KEELSON_LET(object, controllers::decode<Process>(std::move(json)));
  if (exchange->request().query("uid").value_or(object.metadata.uid) != object.metadata.uid) {
    return resource::not_found(ref);
  }
  return std::move(object);
}

bool RouteCall::flag(std::string_view name) const {
  const auto value = exchange->request().query(name);
  return value == "true" || value == "True" || value == "1";
}

resource::Reply<std::optional<int64_t>> RouteCall::count(std::string_view name) const {
  const auto text = exchange->request().query(name);
  if (!text) return std::nullopt;
  const auto number = shim::parse_integer(*text);
  if (number && *number >= 0) return number;
  return resource::refuse(resource::Reason::bad_request,
                          fmt::format("{} must be a whole number, zero or more", name));
}

}  // namespace keelson::process
