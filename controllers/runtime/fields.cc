#include "controllers/runtime/fields.h"

#include <absl/strings/escaping.h>
#include <absl/time/time.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <utility>

#include "api/cel/text.h"

namespace keelson::controllers {
namespace {

const std::string& string_in(const Json& json) { return json.get_ref<const std::string&>(); }

// Each scalar type: its schema, and the two conversions.
template <typename T>
struct Scalar {
  static_assert(std::is_integral_v<T>);
  static Json schema() {
    Json schema{{"type", "integer"}, {"format", std::in_range<int32_t>(most) ? "int32" : "int64"}};
    // What the server accepts must fit the member.
    if (sizeof(T) < sizeof(int64_t) || std::is_unsigned_v<T>) schema["minimum"] = least;
    if (sizeof(T) < sizeof(int64_t)) schema["maximum"] = most;
    return schema;
  }
  static Json encode(T value) { return value; }
  static T decode(const Json& json) {
    const bool fits = json.is_number_unsigned()
                          ? std::in_range<T>(json.get<uint64_t>())
                          : json.is_number_integer() && std::in_range<T>(json.get<int64_t>());
    if (!fits) throw std::range_error(fmt::format("must be an integer in {}..{}", least, most));
    return json.get<T>();
  }
  static constexpr T least = std::numeric_limits<T>::min();
  static constexpr T most = std::numeric_limits<T>::max();
};

template <typename T>
struct Plain {
  static Json encode(const T& value) { return value; }
  static T decode(const Json& json) { return json.get<T>(); }
};

template <>
struct Scalar<bool> : Plain<bool> {
  static Json schema() { return {{"type", "boolean"}}; }
};

template <>
struct Scalar<double> : Plain<double> {
  static Json schema() { return {{"type", "number"}}; }
};

template <>
struct Scalar<std::string> : Plain<std::string> {
  static Json schema() { return {{"type", "string"}}; }
};

template <>
struct Scalar<Json> : Plain<Json> {
  static Json schema() { return {{"x-kubernetes-preserve-unknown-fields", true}}; }
};

template <>
struct Scalar<Bytes> {
  static Json schema() { return {{"type", "string"}, {"format", "byte"}}; }
  static Json encode(const Bytes& bytes) { return absl::Base64Escape(bytes.value); }
  static Bytes decode(const Json& json) {
    Bytes bytes;
    if (!absl::Base64Unescape(string_in(json), &bytes.value)) {
      throw std::invalid_argument("must be base64");
    }
    return bytes;
  }
};

template <>
struct Scalar<std::chrono::seconds> {
  // 68 years at most, so that no sum of times overflows.
  static Json schema() { return Scalar<int32_t>::schema(); }
  static Json encode(std::chrono::seconds value) { return value.count(); }
  static std::chrono::seconds decode(const Json& json) {
    return std::chrono::seconds(Scalar<int32_t>::decode(json));
  }
};

template <>
struct Scalar<Time> {
  static Json schema() { return {{"type", "string"}, {"format", "date-time"}}; }
  static Json encode(Time time) {
    if (time == Time()) return {};
    return cel::format_timestamp(absl::FromUnixMicros(time.time_since_epoch().count()));
  }
  // Whatever a schema accepts must decode, and encode to something that it accepts. So its parser
  // comes first, and an offset cannot carry the year out of four digits.
  static Time decode(const Json& json) {
    absl::Time time;
    if (const auto parsed = cel::parse_timestamp(string_in(json))) {
      time = *parsed;
    } else if (!absl::ParseTime(absl::RFC3339_full, string_in(json), &time, nullptr)) {
      throw std::invalid_argument("must be an RFC 3339 time");
    }
    constexpr int64_t year_0_micros = -62'167'219'200'000'000;
    constexpr int64_t year_10000_micros = 253'402'300'800'000'000;
    return Time(std::chrono::microseconds(
        std::clamp<int64_t>(absl::ToUnixMicros(time), year_0_micros, year_10000_micros - 1)));
  }
};

template <>
struct Scalar<Revision> {
  static Json schema() { return {{"type", "string"}, {"pattern", "^[0-9]{1,18}$"}}; }
  static Json encode(Revision revision) {
    return revision ? Json(std::to_string(revision.value)) : Json();
  }
  static Revision decode(const Json& json) {
    const std::string& text = string_in(json);
    Revision revision;
    std::from_chars(text.data(), text.data() + text.size(), revision.value);
    return revision;
  }
};

template <typename T>
struct ScalarCodec final : Codec {
  Json encode(const void* value) const override {
    return Scalar<T>::encode(*static_cast<const T*>(value));
  }
  void decode(const Json& json, void* value) const override {
    *static_cast<T*>(value) = Scalar<T>::decode(json);
  }
  Json schema() const override { return Scalar<T>::schema(); }
};

class EnumCodec final : public Codec {
 public:
  explicit EnumCodec(std::vector<std::string> names) : names_(std::move(names)) {}

