// api/etcd/json.h: messages as the gateway's JSON.
//
// Protobuf's own converter cannot serve: told to ignore unknown fields, as clients need, it also
// drops a misspelt enum, so that a compare of "MODD" would silently become one of VERSION.
#pragma once
#include <google/protobuf/message.h>

#include "store/result.h"

namespace keelson::etcd {

// Reads one JSON object after another, and returns each as the bytes of a message like `prototype`.
// Names may be camelCase, integers and enums numbers or strings, and base64 unpadded or URL-safe.
// Unknown fields are ignored. Text after `max_messages` objects is refused unread.
[[nodiscard]] Result<std::vector<std::string>> read_json_messages(
    const std::string& text, const google::protobuf::Message& prototype, size_t max_messages);

// With names as in the .proto files, 64-bit integers as strings, and defaults left out.
void append_json(const google::protobuf::Message& message, std::string& out);

// Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string json_string(std::string_view text);

}  // namespace keelson::etcd
