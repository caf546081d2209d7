#include "api/net/http1_wire.h"

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <limits>

namespace keelson::net {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;

template <bool IsRequest>
class BeastParser final : public Http1Parser, private http::basic_parser<IsRequest> {
 public:
  BeastParser(std::uint32_t max_head_bytes, bool without_body) : max_head_bytes_(max_head_bytes) {
    this->header_limit(max_head_bytes);
    this->body_limit(std::numeric_limits<std::uint64_t>::max());
    this->skip(without_body);
  }

  Result<> parse_head(std::string_view& input) override {
    const std::size_t offered = input.size();
    KEELSON_TRY(put_some(input));
    head_bytes_ += offered - input.size();
    if (head_bytes_ > max_head_bytes_) return too_large();
    if (!has_head()) return {};
    head_.keep_alive = this->keep_alive();
    // If we and a proxy disagreed on where a body ends, a request could hide inside it.
    if (head_.headers.has("transfer-encoding") && !this->chunked() && IsRequest) {
      return fail(Code::invalid_argument, "malformed HTTP: the transfer encoding is not chunked");
    }
    return {};
  }

  Result<> parse_body(std::string_view& input, std::string& body) override {
    body_ = &body;
    for (std::size_t offered = 0; !complete() && input.size() != offered;) {
      offered = input.size();
      KEELSON_TRY(put_some(input));
    }
    return {};
  }

  void end_input() override {
    beast::error_code ignored;  // `complete` tells the outcome.
    if (has_head() && !complete()) this->put_eof(ignored);
  }

  [[nodiscard]] bool has_head() const override { return this->is_header_done(); }
  [[nodiscard]] Http1Head& head() override { return head_; }
  [[nodiscard]] bool complete() const override { return this->is_done(); }

 private:
  using Text = beast::string_view;
  using Failure = beast::error_code;

  [[nodiscard]] tl::unexpected<Error> too_large() const {
    return fail(Code::too_large, "the HTTP headers exceed {} bytes", max_head_bytes_);
  }

  Result<> put_some(std::string_view& input) {
    if (input.empty()) return {};
    Failure error;
    input.remove_prefix(this->put(boost::asio::const_buffer(input.data(), input.size()), error));
    const bool unfinished = error == http::error::need_more;
    // Beast itself puts no bound on a chunk's header or on trailers.
    if (error == http::error::header_limit || (unfinished && input.size() > max_head_bytes_)) {
      return too_large();
    }
    if (!error || unfinished) return {};
    return fail(Code::invalid_argument, "malformed HTTP: {}", error.message());
  }

  void on_request_impl(http::verb, Text method, Text target, int version, Failure&) override {
    head_.method = method;
    head_.target = target;
    head_.is_http_1_0 = version == 10;
  }
  void on_response_impl(int status, Text, int, Failure&) override { head_.status = status; }
  void on_field_impl(http::field, Text name, Text value, Failure&) override {
    if (body_ == nullptr) head_.headers.add(name, value);  // Trailers are dropped.
  }
  std::size_t on_body_impl(Text bytes, Failure&) override {
    body_->append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, Text bytes, Failure& error) override {
    return on_body_impl(bytes, error);
  }
  void on_header_impl(Failure&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Failure&) override {}
  void on_chunk_header_impl(std::uint64_t, Text, Failure&) override {}
  void on_finish_impl(Failure&) override {}

  std::uint32_t max_head_bytes_;
  std::size_t head_bytes_ = 0;
  Http1Head head_;
  std::string* body_ = nullptr;
};

}  // namespace

std::unique_ptr<Http1Parser> Http1Parser::for_request(std::uint32_t max_head_bytes) {
  return std::make_unique<BeastParser<true>>(max_head_bytes, false);
}

std::unique_ptr<Http1Parser> Http1Parser::for_response(std::uint32_t max_head_bytes,
                                                       bool answers_head_request) {
  return std::make_unique<BeastParser<false>>(max_head_bytes, answers_head_request);
}

void write_status_line(std::string& out, int status) {
  const std::string_view reason = http::obsolete_reason(static_cast<http::status>(status));
  out.append("HTTP/1.1 ").append(std::to_string(status)).append(" ").append(reason).append("\r\n");
}

void write_field(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

void write_chunk(std::string& out, std::string_view bytes) {
  out.append(fmt::format("{:x}\r\n", bytes.size())).append(bytes).append("\r\n");
}

bool has_token(const Headers& headers, std::string_view name, std::string_view token) {
  return std::ranges::any_of(
      headers.items(name), [token](std::string_view item) { return beast::iequals(item, token); });
}

}  // namespace keelson::net
