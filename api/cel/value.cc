#include "api/cel/value.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "api/cel/text.h"

namespace keelson::cel {
namespace {

const Json* json_of(const Value& value) {
  const auto* json = std::get_if<const Json*>(&value.data);
  return json != nullptr ? *json : nullptr;
}

const Type& dyn_type() {
  static const Type type;
  return type;
}

const Type& element_type(const Value& container) {
  return container.type->element ? *container.type->element : dyn_type();
}

// Rules cannot name every field of an object, but equality looks at them all.
const Type& member_type(const Value& container, const std::string& json_name) {
  if (container.kind != Kind::object) return element_type(container);
  const auto& fields = container.type->fields;
  if (const auto found = fields.find(json_name); found != fields.end()) return *found->second.type;
  for (const auto& [name, field] : fields) {
    if (field.json_name == json_name) return *field.type;
  }
  return dyn_type();
}

Value from_json_text(Run& run, const std::string& text, Kind kind) {
  if (kind == Kind::string || kind == Kind::dyn) return borrowed(text);
  if (!run.charge_text(text.size())) return too_costly();
  if (kind == Kind::bytes) {
    if (const auto bytes = parse_base64(text)) return run.keep(*bytes, Kind::bytes);
  } else if (kind == Kind::duration) {
    if (const auto nanoseconds = parse_worded_duration(text)) return duration(*nanoseconds);
  } else if (kind == Kind::timestamp) {
    if (const auto time = parse_timestamp(text)) return timestamp(*time);
    if (const auto date = parse_date(text)) return timestamp(*date);
  }
  return run.fail(fmt::format("invalid data, expected {}, got {}", kind_name(kind), quote(text)));
}

Value from_json_number(const Json& json, Kind kind) {
  const bool fits =
      json.is_number_integer() &&
      (!json.is_number_unsigned() || std::in_range<std::int64_t>(json.get<std::uint64_t>()));
  if (fits && kind != Kind::real) return integer(json.get<std::int64_t>());
  return real(json.get<double>());
}

bool is_number(const Value& value) {
  return value.kind == Kind::int64 || value.kind == Kind::uint64 || value.kind == Kind::real;
}

// A long double holds each of the three kinds exactly.
long double widened(const Value& number) {
  if (number.kind == Kind::real) return number.real();
  return number.kind == Kind::int64 ? static_cast<long double>(number.integer())
                                    : static_cast<long double>(number.natural());
}

bool is_unordered(const Value& list) { return list.type != nullptr && list.type->unordered; }

std::string identity_in(Run& run, const Type& list, const Value& item) {
  Json identity;
  const Json* object = item.kind == Kind::object ? json_of(item) : nullptr;
  if (list.item_keys.empty() || object == nullptr) {
    identity = to_json(run, item);
  } else {
    for (const std::string& key : list.item_keys) identity.push_back(object->value(key, Json()));
  }
  std::string text = identity.dump(-1, ' ', false, Json::error_handler_t::replace);
  run.charge_text(text.size());
  return text;
}

bool equal_in_any_order(Run& run, const Value& a, const Value& b) {
  absl::flat_hash_map<std::string, Value> unmatched;
  each_entry(run, a, [&](const Value&, const Value& item) {
    unmatched.emplace(identity_in(run, *a.type, item), item);
    return true;
  });
  return each_entry(run, b, [&](const Value&, const Value& item) {
    const auto match = unmatched.extract(identity_in(run, *a.type, item));
    return match && equal(run, match.mapped(), item);
  });
}

bool equal_lists(Run& run, const Value& a, const Value& b) {
  const bool in_order = each_entry(run, a, [&](const Value& index, const Value& item) {
    return equal(run, item, item_at(run, b, static_cast<std::size_t>(index.integer())));
  });
  return in_order || (is_unordered(a) && equal_in_any_order(run, a, b));
}

bool equal_maps(Run& run, const Value& a, const Value& b) {
  return each_entry(run, a, [&](const Value& key, const Value& value) {
    if (b.kind == Kind::map) {
      const auto other = look_up(run, b, key);
      return other && equal(run, value, *other);
    }
    const auto other = json_of(b)->find(key.text());
    return other != json_of(b)->end() &&
           equal(run, value, from_json(run, *other, member_type(b, other.key())));
  });
}

Json container_to_json(Run& run, const Value& value) {
  Json json(value.kind == Kind::list ? Json::value_t::array : Json::value_t::object);
  each_entry(run, value, [&](const Value& key, const Value& item) {
    if (value.kind == Kind::list) {
      json.push_back(to_json(run, item));
    } else {
      const Json name = to_json(run, key);
      json[name.is_string() ? name.get<std::string>() : name.dump()] = to_json(run, item);
    }
    return true;
  });
  return json;
}

}  // namespace

Value timestamp(absl::Time time) {
  constexpr std::int64_t year_1 = -62'135'596'800;
  constexpr std::int64_t year_10000 = 253'402'300'800;
  if (time < absl::FromUnixSeconds(year_1) || time >= absl::FromUnixSeconds(year_10000)) {
    return error("timestamp overflow");
  }
  return {Kind::timestamp, nullptr, time};
}

Value Run::keep(std::string_view text, Kind kind) {
  if (!charge_text(text.size())) return too_costly();
  auto* copy = static_cast<char*>(arena_.allocate(text.size() + 1, 1));
  std::ranges::copy(text, copy);
  return borrowed({copy, text.size()}, kind);
}

Value Run::keep(std::span<const Value> items, Kind kind) {
  if (!charge(items.size())) return too_costly();
  if (items.empty()) return {kind, nullptr, Items{}};
  auto* copy = static_cast<Value*>(arena_.allocate(items.size_bytes(), alignof(Value)));
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return {kind, nullptr, Items{copy, items.size()}};
}

Value Run::something(const Value& value) {
  return value.failed() ? value : keep({&value, 1}, Kind::optional);
}

Value from_json(Run& run, const Json& json, const Type& type) {
  if (type.kind == Kind::optional) return run.something(from_json(run, json, *type.element));
  if (json.is_string()) return from_json_text(run, json.get_ref<const std::string&>(), type.kind);
  if (json.is_number()) return from_json_number(json, type.kind);
  if (json.is_boolean()) return boolean(json.get<bool>());
  if (json.is_array()) return {Kind::list, &type, &json};
  if (json.is_object()) return {type.kind == Kind::object ? Kind::object : Kind::map, &type, &json};
  return {};
}

Json to_json(Run& run, const Value& value) {
  switch (value.kind) {
    case Kind::null:
      return nullptr;
    case Kind::boolean:
      return value.truth();
    case Kind::int64:
      return value.integer();
    case Kind::uint64:
      return value.natural();
    case Kind::real:
      return value.real();
    case Kind::duration:
      return format_duration(value.integer());
    case Kind::timestamp:
      return format_timestamp(value.time());
    case Kind::quantity:
      return static_cast<double>(std::get<absl::int128>(value.data)) / 1e9;
    case Kind::optional:
      return value.held() != nullptr ? to_json(run, *value.held()) : Json();
    case Kind::list:
    case Kind::map:
    case Kind::object:
      return container_to_json(run, value);
    default:
      if (!run.charge_text(value.text().size())) return nullptr;
      if (value.kind == Kind::bytes) return absl::Base64Escape(std::string(value.text()));
      return value.text();
  }
}

std::size_t size_of(const Value& value) {
  if (const Json* json = json_of(value)) return json->size();
  return std::get<Items>(value.data).size / (value.kind == Kind::map ? 2 : 1);
}

Value item_at(Run& run, const Value& list, std::size_t index) {
  if (const Json* json = json_of(list)) return from_json(run, (*json)[index], element_type(list));
  return std::get<Items>(list.data).data[index];
}

bool each_entry(Run& run, const Value& value,
                absl::FunctionRef<bool(const Value&, const Value&)> visit) {
  if (const Json* json = json_of(value); json != nullptr && json->is_object()) {
    return std::ranges::all_of(json->get_ref<const Json::object_t&>(), [&](const auto& member) {
      const auto& [name, child] = member;
      return run.charge(1) &&
             visit(borrowed(name), from_json(run, child, member_type(value, name)));
    });
  }
  const std::size_t size = size_of(value);
  for (std::size_t i = 0; i < size; ++i) {
    if (!run.charge(1)) return false;
    if (value.kind == Kind::list) {
      if (!visit(integer(static_cast<std::int64_t>(i)), item_at(run, value, i))) return false;
    } else if (const Value* entry = std::get<Items>(value.data).data + (2 * i);
               !visit(entry[0], entry[1])) {
      return false;
    }
  }
  return true;
}

std::optional<Value> read_field(Run& run, const Value& object, const Field& field) {
  const auto& members = json_of(object)->get_ref<const Json::object_t&>();
  const auto found = members.find(field.json_name);
  if (found == members.end() || found->second.is_null()) return std::nullopt;
  return from_json(run, found->second, *field.type);
}

std::optional<Value> look_up(Run& run, const Value& container, const Value& key) {
  const Json* json = json_of(container);
  if (json == nullptr) {
    std::optional<Value> found;
    each_entry(run, container, [&](const Value& candidate, const Value& value) {
      if (equal(run, candidate, key)) found = value;
      return !found;
    });
    return found;
  }
  if (key.kind != Kind::string || !run.charge_text(key.text().size())) return std::nullopt;
  if (container.kind == Kind::object) {
    const auto field = container.type->fields.find(key.text());
    if (field == container.type->fields.end()) return std::nullopt;
    return read_field(run, container, field->second);
  }
  const auto found = json->find(key.text());
  if (found == json->end()) return std::nullopt;
  return from_json(run, *found, element_type(container));
}

bool equal(Run& run, const Value& a, const Value& b) {
  if (a.kind != b.kind) return is_number(a) && is_number(b) && widened(a) == widened(b);
  switch (a.kind) {
    case Kind::null:
      return true;
    case Kind::quantity:
      return std::get<absl::int128>(a.data) == std::get<absl::int128>(b.data);
    case Kind::optional:
      if (a.held() == nullptr || b.held() == nullptr) return a.held() == b.held();
      return equal(run, *a.held(), *b.held());
    case Kind::list:
      return size_of(a) == size_of(b) && equal_lists(run, a, b);
    case Kind::map:
    case Kind::object:
      return size_of(a) == size_of(b) && equal_maps(run, a, b);
    default:
      if (!std::holds_alternative<std::string_view>(a.data)) return std::is_eq(*order(a, b));
      return a.text().size() == b.text().size() && run.charge_text(a.text().size()) &&
             a.text() == b.text();
  }
}

std::optional<std::partial_ordering> order(const Value& a, const Value& b) {
  if (a.kind == b.kind && (a.kind == Kind::int64 || a.kind == Kind::duration)) {
    return a.integer() <=> b.integer();
  }
  if (is_number(a) && is_number(b)) return widened(a) <=> widened(b);
  if (a.kind != b.kind) return std::nullopt;
  if (a.kind == Kind::string || a.kind == Kind::bytes) return a.text() <=> b.text();
  if (a.kind == Kind::boolean) return a.truth() <=> b.truth();
  if (a.kind == Kind::timestamp) return (a.time() > b.time()) <=> (a.time() < b.time());
  return std::nullopt;
}

Value concatenate(Run& run, const Value& a, const Value& b) {
  std::vector<Value> items;
  absl::flat_hash_map<std::string, std::size_t> positions;
  const auto append = [&](const Value&, const Value& item) {
    if (is_unordered(a)) {
      const auto [entry, is_new] = positions.emplace(identity_in(run, *a.type, item), items.size());
      if (!is_new) {
        items[entry->second] = item;
        return true;
      }
    }
    items.push_back(item);
    return true;
  };
  each_entry(run, a, append);
  each_entry(run, b, append);
  Value list = run.keep(items, Kind::list);
  list.type = a.type;
  return list;
}

}  // namespace keelson::cel
