#include "tests/api/net/harness.h"

#include <stdexcept>
#include <thread>
#include <utility>

namespace keelson::net {

TestServer::TestServer(Handler handler, const ServerLimits& limits,
                       const std::optional<TlsServerOptions>& tls)
    : server(loop, limits),
      endpoint(must(server.listen(any_port(tls.has_value()), std::move(handler), tls))) {}

std::unique_ptr<HttpClient> TestServer::client(const HttpClientOptions& options) const {
  return must(HttpClient::create(endpoint, options));
}

std::uint64_t TestServer::sent_bytes_once_stalled() const {
  ServerStats now;
  const bool stalled = eventually(
      [&] {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        const ServerStats before = std::exchange(now, server.stats());
        return now.sent_bytes > 0 && now.sent_bytes == before.sent_bytes &&
               now.received_bytes == before.received_bytes;
      },
      std::chrono::seconds(60));
  if (!stalled) throw std::runtime_error("the server never stopped sending");
  return now.sent_bytes;
}

void echo_body(const ExchangePtr& exchange) {
  read_body(exchange, 16 * mebibyte, [exchange](Result<std::string> body) {
    exchange->respond(body ? text_response(200, *body) : text_response(413, body.error().message));
  });
}

void Parked::add(const ExchangePtr& exchange) {
  const std::lock_guard lock(mutex_);
  exchanges_.push_back(exchange);
}

Handler Parked::handler() {
  return [this](const ExchangePtr& exchange) { add(exchange); };
}

std::size_t Parked::size() const {
  const std::lock_guard lock(mutex_);
  return exchanges_.size();
}

ExchangePtr Parked::at(std::size_t index) const {
  if (!eventually([&] { return size() > index; })) throw std::runtime_error("no request came");
  const std::lock_guard lock(mutex_);
  return exchanges_[index];
}

Pull EndlessSource::pull(std::string& out) {
  out.append(pull_bytes, 'x');
  produced_bytes += pull_bytes;
  return Pull::more;
}

RawClient::RawClient(const Endpoint& endpoint)
    : socket_(must(BlockingSocket::connect(endpoint, nullptr, Clock::now() + patience, {}))) {}

void RawClient::send(std::string_view bytes) {
  must(socket_->write(bytes, Clock::now() + patience));
}

std::string RawClient::read(std::size_t bytes) {
  while (input_.size() < bytes) must(socket_->read(input_, Clock::now() + patience));
  std::string taken = input_.substr(0, bytes);
  input_.erase(0, bytes);
  return taken;
}

std::string RawClient::read_through(std::string_view end) {
  while (input_.find(end) == std::string::npos)
    must(socket_->read(input_, Clock::now() + patience));
  return read(input_.find(end) + end.size());
}

std::string RawClient::read_until_closed() {
  const auto deadline = Clock::now() + std::chrono::seconds(15);
  while (true) {
    const auto read = socket_->read(input_, deadline);
    if (read) continue;
    if (read.error().code == Code::timeout) throw std::runtime_error("the server did not close");
    return std::exchange(input_, {});
  }
}

std::string patterned(std::size_t bytes) {
  std::string text;
  for (std::size_t i = 0; text.size() < bytes; ++i)
    text += std::to_string(i) + std::string(250, '.');
  text.resize(bytes);
  return text;
}

}  // namespace keelson::net
