#include "tools/drill/rehearse/server_node.h"

#include "api/resource/keys.h"
#include "controllers/node/identity.h"
#include "controllers/node/kind.h"

namespace keelson::drill {

Result<std::string> server_node_of(const Image& image) {
  const std::string nodes = resource::keys::prefix(controllers::type_of<node::Node>());
  std::string found;
  KEELSON_TRY(image.scan([&](const Entry& entry) -> Result<> {
    if (!entry.key.starts_with(nodes)) return {};
    const auto object = nlohmann::json::parse(entry.value, nullptr, false);
    const std::string_view name = resource::name_of(object);
    if (resource::member(object, "status", "holdsStore") == true && node::is_node_name(name)) {
      found = name;
    }
    return {};
  }));
  return found;
}

}  // namespace keelson::drill
