// Any body is read or refused, and JSON means what it means to the library's own parser.
#include <cstdint>

#include "api/rest/body.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace rest = keelson::rest;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto object = rest::decode_protobuf(text)) {
    keelson::invariant(object->is_object(), "a message is an object");
  }
  if (const auto body = rest::parse_json(text, 64)) {
    keelson::invariant(body->value == nlohmann::json::parse(text), "both parsers agree");
  }
  return 0;
}
