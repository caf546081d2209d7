#include "api/rest/body.h"

#include "api/resource/data_key.h"
#include "api/resource/decide.h"
#include "api/schema/json_text.h"
#include "api/yaml/yaml.h"

namespace keelson::rest {
namespace {

using resource::Json;

// Reads a body that parse_text() will not, to say where it goes wrong or which names it repeats.
class BodyBuilder {
 public:
  explicit BodyBuilder(std::size_t max_depth) : max_depth_(max_depth) {}

  bool null() { return put(nullptr); }
  bool boolean(bool value) { return put(value); }
  bool number_integer(std::int64_t value) { return put(value); }
  bool number_unsigned(std::uint64_t value) { return put(value); }
  bool number_float(double value, const std::string& /*text*/) { return put(value); }
  bool string(std::string& value) { return put(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Json::value_t::object); }
  bool start_array(std::size_t /*size*/) { return open(Json::value_t::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }

  bool key(std::string& name) {
    Level& level = levels_.back();
    const auto [entry, is_new] = level.container->get_ref<Json::object_t&>().try_emplace(name);
    level.entry = &*entry;
    if (!is_new && body_.duplicate_fields.size() < max_duplicates_named) {
      body_.duplicate_fields.push_back(path());
    }
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const Json::exception& /*error*/) {
    const std::string near = path();
    problem_ = fmt::format("the body is not valid JSON at byte {}{}{}", position,
                           near.empty() ? "" : ", near the field ", near);
    return false;
  }

  resource::Reply<Body> result() && {
    if (!problem_.empty()) return resource::refuse(resource::Reason::bad_request, problem_);
    return std::move(body_);
  }

 private:
  static constexpr std::size_t max_duplicates_named = 10;

  struct Level {
    Json* container;
    Json::object_t::value_type* entry = nullptr;  // of an object, the member being read
  };

  Json& place() {
    if (levels_.empty()) return body_.value;
    const Level& level = levels_.back();
    return level.entry ? level.entry->second : level.container->emplace_back();
  }

  bool put(Json value) {
    place() = std::move(value);
    return true;
  }

  bool open(Json::value_t type) {
    if (levels_.size() == max_depth_) {
      problem_ = fmt::format("the body nests more than {} levels deep", max_depth_);
      return false;
    }
    Json& container = place() = Json(type);
    levels_.push_back({&container});
    return true;
  }

  bool close() {
    levels_.pop_back();
    return true;
  }

  // It ends before a key that may be a Secret's mistyped value. The kind is not known yet.
  [[nodiscard]] std::string path() const {
    std::string text;
    bool is_in_data = false;
    for (const Level& level : levels_) {
      if (level.entry) {
        const std::string& name = level.entry->first;
        if (is_in_data && !resource::is_data_key(name)) break;
        is_in_data = is_in_data || name == "data" || name == "stringData";
        text += (text.empty() ? "" : ".") + name;
      } else if (!level.container->empty()) {
        text += fmt::format("[{}]", level.container->size() - 1);
      }
    }
    return text;
  }

  std::size_t max_depth_;
  Body body_;
  std::vector<Level> levels_;
  std::string problem_;
};

resource::Reply<Body> parse_yaml(std::string_view text) {
  // kubectl and Helm send JSON under this name, and that has a faster parser.
  if (text.starts_with('{')) {
    if (auto body = parse_json(text, resource::max_nesting)) return body;
  }
  Result<Json> value = yaml::parse_one(text);
  if (value) return Body{std::move(*value)};
  return resource::refuse(resource::Reason::bad_request,
                          "error decoding YAML: " + value.error().message);
}

}  // namespace

resource::Reply<Body> parse_json(std::string_view text, std::size_t max_depth) {
  Json value = schema::parse_text(text, {.max_depth = max_depth, .refuses_repeated_names = true});
  if (!value.is_discarded()) return Body{std::move(value)};
  BodyBuilder builder(max_depth);
  Json::sax_parse(text, &builder);
  return std::move(builder).result();
}

resource::Reply<Body> parse_body(std::string_view media_type, std::string_view text) {
  if (media_type.empty() || media_type == "application/json") {
    return parse_json(text, resource::max_nesting);
  }
  if (media_type == "application/yaml") return parse_yaml(text);
  if (media_type == "application/vnd.kubernetes.protobuf") {
    KEELSON_LET(value, decode_protobuf(text));
    return Body{std::move(value)};
  }
  return resource::refuse(
      resource::Reason::unsupported_media_type,
      "the body of the request was in an unknown format - accepted media types include: "
      "application/json, application/yaml, application/vnd.kubernetes.protobuf");
}

}  // namespace keelson::rest
