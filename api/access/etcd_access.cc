#include "api/access/etcd_access.h"

#include "api/resource/keys.h"

namespace keelson::access {
namespace {

std::unique_ptr<auth::Policy> make_key_policy(const Access& access) {
  const auto identify = [&access](const net::Request& request) -> std::optional<auth::Caller> {
    const std::optional<resource::Caller> caller = access.authenticate(request);
    if (!caller || resource::is_narrow(caller->role)) return std::nullopt;
    return auth::Caller{caller->name, caller->role == resource::Role::admin};
  };
  return auth::make_guard_policy({.identify = identify,
                                  .read_only = {KeyRange::prefix("/keelson/")},
                                  .admin_only = {KeyRange::prefix(resource::keys::secrets),
                                                 KeyRange::prefix(resource::keys::cluster)}});
}

class PlanePolicy final : public auth::Policy {
 public:
  explicit PlanePolicy(const Access& access) : keys_(make_key_policy(access)) {}

  [[nodiscard]] Result<auth::Caller> identify(const net::Request& request) const override {
    return keys_->identify(request);
  }
  [[nodiscard]] bool may_read(const auth::Caller& caller, const KeyRange& keys) const override {
    return keys_->may_read(caller, keys);
  }
  [[nodiscard]] bool may_write(const auth::Caller& caller, const KeyRange& keys) const override {
    return keys_->may_write(caller, keys);
  }
  [[nodiscard]] bool may_use_lease(const auth::Caller& caller, LeaseId id) const override {
    return caller.admin && id.value >= 0;
  }
  [[nodiscard]] bool may_administer(const auth::Caller& caller) const override {
    return caller.admin;
  }

 private:
  std::unique_ptr<auth::Policy> keys_;
};

}  // namespace

std::unique_ptr<auth::Policy> make_etcd_policy(const Access& access) {
  return std::make_unique<PlanePolicy>(access);
}

}  // namespace keelson::access
