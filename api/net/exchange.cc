#include "api/net/exchange.h"

#include <charconv>
#include <utility>

namespace keelson::net {
namespace {

using BodyDone = absl::AnyInvocable<void(Result<std::string>)>;

tl::unexpected<Error> body_too_large(std::size_t max_bytes) {
  return fail(Code::too_large, "the request body is larger than the limit of {} bytes", max_bytes);
}

class WholeBody final : public BodySink {
 public:
  WholeBody(std::size_t max_bytes, BodyDone done) : max_bytes_(max_bytes), done_(std::move(done)) {}

  void on_data(std::string_view bytes) override {
    if (!done_) return;
    if (bytes.size() > max_bytes_ - body_.size()) {
      std::string().swap(body_);
      return std::exchange(done_, nullptr)(body_too_large(max_bytes_));
    }
    body_.append(bytes);
  }

  void on_end() override {
    if (done_) std::exchange(done_, nullptr)(std::exchange(body_, {}));
  }

  [[nodiscard]] std::size_t held_bytes() const override { return body_.size(); }

 private:
  std::size_t max_bytes_;
  BodyDone done_;
  std::string body_;
};

std::size_t declared_length(const Request& request) {
  const std::string_view text = request.headers.get("content-length");
  std::size_t length = 0;
  std::from_chars(text.data(), text.data() + text.size(), length);
  return length;
}

}  // namespace

void read_body(const ExchangePtr& exchange, std::size_t max_bytes, BodyDone done) {
  if (declared_length(exchange->request()) > max_bytes) {
    exchange->post(
        [done = std::move(done), max_bytes]() mutable { done(body_too_large(max_bytes)); });
    return;
  }
  exchange->receive(std::make_shared<WholeBody>(max_bytes, std::move(done)));
}

}  // namespace keelson::net
