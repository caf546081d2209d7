// The rules of Namespace, ConfigMap, Secret, Event and Lease.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>

#include <algorithm>

#include "api/resource/columns.h"
#include "api/resource/data_key.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

using Causes = std::vector<Cause>;

constexpr std::size_t max_data_bytes = std::size_t{1} << 20;
constexpr std::size_t max_data_key_bytes = 253;

void drop_if_empty(Json& object, const char* name) {
  const Json& value = member(object, name);
  if (value.is_structured() && value.empty()) object.erase(name);
}

// Namespace.

void label_namespace(Json& object) {
  const std::string name(name_of(object));
  object["metadata"]["labels"]["kubernetes.io/metadata.name"] = name;
}

void prepare_namespace(Json& object, const Json* old, Subresource part, std::string_view) {
  if (old) {
    if (part != Subresource::finalize) object["spec"] = member(*old, "spec");
    if (object["spec"].is_null()) object["spec"] = Json::object();
    drop_if_empty(object["spec"], "finalizers");
    return;
  }
  object["status"] = {{"phase", "Active"}};
  if (!object["spec"].is_object()) object["spec"] = Json::object();
  Json& held = object["spec"]["finalizers"];
  if (!held.is_null() && !held.is_array()) return;
  const Json content(finalizers::namespace_content);
  if (std::find(held.begin(), held.end(), content) == held.end()) held.push_back(content);
}

Causes validate_namespace(const Json& object, const Json* old) {
  Causes causes;
  const std::string field = fmt::format("metadata.labels[{}]", inert_label);
  const Json& inert = member(object, "metadata", "labels", inert_label);
  if (!inert.is_null() && inert != "true" && inert != "false") {
    causes.push_back(schema::unsupported(field, inert, {"true", "false"}));
  } else if (old && is_inert(*old) != is_inert(object)) {
    causes.push_back(schema::forbidden(field, "whether a namespace is inert is fixed at creation"));
  }
  const Json& phase = member(object, "status", "phase");
  const std::string right_phase = is_being_deleted(object) ? "Terminating" : "Active";
  if (phase != right_phase) {
    causes.push_back(schema::unsupported("status.phase", phase, {right_phase}));
  }
  return causes;
}

Reply<> begin_namespace_deletion(Json& object, std::string_view) {
  if (name_of(object) == "default") {
    return forbidden(ref_to(types::namespaces(), object), "this namespace may not be deleted");
  }
  object["status"]["phase"] = "Terminating";
  return {};
}

bool is_namespace_held(const Json& object) { return !member(object, "spec", "finalizers").empty(); }

// ConfigMap and Secret. No message about a Secret may show a value, nor an invalid key: in YAML,
// `{password:hunter}` is a key.

std::string path_of_entry(std::string_view field, std::string_view key) {
  return is_data_key(key) ? fmt::format("{}[{}]", field, key) : std::string(field);
}

tl::unexpected<Status> undecodable(std::string_view field, std::string_view why) {
  Status status(Reason::bad_request, fmt::format("cannot decode {}: {}", field, why));
  status.causes.push_back({"FieldValueTypeInvalid", std::string(why), std::string(field)});
  return fail(std::move(status));
}

Reply<> check_map_of_strings(const Json& object, std::string_view field) {
  const Json& map = member(object, field);
  if (map.is_null()) return {};
  if (!map.is_object()) return undecodable(field, "it must be a map of strings");
  for (const auto& [key, value] : map.items()) {
    if (!value.is_string() && !value.is_null()) {
      return undecodable(path_of_entry(field, key),
                         fmt::format("it must be a string, not a {}", value.type_name()));
    }
  }
  return {};
}

