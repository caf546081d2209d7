#include "api/resource/keys.h"

namespace keelson::resource::keys {

std::string prefix(const Type& type, std::string_view ns) {
  const std::string_view group = type.group.empty() ? std::string_view("core") : type.group;
  return fmt::format("{}{}/{}/{}{}", root, group, type.plural, ns, ns.empty() ? "" : "/");
}

std::string of(const Ref& ref) { return prefix(ref.type, ref.ns) + ref.name; }

}  // namespace keelson::resource::keys
