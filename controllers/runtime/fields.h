// controllers/runtime/fields.h: one description of a struct gives its JSON and its schema.
//
//   struct Spec {
//     std::string image;
//     int replicas = 1;  // An initial value is the schema's default.
//     void fields(Fields& field) {
//       field("image", image).required().doc("What each machine boots.");
//       field("replicas", replicas).min(0);
//     }
//   };
//
// A member may be a bool, an integer, a double, a string, Bytes, Time, std::chrono::seconds, an
// enum, Json (anything), another such struct, or an optional, vector or string-keyed map of these.
// A member that is zero or empty, and has no other default, is left out of the JSON.
#pragma once
#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "store/types.h"

namespace keelson::controllers {

using Json = nlohmann::json;

// Base64 in JSON.
struct Bytes {
  std::string value;
  bool operator==(const Bytes&) const = default;
};

// Converts values of one C++ type. `decode` throws if the JSON does not fit the type.
class Codec {
 public:
  virtual ~Codec() = default;
  [[nodiscard]] virtual Json encode(const void* value) const = 0;
  virtual void decode(const Json& json, void* value) const = 0;
  [[nodiscard]] virtual Json schema() const = 0;
};

template <typename T>
const Codec& codec_of();

// What the schema says of one member.
class Field {
 public:
  Field& doc(std::string text);
  Field& required();
  Field& always();  // Written even when zero or empty.
  // Bounds on a number, or on the length of a string, list or map.
  Field& min(int64_t least);
  Field& max(int64_t most);
  Field& pattern(std::string regex);
  Field& one_of(std::vector<std::string> values);
  Field& keyed_by(std::string member);  // A list whose items differ in this required member.
  Field& rule(std::string cel, std::string message);
  Field& immutable();
  Field& with(const Json& schema);  // Any other OpenAPI keywords.

 private:
  friend class Fields;
  Field& bound(std::string_view side, int64_t value);

  std::string name_;
  std::ptrdiff_t offset_ = 0;
  std::shared_ptr<const Codec> codec_;
  Json schema_;
  Json initial_;
  bool required_ = false;
  bool always_ = false;
};

// The members of one struct. `fields` is called once, on a default-constructed value.
class Fields final : public Codec {
 public:
  template <typename T>
  explicit Fields(std::type_identity<T>) {
    T prototype{};
    prototype_ = &prototype;
    prototype.fields(*this);
    prototype_ = nullptr;
  }

  template <typename T>
  Field& operator()(std::string name, T& member) {
    return add(std::move(name), &member, codec_of<T>());
  }
  // An enum that counts from 0, with the name of each value.
  template <typename Enum>
    requires(std::is_enum_v<Enum> && sizeof(Enum) == sizeof(int))
  Field& operator()(std::string name, Enum& member, std::vector<std::string> names) {
    return add_enum(std::move(name), &member, std::move(names));
  }
  // A CEL rule on the struct as a whole.
  void rule(std::string cel, std::string message);

  [[nodiscard]] Json encode(const void* value) const override;
  // With null for each member that `encode` leaves out.
  [[nodiscard]] Json encode_every_member(const void* value) const;
  void decode(const Json& json, void* value) const override;
  [[nodiscard]] Json schema() const override;

 private:
  Field& add(std::string name, const void* member, const Codec& codec);
  Field& add_enum(std::string name, const void* member, std::vector<std::string> names);
  [[nodiscard]] static Json encode_member(const Field& field, const void* value);

  const void* prototype_ = nullptr;
  std::deque<Field> fields_;
  Json rules_;
};

template <typename T>
const Fields& fields_of() {
  static const Fields fields{std::type_identity<T>{}};
  return fields;
}

namespace detail {

// Instantiated in fields.cc, for each type that it supports.
template <typename T>
const Codec& scalar_codec();

[[nodiscard]] Json list_schema(const Codec& item);
[[nodiscard]] Json map_schema(const Codec& item);

template <typename T>
struct ContainerCodec;

template <typename T>
struct ContainerCodec<std::optional<T>> final : Codec {
  Json encode(const void* value) const override {
    const auto& maybe = *static_cast<const std::optional<T>*>(value);
    return maybe ? codec_of<T>().encode(&*maybe) : Json();
  }
  void decode(const Json& json, void* value) const override {
    codec_of<T>().decode(json, &static_cast<std::optional<T>*>(value)->emplace(T{}));
  }
  Json schema() const override { return codec_of<T>().schema(); }
};

template <typename T>
struct ContainerCodec<std::vector<T>> final : Codec {
  Json encode(const void* value) const override {
    Json list = Json::array();
    for (const T& item : *static_cast<const std::vector<T>*>(value)) {
      list.push_back(codec_of<T>().encode(&item));
    }
    return list;
  }
  void decode(const Json& json, void* value) const override {
    auto& list = *static_cast<std::vector<T>*>(value);
    list.clear();
    for (const Json& item : json.get_ref<const Json::array_t&>()) {
      codec_of<T>().decode(item, &list.emplace_back());
    }
  }
  Json schema() const override { return list_schema(codec_of<T>()); }
};

template <typename T>
struct ContainerCodec<std::map<std::string, T>> final : Codec {
  Json encode(const void* value) const override {
    Json members = Json::object();
    for (const auto& [name, item] : *static_cast<const std::map<std::string, T>*>(value)) {
      members[name] = codec_of<T>().encode(&item);
    }
    return members;
  }
  void decode(const Json& json, void* value) const override {
    auto& members = *static_cast<std::map<std::string, T>*>(value);
    members.clear();
    for (const auto& [name, item] : json.get_ref<const Json::object_t&>()) {
      codec_of<T>().decode(item, &members[name]);
    }
  }
  Json schema() const override { return map_schema(codec_of<T>()); }
};

}  // namespace detail

template <typename T>
const Codec& codec_of() {
  static_assert(!std::is_enum_v<T>, "name the values: field(name, member, {\"A\", \"B\"})");
  if constexpr (requires(T value, Fields& fields) { value.fields(fields); }) {
    return fields_of<T>();
  } else if constexpr (requires { sizeof(detail::ContainerCodec<T>); }) {
    static const detail::ContainerCodec<T> codec;
    return codec;
  } else {
    return detail::scalar_codec<T>();
  }
}

// For use outside objects too, such as in a controller's own files.
template <typename T>
[[nodiscard]] Json encode_fields(const T& value) {
  return codec_of<T>().encode(&value);
}
[[nodiscard]] Result<> decode_with(const Codec& codec, const Json& json, void* value);
template <typename T>
[[nodiscard]] Result<T> decode_fields(const Json& json) {
  T value{};
  KEELSON_TRY(decode_with(codec_of<T>(), json, &value));
  return value;
}

}  // namespace keelson::controllers