// Rewrites the values as base64 without line breaks.
Reply<> convert_binary_values(Json& object, const char* field) {
  KEELSON_TRY(check_map_of_strings(object, field));
  if (member(object, field).is_null()) return {};
  for (const auto& [key, value] : object[field].items()) {
    std::string text(text_of(value));
    std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
    std::string bytes;
    if (!absl::Base64Unescape(text, &bytes) || absl::Base64Escape(bytes).size() != text.size()) {
      return undecodable(path_of_entry(field, key), "illegal base64 data");
    }
    value = absl::Base64Escape(bytes);
  }
  return {};
}

Reply<> convert_config_map(Json& sent) {
  KEELSON_TRY(check_map_of_strings(sent, "data"));
  if (!member(sent, "data").is_null()) {
    // YAML's `key:` is null, and means an empty value.
    for (Json& value : sent["data"]) {
      if (value.is_null()) value = "";
    }
  }
  return convert_binary_values(sent, "binaryData");
}

// Folding before ownership is recorded lets a later apply take a key away again.
Reply<> convert_secret(Json& sent) {
  KEELSON_TRY(convert_binary_values(sent, "data"));
  KEELSON_TRY(check_map_of_strings(sent, "stringData"));
  for (const auto& [key, value] : member(sent, "stringData").items()) {
    sent["data"][key] = absl::Base64Escape(std::string(text_of(value)));
  }
  sent.erase("stringData");
  // NOLINTNEXTLINE(readability-container-size-empty): no JSON string is `empty()`.
  if (member(sent, "type") == "") sent.erase("type");
  return {};
}

void drop_empty_data(Json& object) {
  drop_if_empty(object, "data");
  drop_if_empty(object, "binaryData");
}

std::size_t decoded_size(std::string_view base64) {
  return (base64.find_last_not_of('=') + 1) * 3 / 4;
}

enum class Values { text, binary, secret };

// Checks the keys of one map, and returns the bytes in its values.
std::size_t check_data(const Json& object, std::string_view field, Values values, Causes& causes) {
  constexpr std::string_view rule =
      "a valid config key must consist of alphanumeric characters, '-', '_' or '.', at most 253 "
      "of them, and must not be '.' or start with '..'";
  std::size_t bytes = 0;
  for (const auto& [key, value] : member(object, field).items()) {
    bytes += values == Values::text ? text_of(value).size() : decoded_size(text_of(value));
    if (is_data_key(key) || causes.size() >= schema::max_causes) continue;
    causes.push_back(
        values == Values::secret
            ? schema::invalid_unshown(
                  std::string(field),
                  fmt::format("a key of data or stringData, not shown as it may hold a value (is a "
                              "space missing after ':'?): {}",
                              rule))
            : schema::invalid(fmt::format("{}[{}]", field, key), key, rule));
  }
  return bytes;
}

void check_frozen(const Json& object, const Json* old, Causes& causes) {
  if (!old || member(*old, "immutable") != true) return;
  for (const char* field : {"immutable", "data", "binaryData"}) {
    if (member(object, field) == member(*old, field)) continue;
    causes.push_back(schema::forbidden(field, "field is immutable when `immutable` is set"));
  }
}

Causes validate_config_map(const Json& object, const Json* old) {
  Causes causes;
  std::size_t bytes = check_data(object, "data", Values::text, causes);
  bytes += check_data(object, "binaryData", Values::binary, causes);
  if (bytes > max_data_bytes) causes.push_back(schema::too_long("data", max_data_bytes));
  for (const auto& entry : member(object, "binaryData").items()) {
    if (member(object, "data", entry.key()).is_null()) continue;
    causes.push_back(schema::invalid(fmt::format("data[{}]", entry.key()), entry.key(),
                                     "duplicate of key present in binaryData"));
  }
  check_frozen(object, old, causes);
  return causes;
}

