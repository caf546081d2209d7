// api/net/message.h: HTTP requests and responses as plain values, the same for HTTP/1.1 and HTTP/2.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace keelson::net {

// Header fields in order. Names are kept, and must be looked up, in lower case. A view that is
// returned lasts until the next change.
class Headers {
 public:
  using Field = std::pair<std::string_view, std::string_view>;

  Headers() = default;
  Headers(std::initializer_list<Field> fields);

  // Control characters become spaces, so no text can end its own header and start another.
  void add(std::string_view name, std::string_view value);
  // The first value, or an empty one.
  [[nodiscard]] std::string_view get(std::string_view name) const;
  [[nodiscard]] bool has(std::string_view name) const;
  // The comma-separated items of every field with this name, trimmed.
  [[nodiscard]] std::vector<std::string_view> items(std::string_view name) const;
  void for_each(absl::FunctionRef<void(std::string_view name, std::string_view value)> visit) const;
  [[nodiscard]] bool empty() const { return packed_.empty(); }
  bool operator==(const Headers&) const = default;

 private:
  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const;

  std::string packed_;  // Names and values, each ended by a NUL: one allocation for them all.
};

// Who is at the other end of a connection.
struct Peer {
  std::uint64_t connection_id = 0;  // Unique within a server.
  std::string address;              // HOST:PORT, or "unix".
  bool is_owner = false;  // On a Unix socket, where the kernel vouches for our own user or root.
  bool tls = false;
  // From a client certificate that was verified; otherwise false and empty.
  bool has_certificate = false;
  std::string common_name;
  std::vector<std::string> organizations;
};

// The head of a request that a server received. The body is read through its Exchange.
struct Request {
  std::string method;
  std::string target;  // Path and query, as sent.
  Headers headers;     // HTTP/2's :authority appears as `host`.
  std::shared_ptr<const Peer> peer;
  bool http2 = false;

  // The target up to any '?', still percent-encoded.
  [[nodiscard]] std::string_view path() const;
  // The path's non-empty parts, each decoded: an encoded '/' stays inside its part.
  [[nodiscard]] std::vector<std::string> segments() const;
  // The query's first value with this name, decoded. "?a" gives an empty value.
  [[nodiscard]] std::optional<std::string> query(std::string_view name) const;
  // The whole query in order, decoded.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> query_parameters() const;
};

// A server adds Content-Length or chunking itself, and leaves out the body when asked with HEAD.
struct Response {
  int status = 200;
  Headers headers;
  std::string body;
  Headers trailers;  // Sent over HTTP/2 only.
};

[[nodiscard]] Response make_response(int status, std::string_view content_type, std::string body);
[[nodiscard]] Response text_response(int status, std::string body);

// Makes any text safe as one path segment or query value.
[[nodiscard]] std::string percent_encode(std::string_view text);
// A '%' that starts no escape stands for itself.
[[nodiscard]] std::string percent_decode(std::string_view text);

}  // namespace keelson::net
