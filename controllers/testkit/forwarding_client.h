// controllers/testkit/forwarding_client.h: a Client that passes every call on. Derive from it to
// delay or fail some.
#pragma once
#include "api/resource/client.h"

namespace keelson::controllers {

class ForwardingClient : public resource::Client {
 public:
  explicit ForwardingClient(resource::Client* target = nullptr) : target_(target) {}

  // Not while a call or a watch is open.
  void forward_to(resource::Client* target) { target_ = target; }

  resource::Reply<std::vector<resource::KindInfo>> discover() override {
    return target_->discover();
  }
  resource::Reply<resource::Json> get(const resource::Ref& ref,
                                      resource::Subresource part) override {
    return target_->get(ref, part);
  }
  resource::Reply<resource::List> list(const resource::Type& type,
                                       const resource::Selection& selection,
                                       const resource::ListOptions& options) override {
    return target_->list(type, selection, options);
  }
  resource::Reply<std::unique_ptr<resource::Watch>> watch(const resource::Type& type,
                                                          const resource::Selection& selection,
                                                          resource::WatchOptions options) override {
    return target_->watch(type, selection, std::move(options));
  }
  void commit_async(resource::Commit commit, Done done) override {
    target_->commit_async(std::move(commit), std::move(done));
  }

 private:
  resource::Client* target_;
};

}  // namespace keelson::controllers
