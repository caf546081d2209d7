// api/net/http1_wire.h (internal): HTTP/1.1's syntax, for servers and clients. Its source is the
// only one that sees Beast.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "api/net/message.h"
#include "store/result.h"

namespace keelson::net {

struct Http1Head {
  std::string method;
  std::string target;
  int status = 0;
  Headers headers;
  bool is_http_1_0 = false;
  bool keep_alive = false;
};

// Reads one message. Each call takes what it can use off the front of `input`; the rest must come
// again, with more behind it. Errors are `too_large` and `invalid_argument`.
class Http1Parser {
 public:
  [[nodiscard]] static std::unique_ptr<Http1Parser> for_request(std::uint32_t max_head_bytes);
  [[nodiscard]] static std::unique_ptr<Http1Parser> for_response(std::uint32_t max_head_bytes,
                                                                 bool answers_head_request);
  virtual ~Http1Parser() = default;

  [[nodiscard]] virtual Result<> parse_head(std::string_view& input) = 0;
  [[nodiscard]] virtual bool has_head() const = 0;
  [[nodiscard]] virtual Http1Head& head() = 0;
  // Appends to `body`.
  [[nodiscard]] virtual Result<> parse_body(std::string_view& input, std::string& body) = 0;
  // The connection has ended, which completes a reply that has no stated length.
  virtual void end_input() = 0;
  [[nodiscard]] virtual bool complete() const = 0;
};

void write_status_line(std::string& out, int status);
void write_field(std::string& out, std::string_view name, std::string_view value);
// An empty chunk ends the body.
void write_chunk(std::string& out, std::string_view bytes);
// Whether a list such as Connection holds `token`, in any case.
[[nodiscard]] bool has_token(const Headers& headers, std::string_view name, std::string_view token);

}  // namespace keelson::net
