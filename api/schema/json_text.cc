#include "api/schema/json_text.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>

#include "api/schema/node.h"

namespace keelson::schema {
namespace {

// A parser's buffers are many times the size of its text, so a thread keeps only small ones.
constexpr std::size_t max_kept_text_bytes = 16 << 10;

void append_general(const Json& value, std::string& out) {
  out += value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Most strings are short and need no escape, and setting up a serializer costs more than they do.
void append_string(const std::string& text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) return append_general(text, out);
  out += '"';
  out += text;
  out += '"';
}

class Conversion {
 public:
  explicit Conversion(TextOptions options) : options_(options) {}

  // `depth` counts the objects and arrays around the element.
  bool run(simdjson::dom::element from, Json& to, std::size_t depth, bool is_metadata) const {
    using enum simdjson::dom::element_type;
    switch (from.type()) {
      case OBJECT:
        return depth < options_.max_depth && members(from, to, depth, is_metadata);
      case ARRAY:
        return depth < options_.max_depth && items(from, to, depth);
      case STRING:
        to = from.get_string().value_unsafe();
        break;
      case INT64:
      case UINT64:
        // As with nlohmann's own parser, only a negative number is signed.
        to = from.is_uint64() ? Json(from.get_uint64().value_unsafe())
                              : Json(from.get_int64().value_unsafe());
        break;
      case DOUBLE:
        to = from.get_double().value_unsafe();
        break;
      case BOOL:
        to = from.get_bool().value_unsafe();
        break;
      default:
        to = nullptr;
    }
    return true;
  }

 private:
  bool members(simdjson::dom::element from, Json& to, std::size_t depth, bool is_metadata) const {
    to = Json(Json::value_t::object);
    auto& map = to.get_ref<Json::object_t&>();
    const simdjson::dom::object object = from.get_object().value_unsafe();
    for (const auto [name, value] : object) {
      if (is_metadata && options_.skips_managed_fields && name == "managedFields") continue;
      const std::size_t before = map.size();
      Json& member = map.emplace_hint(map.end(), name, nullptr)->second;
      if (map.size() == before && options_.refuses_repeated_names) return false;
      if (!run(value, member, depth + 1, depth == 0 && name == "metadata")) return false;
    }
    return true;
  }

  bool items(simdjson::dom::element from, Json& to, std::size_t depth) const {
    to = Json(Json::value_t::array);
    auto& list = to.get_ref<Json::array_t&>();
    const simdjson::dom::array array = from.get_array().value_unsafe();
    list.reserve(array.size());
    for (const simdjson::dom::element item : array) {
      if (!run(item, list.emplace_back(), depth + 1, false)) return false;
    }
    return true;
  }

  TextOptions options_;
};

}  // namespace

void append_text(const Json& value, std::string& out) {
  if (value.is_string()) {
    append_string(value.get_ref<const std::string&>(), out);
  } else if (value.is_object()) {
    out += '{';
    for (const auto& [name, member] : value.get_ref<const Json::object_t&>()) {
      append_string(name, out);
      out += ':';
      append_text(member, out);
      out += ',';
    }
    if (!value.empty()) out.pop_back();
    out += '}';
  } else if (value.is_array()) {
    out += '[';
    for (const Json& item : value.get_ref<const Json::array_t&>()) {
      append_text(item, out);
      out += ',';
    }
    if (!value.empty()) out.pop_back();
    out += ']';
  } else if (value.is_boolean()) {
    out += value.get<bool>() ? "true" : "false";
  } else if (value.is_number_unsigned()) {
    out += fmt::format_int(value.get<std::uint64_t>()).c_str();
  } else {
    append_general(value, out);
  }
}

std::string to_text(const Json& value) {
  std::string text;
  append_text(value, text);
  return text;
}

Json parse_text(std::string_view text, TextOptions options) {
  thread_local simdjson::dom::parser kept;
  simdjson::dom::parser own;
  simdjson::dom::parser& parser = text.size() <= max_kept_text_bytes ? kept : own;
  simdjson::dom::element root;
  Json value;
  if (text.empty() || parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS ||
      !Conversion(options).run(root, value, 0, false)) {
    value = Json(Json::value_t::discarded);
  }
  return value;
}

}  // namespace keelson::schema
