#include "api/net/grpc_server.h"

#include <algorithm>
#include <utility>

namespace keelson::net {
namespace {

constexpr std::string_view grpc_content_type = "application/grpc";
// How far a client's requests may run ahead of its reading the answers.
constexpr std::size_t max_unanswered_bytes = std::size_t{1} << 20U;

Response grpc_head() {
  static const Headers headers{{"content-type", grpc_content_type}};
  return {.headers = headers};
}

GrpcStatus deadline_passed() { return {GrpcCode::deadline_exceeded, "context deadline exceeded"}; }

class UnarySink final : public BodySink {
 public:
  UnarySink(const ExchangePtr& exchange, const GrpcRouter::UnaryMethod& method,
            const GrpcOptions& options)
      : call_(exchange), method_(method), decoder_(options.max_message_bytes) {}

  void on_data(std::string_view bytes) override {
    if (called_) return;
    if (const auto message = decoder_.next(bytes)) {
      called_ = true;
      method_(call_, *message);
      decoder_ = GrpcDecoder(0);  // Frees a large request while its answer is awaited.
    } else if (!decoder_.status().ok()) {
      call_.fail(decoder_.status());
    }
  }

  void on_end() override {
    if (!called_) call_.fail({GrpcCode::internal, "grpc: the request holds no whole message"});
  }

  [[nodiscard]] std::size_t held_bytes() const override { return decoder_.held_bytes(); }

 private:
  GrpcCall call_;
  const GrpcRouter::UnaryMethod& method_;
  GrpcDecoder decoder_;
  bool called_ = false;
};

// Stands between an exchange's bytes and a GrpcStream's messages. The exchange owns it.
class StreamAdapter final : public BodySource, public BodySink {
 public:
  StreamAdapter(Exchange& exchange, std::shared_ptr<GrpcStream> stream, const GrpcOptions& options)
      : exchange_(exchange),
        stream_(std::move(stream)),
        options_(options),
        decoder_(options.max_message_bytes) {}

  void end(const GrpcStatus& status) {
    if (!status_) status_ = status;
    exchange_.wake();
  }

  void on_data(std::string_view bytes) override {
    if (status_) return;
    set_unanswered(unanswered_bytes_ + bytes.size());
    while (const auto message = decoder_.next(bytes)) stream_->on_message(*message);
    if (!decoder_.status().ok()) return end(decoder_.status());
    exchange_.wake();
  }

  void on_end() override {
    if (status_) return;
    decoder_.finish();
    if (!decoder_.status().ok()) return end(decoder_.status());
    stream_->on_half_close();
    exchange_.wake();
  }

  [[nodiscard]] std::size_t held_bytes() const override { return decoder_.held_bytes(); }

  Pull pull(std::string& out) override {
    if (status_) return Pull::done;
    GrpcWriter writer(out);
    GrpcPull pulled = stream_->pull(writer);
    if (auto* status = std::get_if<GrpcStatus>(&pulled)) {
      status_ = std::move(*status);
      return Pull::done;
    }
    const Pull state = std::get<Pull>(pulled);
    const std::size_t answered = state == Pull::idle ? unanswered_bytes_ : out.size();
    set_unanswered(unanswered_bytes_ - std::min(answered, unanswered_bytes_));
    return state;
  }

  Pull stop(std::string& /*out*/) override {
    if (!status_) status_ = options_.stopping;
    return Pull::done;
  }

  Headers trailers() override {
    Headers fields;
    add_grpc_status(fields, status_.value_or(GrpcStatus{}));
    return fields;
  }

 private:
  void set_unanswered(std::size_t bytes) {
    const bool was_over = std::exchange(unanswered_bytes_, bytes) > max_unanswered_bytes;
    const bool is_over = bytes > max_unanswered_bytes;
    if (is_over != was_over) exchange_.pause_receiving(is_over);
  }

  Exchange& exchange_;
  std::shared_ptr<GrpcStream> stream_;
  const GrpcOptions& options_;
  GrpcDecoder decoder_;
  std::optional<GrpcStatus> status_;
  std::size_t unanswered_bytes_ = 0;
};

void start_unary(const ExchangePtr& exchange, const GrpcRouter::UnaryMethod& method,
                 const GrpcOptions& options, std::optional<Duration> timeout) {
  if (timeout)
    exchange->after(*timeout, [call = GrpcCall(exchange)] { call.fail(deadline_passed()); });
  exchange->receive(std::make_shared<UnarySink>(exchange, method, options));
}

void start_stream(const ExchangePtr& exchange, const GrpcRouter::StreamMethod& method,
                  const GrpcOptions& options, std::optional<Duration> timeout) {
  auto stream = method(GrpcCall(exchange));
  if (!stream) return;
  const auto adapter = std::make_shared<StreamAdapter>(*exchange, std::move(stream), options);
  if (timeout) exchange->after(*timeout, [adapter] { adapter->end(deadline_passed()); });
  exchange->respond(grpc_head(), adapter);
  exchange->receive(adapter);
}

}  // namespace

void GrpcCall::reply(std::string_view message) const { reply_framed(frame_message(message)); }

void GrpcCall::reply_framed(std::string framed) const {
  static const Headers succeeded{{"grpc-status", "0"}};
  Response response = grpc_head();
  response.body = std::move(framed);
  response.trailers = succeeded;
  exchange_->respond(std::move(response));
}

void GrpcCall::fail(const GrpcStatus& status) const {
  Response response = grpc_head();
  add_grpc_status(response.headers, status);
  exchange_->respond(std::move(response));
}

bool is_grpc(const Request& request) {
  if (!request.http2 || request.method != "POST") return false;
  const std::string_view type = request.headers.get("content-type");
  if (!type.starts_with(grpc_content_type)) return false;
  const std::string_view rest = type.substr(grpc_content_type.size());
  return rest.empty() || rest[0] == '+' || rest[0] == ';';
}

void GrpcRouter::add_unary(std::string path, UnaryMethod method) {
  methods_[std::move(path)].emplace<UnaryMethod>(std::move(method));
}

void GrpcRouter::add_stream(std::string path, StreamMethod method) {
  methods_[std::move(path)].emplace<StreamMethod>(std::move(method));
}

void GrpcRouter::handle(const ExchangePtr& exchange) const {
  const Request& request = exchange->request();
  const auto refuse = [&exchange](GrpcCode code, std::string message) {
    GrpcCall(exchange).fail({code, std::move(message)});
  };
  const auto found = methods_.find(request.target);
  if (found == methods_.end()) {
    return refuse(GrpcCode::unimplemented, "unknown method " + request.target);
  }
  std::string_view encoding;
  std::string_view timeout_text;
  request.headers.for_each([&](std::string_view name, std::string_view value) {
    if (name == "grpc-encoding") encoding = value;
    if (name == "grpc-timeout") timeout_text = value;
  });
  if (!encoding.empty() && encoding != "identity") {
    return refuse(GrpcCode::unimplemented,
                  fmt::format("grpc: {} is not supported; send uncompressed messages", encoding));
  }
  const auto timeout = parse_grpc_timeout(timeout_text);
  if (!timeout && !timeout_text.empty()) {
    return refuse(GrpcCode::internal, fmt::format("malformed grpc-timeout: {}", timeout_text));
  }
  if (const auto* unary = std::get_if<UnaryMethod>(&found->second)) {
    return start_unary(exchange, *unary, options_, timeout);
  }
  start_stream(exchange, std::get<StreamMethod>(found->second), options_, timeout);
}

}  // namespace keelson::net