  Json encode(const void* value) const override {
    int index = 0;
    std::memcpy(&index, value, sizeof index);
    return names_.at(index);
  }
  void decode(const Json& json, void* value) const override {
    const auto found = std::ranges::find(names_, string_in(json));
    if (found == names_.end()) throw std::invalid_argument("is not one of the known values");
    const auto index = static_cast<int>(found - names_.begin());
    std::memcpy(value, &index, sizeof index);
  }
  Json schema() const override { return {{"type", "string"}, {"enum", names_}}; }

 private:
  std::vector<std::string> names_;
};

bool is_blank(const Json& value) {
  if (value.is_string()) return string_in(value).empty();
  if (value.is_boolean()) return !value.get<bool>();
  if (value.is_number()) return value == 0;
  return value.empty();
}

// The server fills in an absent struct's defaults only if the struct itself has one.
bool holds_defaults(const Json& schema) {
  const auto properties = schema.find("properties");
  return properties != schema.end() && !schema.contains("required") &&
         std::ranges::any_of(*properties, [](const Json& one) { return one.contains("default"); });
}

void add_rule(Json& rules, std::string cel, std::string message) {
  rules.push_back({{"rule", std::move(cel)}, {"message", std::move(message)}});
}

}  // namespace

Field& Field::doc(std::string text) {
  schema_["description"] = std::move(text);
  return *this;
}

Field& Field::required() {
  required_ = true;
  return always();
}

Field& Field::always() {
  always_ = true;
  return *this;
}

Field& Field::min(int64_t least) { return bound("min", least); }

Field& Field::max(int64_t most) { return bound("max", most); }

Field& Field::bound(std::string_view side, int64_t value) {
  const std::string type = schema_.value("type", "");
  const std::string_view what = type == "string"   ? "Length"
                                : type == "array"  ? "Items"
                                : type == "object" ? "Properties"
                                                   : "imum";
  schema_[fmt::format("{}{}", side, what)] = value;
  return *this;
}

Field& Field::pattern(std::string regex) { return with({{"pattern", std::move(regex)}}); }

Field& Field::one_of(std::vector<std::string> values) {
  return with({{"enum", std::move(values)}});
}

Field& Field::keyed_by(std::string member) {
  return with({{"x-kubernetes-list-type", "map"},
               {"x-kubernetes-list-map-keys", Json::array({std::move(member)})}});
}

Field& Field::rule(std::string cel, std::string message) {
  add_rule(schema_["x-kubernetes-validations"], std::move(cel), std::move(message));
  return *this;
}

Field& Field::immutable() { return rule("self == oldSelf", "cannot be changed"); }

Field& Field::with(const Json& schema) {
  // It says more than "anything", and a schema may not say both.
  if (schema.contains("x-kubernetes-int-or-string"))
    schema_.erase("x-kubernetes-preserve-unknown-fields");
  schema_.merge_patch(schema);
  return *this;
}

void Fields::rule(std::string cel, std::string message) {
  add_rule(rules_, std::move(cel), std::move(message));
}

Field& Fields::add(std::string name, const void* member, const Codec& codec) {
  Field& field = fields_.emplace_back();
  field.name_ = std::move(name);
  field.offset_ = static_cast<const char*>(member) - static_cast<const char*>(prototype_);
  // The codecs of types live for ever, so this pointer owns nothing.
  field.codec_ = std::shared_ptr<const Codec>(std::shared_ptr<const Codec>(), &codec);
  field.schema_ = codec.schema();
  field.initial_ = codec.encode(member);
  return field;
}

Field& Fields::add_enum(std::string name, const void* member, std::vector<std::string> names) {
  const auto codec = std::make_shared<const EnumCodec>(std::move(names));
  Field& field = add(std::move(name), member, *codec);
  field.codec_ = codec;
  return field;
}

Json Fields::encode_member(const Field& field, const void* value) {
  Json member = field.codec_->encode(static_cast<const char*>(value) + field.offset_);
  if (!field.always_ && is_blank(member) && member == field.initial_) return {};
  return member;
}

Json Fields::encode(const void* value) const {
  Json object = Json::object();
  for (const Field& field : fields_) {
    Json member = encode_member(field, value);
    if (!member.is_null()) object.emplace(field.name_, std::move(member));
  }
  return object;
}

Json Fields::encode_every_member(const void* value) const {
  Json object = Json::object();
  for (const Field& field : fields_) object.emplace(field.name_, encode_member(field, value));
  return object;
}

void Fields::decode(const Json& json, void* value) const {
  const auto& members = json.get_ref<const Json::object_t&>();
  for (const Field& field : fields_) {
    const auto member = members.find(field.name_);
    if (member == members.end() || member->second.is_null()) continue;
    try {
      field.codec_->decode(member->second, static_cast<char*>(value) + field.offset_);
    } catch (const Json::exception&) {
      throw std::invalid_argument(fmt::format("{}: has the wrong type", field.name_));
    } catch (const std::exception& error) {
      throw std::invalid_argument(fmt::format("{}: {}", field.name_, error.what()));
    }
  }
}

Json Fields::schema() const {
  Json schema{{"type", "object"}, {"properties", Json::object()}};
  for (const Field& field : fields_) {
    Json& property = schema["properties"][field.name_] = field.schema_;
    if (field.required_) {
      schema["required"].push_back(field.name_);
    } else if (field.initial_.is_object() && property.contains("properties")) {
      if (holds_defaults(property)) property["default"] = field.initial_;
    } else if (!is_blank(field.initial_)) {
      property["default"] = field.initial_;
    }
  }
  if (!rules_.is_null()) schema["x-kubernetes-validations"] = rules_;
  return schema;
}

Result<> decode_with(const Codec& codec, const Json& json, void* value) {
  try {
    codec.decode(json, value);
    return {};
  } catch (const Json::exception&) {
    return fail(Code::invalid_argument, "a JSON {} is not what was expected", json.type_name());
  } catch (const std::exception& error) {
    return fail(Code::invalid_argument, "{}", error.what());
  }
}

namespace detail {

template <typename T>
const Codec& scalar_codec() {
  static const ScalarCodec<T> codec;
  return codec;
}

template const Codec& scalar_codec<bool>();
template const Codec& scalar_codec<uint16_t>();
template const Codec& scalar_codec<int32_t>();
template const Codec& scalar_codec<uint32_t>();
template const Codec& scalar_codec<int64_t>();
template const Codec& scalar_codec<uint64_t>();
template const Codec& scalar_codec<double>();
template const Codec& scalar_codec<std::string>();
template const Codec& scalar_codec<Json>();
template const Codec& scalar_codec<Bytes>();
template const Codec& scalar_codec<std::chrono::seconds>();
template const Codec& scalar_codec<Time>();
template const Codec& scalar_codec<Revision>();

Json list_schema(const Codec& item) { return {{"type", "array"}, {"items", item.schema()}}; }

Json map_schema(const Codec& item) {
  return {{"type", "object"}, {"additionalProperties", item.schema()}};
}

}  // namespace detail
}  // namespace keelson::controllers
