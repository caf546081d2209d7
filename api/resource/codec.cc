#include "api/resource/codec.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "api/schema/json_text.h"
#include "store/checksum.h"

namespace keelson::resource {
namespace {

constexpr std::string_view stamp_start = R"("metadata":{"schema":")";
constexpr std::size_t stamp_digits = 16;
constexpr std::string_view stamp_end = R"(",)";
constexpr std::string_view labels_start = R"("labels":{)";
constexpr std::string_view labels_name = labels_start.substr(0, labels_start.size() - 1);
constexpr std::size_t usual_object_bytes = 1024;

// Takes a member out of an object for as long as it lives. It moves the map's node, not the value.
class SetAside {
 public:
  SetAside(Json& object, const char* name)
      : members_(object.get_ref<Json::object_t&>()), node_(members_.extract(name)) {}
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;
  ~SetAside() { members_.insert(std::move(node_)); }

  [[nodiscard]] Json* value() { return node_ ? &node_.mapped() : nullptr; }

 private:
  Json::object_t& members_;
  Json::object_t::node_type node_;
};

std::string encode_in_order(const std::string& head, Json& object) {
  const SetAside api_version(object, "apiVersion");
  const SetAside kind(object, "kind");
  SetAside metadata(object, "metadata");
  SetAside labels(*metadata.value(), "labels");
  std::string out;
  out.reserve(usual_object_bytes);
  out += head;
  if (labels.value() != nullptr) {
    out += labels_name;
    schema::append_text(*labels.value(), out);
    out += ',';
  }
  // Each of these goes on from an object that is open already, so it loses its own brace.
  std::size_t brace = out.size();
  schema::append_text(*metadata.value(), out);
  out.erase(brace, 1);  // It has a name, so a member follows the comma before it.
  if (object.empty()) {
    out += '}';
  } else {
    brace = out.size();
    schema::append_text(object, out);
    out[brace] = ',';
  }
  return out;
}

// What follows the stamp in a stored object: the other members of its metadata, and so on.
std::string_view after_stamp(std::string_view stored) {
  const std::size_t start = stored.find(stamp_start);
  if (start == std::string_view::npos) return {};
  return stored.substr(
      std::min(stored.size(), start + stamp_start.size() + stamp_digits + stamp_end.size()));
}

// The length of the `"name":value` at the front of compact JSON.
std::size_t member_size(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (in_string) {
      at += c == '\\' ? 1 : 0;
      in_string = c != '"';
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth == 0 && (c == ',' || c == '}')) {
      return at;
    } else if (c == '}' || c == ']') {
      --depth;
    }
  }
  return text.size();
}

}  // namespace

std::string stored_head(std::string_view api_version, std::string_view kind, const Json& open_api) {
  const std::string schema_text = to_text(open_api);
  return fmt::format(R"({{"apiVersion":{},"kind":{},{}{:016x}{})", to_text(api_version),
                     to_text(kind), stamp_start, checksum(schema_text), stamp_end);
}

std::string served_head(std::string_view api_version, std::string_view kind) {
  return fmt::format(R"({{"apiVersion":{},"kind":{},"metadata":{{)", to_text(api_version),
                     to_text(kind));
}

std::string encode_stored(const Kind& kind, Json& object) {
  if (kind.has_storage_schema) return encode_in_order(kind.storage.head, object);
  Json converted = object;
  kind.storage.schema.prune(converted);
  kind.storage.schema.apply_defaults(converted);
  return encode_in_order(kind.storage.head, converted);
}

bool is_stored_under_present_schema(const Kind& kind, std::string_view stored) {
  return stored.starts_with(kind.storage.head);
}

bool is_in_storage_version(const Kind& kind, std::string_view stored) {
  const std::string_view head = kind.storage.head;
  return stored.starts_with(head.substr(0, head.size() - stamp_digits - stamp_end.size()));
}

void set_resource_version(Json& object, Revision revision) {
  if (revision) object["metadata"]["resourceVersion"] = std::to_string(revision.value);
}

Reply<Json> decode_stored(const Kind& kind, std::string_view stored, Revision revision) {
  Json object = schema::parse_text(stored);
  if (name_of(object).empty()) {
    return refuse(Reason::internal, fmt::format("a stored {} is damaged: it is not a JSON object "
                                                "with a name",
                                                kind.info.kind));
  }
  object["metadata"].erase("schema");
  if (!is_stored_under_present_schema(kind, stored)) {
    // Whatever its revision: a rewind gives old bytes a new one.
    kind.storage.schema.prune(object);
    kind.storage.schema.apply_defaults(object);
  }
  if (!kind.has_storage_schema) kind.schema.prune(object);
  object["apiVersion"] = kind.api_version;
  object["kind"] = kind.info.kind;
  set_resource_version(object, revision);
  return {tl::in_place, std::move(object)};
}

Reply<> append_served(const Kind& kind, std::string_view stored, Revision revision,
                      std::string& out) {
  if (!kind.has_storage_schema || !is_stored_under_present_schema(kind, stored)) {
    KEELSON_LET(object, decode_stored(kind, stored, revision));
    schema::append_text(object, out);
    return {};
  }
  out += kind.served_head;
  if (revision) {
    const fmt::format_int digits(revision.value);
    out.append(R"("resourceVersion":")").append(digits.data(), digits.size()).append(stamp_end);
  }
  out += stored.substr(kind.storage.head.size());
  return {};
}

void append_metadata(std::string_view stored, Revision revision, bool with_managed_fields,
                     std::string& out) {
  fmt::format_to(std::back_inserter(out), R"({{"resourceVersion":"{}")", revision);
  for (std::string_view rest = after_stamp(stored); rest.starts_with('"');) {
    const std::string_view entry = rest.substr(0, member_size(rest));
    if (with_managed_fields || !entry.starts_with(R"("managedFields":)")) {
      out.append(",").append(entry);
    }
    rest.remove_prefix(entry.size());
    if (rest.starts_with(',')) rest.remove_prefix(1);
  }
  out += '}';
}

std::string_view stored_labels(std::string_view stored) {
  stored = after_stamp(stored);
  if (!stored.starts_with(labels_start)) return {};
  stored.remove_prefix(labels_start.size());
  return stored.substr(0, stored.find('}'));  // Valid labels hold no braces, quotes or escapes.
}

std::optional<std::string_view> find_label(std::string_view labels, std::string_view key) {
  const auto skip = [&](std::size_t count) {
    labels.remove_prefix(std::min(count, labels.size()));
  };
  const auto take_quoted = [&] {
    skip(1);
    const std::string_view text = labels.substr(0, labels.find('"'));
    skip(text.size() + 2);  // The quote, and the ':' or ',' after it.
    return text;
  };
  while (labels.starts_with('"')) {
    const std::string_view name = take_quoted();
    const std::string_view value = take_quoted();
    if (name == key) return value;
  }
  return std::nullopt;
}

}  // namespace keelson::resource
