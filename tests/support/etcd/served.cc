#include "tests/support/etcd/served.h"

namespace keelson::test {

Served::Served(ServedOptions options)
    : options_(std::move(options)),
      endpoint_{.host = "127.0.0.1",
                .port = static_cast<uint16_t>(free_port()),
                .tls = options_.tls.has_value()} {
  if (options_.store.directory.empty()) options_.store.directory = dir_ / "data";
  options_.store.count_from_one = true;
  options_.store.reserve_bytes = size_t{64} << 10;
  restart();
}

void Served::stop() {
  server_.reset();
  service_.reset();
  auth_.reset();
  hub_.reset();
  store_.reset();
}

void Served::restart() {
  stop();
  store_ = must(open_store(options_.store));
  hub_ = make_watch_hub(*store_, options_.hub);
  auth_ = must(auth::Auth::open(*store_, options_.auth));
  service_ = options_.policy != nullptr
                 ? etcd::make_service(*store_, *hub_, *options_.policy, options_.service)
                 : etcd::make_service(*store_, *hub_, *auth_, options_.service);
  server_ = std::make_unique<net::Server>(loop_);
  const auto handler = [this](const net::ExchangePtr& exchange) {
    if (service_->serve_api(exchange) || service_->serve_probe(exchange)) return;
    exchange->respond(net::text_response(404, "no such page\n"));
  };
  must(server_->listen(endpoint_, handler, options_.tls));
}

}  // namespace keelson::test
