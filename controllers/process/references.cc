#include "controllers/process/references.h"

#include "controllers/runtime/core_kinds.h"

namespace keelson::process {
namespace {

const char* kind_name(Origin origin) { return origin == Origin::secret ? "Secret" : "ConfigMap"; }

References::Data with_bytes(References::Data data,
                            const std::map<std::string, controllers::Bytes>& more) {
  for (const auto& [key, bytes] : more) data[key] = bytes.value;
  return data;
}

}  // namespace

ReferenceNames referenced_by(const Process::Spec& spec) {
  ReferenceNames names;
  const auto add = [&](const auto& config_map, const auto& secret) {
    if (config_map) names.emplace(Origin::config_map, config_map->name);
    if (secret) names.emplace(Origin::secret, secret->name);
  };
  const auto add_variables = [&](const std::vector<Variable>& env) {
    for (const Variable& variable : env) {
      if (const auto& from = variable.value_from) add(from->config_map_key, from->secret_key);
    }
  };
  add_variables(spec.env);
  for (const Sidecar& sidecar : spec.sidecars) add_variables(sidecar.env);
  for (const VariableSource& source : spec.env_from) add(source.config_map, source.secret);
  for (const FileSource& file : spec.files) {
    add(file.config_map, file.secret);
    add(file.config_map_key, file.secret_key);
  }
  return names;
}

Result<References> References::read(const ProcessObject& process, controllers::Context& context) {
  References references;
  const std::string& ns = process.metadata.ns;
  for (const auto& [origin, name] : referenced_by(process.spec)) {
    std::optional<Data> data;
    if (origin == Origin::secret) {
      KEELSON_LET(secret, context.get<controllers::Secret>(ns, name));
      if (secret) data = with_bytes({}, secret->spec.data);
    } else {
      KEELSON_LET(map, context.get<controllers::ConfigMap>(ns, name));
      if (map) data = with_bytes(std::move(map->spec.data), map->spec.binary_data);
    }
    references.put(origin, name, std::move(data));
  }
  return references;
}

void References::put(Origin origin, const std::string& name, std::optional<Data> data) {
  objects_[{origin, name}] = std::move(data);
}

Possible<const References::Data*> References::find(Origin origin, const std::string& name,
                                                   bool optional) const {
  const auto found = objects_.find({origin, name});
  if (found != objects_.end() && found->second) return &*found->second;
  if (optional) return nullptr;
  return obstacle(fmt::format("{}NotFound", kind_name(origin)), "{} \"{}\" does not exist",
                  kind_name(origin), name);
}

Possible<References::Data> References::all(Origin origin, const ObjectRef& ref) const {
  KEELSON_LET(data, find(origin, ref.name, ref.optional));
  return data != nullptr ? *data : Data{};
}

Possible<std::optional<std::string>> References::one(Origin origin, const KeyRef& ref) const {
  KEELSON_LET(data, find(origin, ref.name, ref.optional));
  if (data != nullptr && data->contains(ref.key)) return data->at(ref.key);
  if (ref.optional) return std::nullopt;
  return obstacle("KeyNotFound", "{} \"{}\" has no key \"{}\"", kind_name(origin), ref.name,
                  ref.key);
}

}  // namespace keelson::process