void check_keys_of_secret_type(const Json& object, Causes& causes) {
  const auto has = [&](std::string_view key) { return !member(object, "data", key).is_null(); };
  const auto need = [&](std::string_view key) {
    if (!has(key)) causes.push_back(schema::required(fmt::format("data[{}]", key)));
  };
  const std::string_view type = text_of(member(object, "type"));
  if (type == "kubernetes.io/tls") {
    need("tls.crt");
    need("tls.key");
  } else if (type == "kubernetes.io/basic-auth" && !has("username") && !has("password")) {
    need("username");
    need("password");
  } else if (type == "kubernetes.io/ssh-auth") {
    need("ssh-privatekey");
  } else if (type == "kubernetes.io/dockerconfigjson") {
    need(".dockerconfigjson");
  } else if (type == "kubernetes.io/dockercfg") {
    need(".dockercfg");
  }
}

Causes validate_secret(const Json& object, const Json* old) {
  Causes causes;
  if (check_data(object, "data", Values::secret, causes) > max_data_bytes) {
    causes.push_back(schema::too_long("data", max_data_bytes));
  }
  if (old && member(object, "type") != member(*old, "type")) {
    causes.push_back(schema::invalid("type", member(object, "type"), "field is immutable"));
  }
  check_keys_of_secret_type(object, causes);
  check_frozen(object, old, causes);
  return causes;
}

// Event.

Causes validate_event(const Json& object, const Json*) {
  const std::string_view about = text_of(member(object, "involvedObject", "namespace"));
  if (about.empty() || about == namespace_of(object)) return {};
  return {schema::invalid("involvedObject.namespace", about, "does not match event.namespace")};
}

// Lease.

Causes validate_lease(const Json& object, const Json*) {
  Causes causes;
  const auto check = [&](const char* field, int least, std::string_view why) {
    const Json& value = member(object, "spec", field);
    if (value.is_null() || value >= least) return;
    causes.push_back(schema::invalid(fmt::format("spec.{}", field), value, why));
  };
  check("leaseDurationSeconds", 1, "must be greater than 0");
  check("leaseTransitions", 0, "must be greater than or equal to 0");
  return causes;
}

constexpr Rules custom_rules;

constexpr Rules namespace_rules{.name_rule = names::dns_label,
                                .typed = true,
                                .has_generation = false,
                                .put_needs_version = false,
                                .blank = R"({"spec":{}})",
                                .set_defaults = label_namespace,
                                .prepare = prepare_namespace,
                                .validate = validate_namespace,
                                .begin_deletion = begin_namespace_deletion,
                                .is_held = is_namespace_held};

constexpr Rules config_map_rules{.typed = true,
                                 .has_generation = false,
                                 .put_needs_version = false,
                                 .convert = convert_config_map,
                                 .set_defaults = drop_empty_data,
                                 .validate = validate_config_map,
                                 .columns = config_map_columns};

constexpr Rules secret_rules{.typed = true,
                             .has_generation = false,
                             .put_needs_version = false,
                             .convert = convert_secret,
                             .set_defaults = drop_empty_data,
                             .validate = validate_secret,
                             .columns = secret_columns};

constexpr Rules event_rules{.name_rule = names::path_segment,
                            .typed = true,
                            .has_generation = false,
                            .put_needs_version = false,
                            .update_creates = true,
                            .expires = true,
                            .field_alias = {"source", "source.component"},
                            .blank = R"({"source":{}})",
                            .validate = validate_event,
                            .columns = event_columns};

constexpr Rules lease_rules{.typed = true,
                            .has_generation = false,
                            .update_creates = true,
                            .blank = R"({"spec":{}})",
                            .validate = validate_lease};

}  // namespace

bool is_data_key(std::string_view key) {
  const auto is_key_character = [](unsigned char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !key.empty() && key.size() <= max_data_key_bytes && key != "." && !key.starts_with("..") &&
         std::ranges::all_of(key, is_key_character);
}

const Rules& rules_of(const Type& type) {
  if (type == types::namespaces()) return namespace_rules;
  if (type == types::config_maps()) return config_map_rules;
  if (type == types::secrets()) return secret_rules;
  if (type == types::events()) return event_rules;
  if (type == types::leases()) return lease_rules;
  if (type == types::definitions()) return definition_rules();
  return custom_rules;
}

}  // namespace keelson::resource
