#include "controllers/service/proxy.h"

#include <algorithm>
#include <deque>
#include <thread>

#include "controllers/service/acceptor.h"
#include "controllers/service/link.h"

namespace keelson::service {
namespace {

constexpr unsigned max_proxy_threads = 8;

class ProxyPort final : public Proxy::Listener {
 public:
  ProxyPort(Poller& poller, const Address& address, Descriptor socket,
            std::function<void(Descriptor)> take)
      : poller_(poller), address_(address) {
    poller_.run_and_wait([&] { acceptor_.emplace(poller_, std::move(socket), std::move(take)); });
  }
  ~ProxyPort() override {
    poller_.run_and_wait([this] { acceptor_.reset(); });
  }

  [[nodiscard]] const Address& address() const override { return address_; }

 private:
  Poller& poller_;
  const Address address_;
  std::optional<Acceptor> acceptor_;
};

// The first thread accepts, and deals the connections out to all.
class ThreadedProxy final : public Proxy {
 public:
  ~ThreadedProxy() override {
    for (Worker& worker : workers_) {
      worker.poller->run_and_wait([&worker] { worker.group.links.clear(); });
    }
  }

  Result<> add_worker() {
    KEELSON_LET(poller, Poller::start("keelson-proxy"));
    workers_.emplace_back().poller = std::move(poller);
    return {};
  }

  Result<std::unique_ptr<Listener>> listen(Address address, std::shared_ptr<Pool> pool) override {
    KEELSON_LET(socket, listen_on(address));
    return std::make_unique<ProxyPort>(
        *workers_.front().poller, address, std::move(socket),
        [this, pool = std::move(pool)](Descriptor client) { deal(std::move(client), pool); });
  }

 private:
  struct Worker {
    Link::Group group;
    std::unique_ptr<Poller> poller;
  };

  void deal(Descriptor client, const std::shared_ptr<Pool>& pool) {
    Worker& worker = workers_[dealt_++ % workers_.size()];
    auto open = [&worker, client = std::move(client), pool = pool]() mutable {
      Link::open(*worker.poller, worker.group, std::move(client), std::move(pool));
    };
    &worker == &workers_.front() ? open() : worker.poller->post(std::move(open));
  }

  std::deque<Worker> workers_;
  size_t dealt_ = 0;
};

}  // namespace

Result<std::unique_ptr<Proxy>> Proxy::start(unsigned threads) {
  if (threads == 0) {
    threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, max_proxy_threads);
  }
  auto proxy = std::make_unique<ThreadedProxy>();
  for (unsigned i = 0; i < threads; ++i) KEELSON_TRY(proxy->add_worker());
  return proxy;
}

}  // namespace keelson::service
