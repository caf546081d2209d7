// api/auth/auth.h: etcd's authentication, as a policy. While it is off, everyone may do everything.
#pragma once
#include <atomic>
#include <mutex>
#include <shared_mutex>

#include "api/auth/accounts.h"
#include "api/auth/policy.h"
#include "api/auth/sessions.h"

namespace keelson::auth {

struct AuthOptions {
  int bcrypt_cost = 10;
  std::chrono::seconds token_ttl{300};
  // The common name of a verified client certificate names the user, if no token is sent.
  bool certificate_login = false;
};

// Callable from any thread. The store must outlive it, and nothing else may change its settings.
class Auth final : public Policy {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Auth>> open(Store& store, AuthOptions options = {});
  Auth(Store& store, AuthOptions options, Accounts accounts);

  [[nodiscard]] Result<Caller> identify(const net::Request& request) const override;
  [[nodiscard]] bool may_read(const Caller& caller, const KeyRange& keys) const override;
  [[nodiscard]] bool may_write(const Caller& caller, const KeyRange& keys) const override;
  // Needs the right to write every key that the lease holds.
  [[nodiscard]] bool may_use_lease(const Caller& caller, LeaseId id) const override;
  [[nodiscard]] bool may_administer(const Caller& caller) const override;
  [[nodiscard]] uint64_t version() const override { return version_; }

  template <typename Look>
  [[nodiscard]] auto read(Look look) const {
    const std::shared_lock lock(accounts_mutex_);
    return look(accounts_);
  }

  // The rest wait for bcrypt or the disk.
  [[nodiscard]] Result<std::string> log_in(const std::string& name, const std::string& password);
  [[nodiscard]] Result<std::string> hash(const std::string& password) const;
  // Makes an administrator's change durable, then puts it in force. Users whose password it changes
  // or removes are logged out.
  [[nodiscard]] Result<> edit(const Caller& caller, absl::FunctionRef<Edit(const Accounts&)> plan);

 private:
  [[nodiscard]] Result<> put_in_force(const SettingChanges& changes);

  Store& store_;
  const AuthOptions options_;
  mutable Sessions sessions_;
  std::mutex edit_mutex_;  // Held through the sync, which readers therefore never wait for.
  // An edit whose sync failed is not in force, yet may be on disk. The next one first takes it
  // back.
  SettingChanges undo_;
  mutable std::shared_mutex accounts_mutex_;
  Accounts accounts_;
  std::atomic<bool> enabled_;  // Spares the lock while authentication is off.
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace keelson::auth
