// tests/controllers/support/lagging_client.h: a Client whose watches a test can hold back.
#pragma once
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "controllers/testkit/forwarding_client.h"

namespace keelson::controllers {

// Holds back what the watches of one kind deliver, or ends them as if history were gone.
class LaggingClient final : public ForwardingClient {
 public:
  using ForwardingClient::ForwardingClient;
  enum class Flow { open, held, expired };

  void set(const resource::Type& type, Flow flow) {
    const std::lock_guard lock(mutex_);
    flows_[type] = flow;
    for (const Lagging* watch : watches_) watch->on_ready();
  }

  resource::Reply<std::unique_ptr<resource::Watch>> watch(const resource::Type& type,
                                                          const resource::Selection& selection,
                                                          resource::WatchOptions options) override {
    auto lagging = std::make_unique<Lagging>(*this, type, options.on_ready);
    KEELSON_LET(real, ForwardingClient::watch(type, selection, std::move(options)));
    lagging->real = std::move(real);
    return lagging;
  }

 private:
  struct Lagging final : resource::Watch {
    Lagging(LaggingClient& owner, resource::Type kind, std::function<void()> ready)
        : client(owner), type(std::move(kind)), on_ready(std::move(ready)) {
      const std::lock_guard lock(client.mutex_);
      client.watches_.insert(this);
    }
    ~Lagging() override {
      const std::lock_guard lock(client.mutex_);
      client.watches_.erase(this);
    }
    resource::Reply<std::vector<resource::Event>> next(
        std::chrono::milliseconds patience) override {
      std::unique_lock lock(client.mutex_);
      Flow& flow = client.flows_[type];
      if (flow == Flow::held) return {};
      if (std::exchange(flow, Flow::open) == Flow::expired) {
        return resource::refuse(resource::Reason::expired, "too old");
      }
      lock.unlock();
      return real->next(patience);
    }
    [[nodiscard]] Revision progress() const override { return real->progress(); }
    void cancel() override { real->cancel(); }

    LaggingClient& client;
    resource::Type type;
    std::function<void()> on_ready;
    std::unique_ptr<resource::Watch> real;
  };

  std::mutex mutex_;
  std::map<resource::Type, Flow> flows_;
  std::set<const Lagging*> watches_;
};

}  // namespace keelson::controllers
