#include "api/etcd/json.h"

#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "store/txn.h"

namespace keelson::etcd {
namespace {

using Field = google::protobuf::FieldDescriptor;
using Json = nlohmann::json;
using google::protobuf::Message;

constexpr int max_message_depth = 2 * (max_txn_depth + 2);

tl::unexpected<Error> expected(const Field& field, std::string_view what) {
  return fail(Code::invalid_argument, "the field {:?} must be {}", field.name(), what);
}

template <typename Integer>
Result<Integer> read_integer(const Json& value, const Field& field) {
  Integer number = 0;
  if ((value.is_string() && absl::SimpleAtoi(value.get_ref<const std::string&>(), &number)) ||
      (value.is_number_integer() && absl::SimpleAtoi(value.dump(), &number))) {
    return number;
  }
  return expected(field, "an integer in its range");
}

Result<int> read_enum(const Json& value, const Field& field) {
  if (!value.is_string()) return read_integer<int>(value, field);
  const google::protobuf::EnumDescriptor& type = *field.enum_type();
  if (const auto* named = type.FindValueByName(value.get<std::string>())) return named->number();
  std::vector<std::string_view> names;
  names.reserve(static_cast<size_t>(type.value_count()));
  for (int i = 0; i < type.value_count(); ++i) names.emplace_back(type.value(i)->name());
  return expected(field, fmt::format("one of {}", fmt::join(names, ", ")));
}

Result<std::string> read_text(const Json& value, const Field& field) {
  if (!value.is_string()) return expected(field, "a string");
  const auto& text = value.get_ref<const std::string&>();
  if (field.type() != Field::TYPE_BYTES) return text;
  std::string bytes;
  if (absl::Base64Unescape(text, &bytes) || absl::WebSafeBase64Unescape(text, &bytes)) return bytes;
  return expected(field, "base64");
}

Result<> read_message(const Json& object, Message& message, int depth);

// Of the scalars, only strings and enums are ever repeated in a request.
Result<> read_value(const Json& value, const Field& field, Message& message, int depth) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  const bool adds = field.is_repeated();
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      if (!value.is_object()) return expected(field, "an object");
      return read_message(
          value,
          *(adds ? access.AddMessage(&message, &field) : access.MutableMessage(&message, &field)),
          depth + 1);
    case Field::CPPTYPE_STRING:
      return read_text(value, field).map([&](std::string text) {
        adds ? access.AddString(&message, &field, std::move(text))
             : access.SetString(&message, &field, std::move(text));
      });
    case Field::CPPTYPE_ENUM:
      return read_enum(value, field).map([&](int number) {
        adds ? access.AddEnumValue(&message, &field, number)
             : access.SetEnumValue(&message, &field, number);
      });
    case Field::CPPTYPE_INT64:
      return read_integer<int64_t>(value, field).map([&](int64_t number) {
        access.SetInt64(&message, &field, number);
      });
    case Field::CPPTYPE_UINT64:
      return read_integer<uint64_t>(value, field).map([&](uint64_t number) {
        access.SetUInt64(&message, &field, number);
      });
    default:
      invariant(field.cpp_type() == Field::CPPTYPE_BOOL, "requests have no other kind of field");
      if (!value.is_boolean()) return expected(field, "true or false");
      access.SetBool(&message, &field, value.get<bool>());
      return {};
  }
}

Result<> read_message(const Json& object, Message& message, int depth) {
  if (depth > max_message_depth)
    return fail(Code::invalid_argument, "the request nests too deeply");
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    auto found = object.find(field.json_name());
    if (found == object.end()) found = object.find(field.name());
    if (found == object.end() || found->is_null()) continue;
    if (!field.is_repeated()) {
      KEELSON_TRY(read_value(*found, field, message, depth));
      continue;
    }
    if (!found->is_array()) return expected(field, "a list");
    for (const Json& each : *found) KEELSON_TRY(read_value(each, field, message, depth));
  }
  return {};
}

// `index` is ignored unless the field is repeated, which in a reply only messages and strings are.
void append_value(const Message& message, const Field& field, int index, std::string& out) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  const auto end = std::back_inserter(out);
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE:
      return append_json(field.is_repeated() ? access.GetRepeatedMessage(message, &field, index)
                                             : access.GetMessage(message, &field),
                         out);
    case Field::CPPTYPE_STRING: {
      std::string scratch;
      const std::string& text =
          field.is_repeated() ? access.GetRepeatedStringReference(message, &field, index, &scratch)
                              : access.GetStringReference(message, &field, &scratch);
      if (field.type() != Field::TYPE_BYTES) {
        out += json_string(text);
      } else {
        out.append(1, '"').append(absl::Base64Escape(text)).push_back('"');
      }
      return;
    }
    case Field::CPPTYPE_ENUM:
      fmt::format_to(end, R"("{}")", access.GetEnum(message, &field)->name());
      return;
    case Field::CPPTYPE_INT64:
      fmt::format_to(end, R"("{}")", access.GetInt64(message, &field));
      return;
    case Field::CPPTYPE_UINT64:
      fmt::format_to(end, R"("{}")", access.GetUInt64(message, &field));
      return;
    case Field::CPPTYPE_UINT32:
      fmt::format_to(end, "{}", access.GetUInt32(message, &field));
      return;
    default:
      invariant(field.cpp_type() == Field::CPPTYPE_BOOL, "replies have no other kind of field");
      out += access.GetBool(message, &field) ? "true" : "false";
  }
}

}  // namespace

Result<std::vector<std::string>> read_json_messages(const std::string& text,
                                                    const Message& prototype, size_t max_messages) {
  std::vector<std::string> messages;
  std::istringstream input(text);
  const std::unique_ptr<Message> message(prototype.New());
  while (!(input >> std::ws).eof()) {
    if (messages.size() == max_messages) {
      return max_messages == 1
                 ? fail(Code::invalid_argument, "the request must be one JSON object, not several")
                 : fail(Code::invalid_argument, "the request has more than {} JSON objects",
                        max_messages);
    }
    Json object;
    try {
      input >> object;
    } catch (const Json::exception& error) {
      // The parser quotes what it last read, which may be most of the request.
      return fail(Code::invalid_argument, "the request is not JSON: {:.200}", error.what());
    }
    if (!object.is_object() && !object.is_null()) {
      return fail(Code::invalid_argument, "the request must be a JSON object");
    }
    message->Clear();
    KEELSON_TRY(read_message(object, *message, 0));
    messages.push_back(message->SerializeAsString());
  }
  return messages;
}

void append_json(const Message& message, std::string& out) {
  const google::protobuf::Reflection& access = *message.GetReflection();
  std::vector<const Field*> fields;
  access.ListFields(message, &fields);
  out += '{';
  for (const Field* field : fields) {
    out.append(field == fields.front() ? "\"" : ",\"").append(field->name()).append("\":");
    if (!field->is_repeated()) {
      append_value(message, *field, 0, out);
      continue;
    }
    for (int i = 0, size = access.FieldSize(message, field); i < size; ++i) {
      out += i == 0 ? '[' : ',';
      append_value(message, *field, i, out);
    }
    out += ']';
  }
  out += '}';
}

std::string json_string(std::string_view text) {
  return Json(text).dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace keelson::etcd
