#include "api/auth/policy.h"

#include <algorithm>

namespace keelson::auth {
namespace {

bool touches(const std::vector<KeyRange>& ranges, const KeyRange& keys) {
  return std::ranges::any_of(ranges, [&](const KeyRange& range) {
    return range.contains(keys.key) || keys.contains(range.key);
  });
}

class GuardPolicy final : public Policy {
 public:
  explicit GuardPolicy(GuardOptions options) : options_(std::move(options)) {}

  [[nodiscard]] Result<Caller> identify(const net::Request& request) const override {
    if (std::optional<Caller> caller = options_.identify(request)) return std::move(*caller);
    return fail(Code::unauthenticated, "etcdserver: invalid auth token");
  }
  [[nodiscard]] bool may_read(const Caller& caller, const KeyRange& keys) const override {
    return caller.admin || !touches(options_.admin_only, keys);
  }
  [[nodiscard]] bool may_write(const Caller& caller, const KeyRange& keys) const override {
    return caller.admin && !touches(options_.read_only, keys);
  }
  [[nodiscard]] bool may_use_lease(const Caller& caller, LeaseId /*id*/) const override {
    return caller.admin;
  }
  [[nodiscard]] bool may_administer(const Caller& caller) const override { return caller.admin; }

 private:
  const GuardOptions options_;
};

}  // namespace

std::unique_ptr<Policy> make_guard_policy(GuardOptions options) {
  return std::make_unique<GuardPolicy>(std::move(options));
}

}  // namespace keelson::auth
