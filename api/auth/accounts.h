// api/auth/accounts.h: etcd's users and roles as a value, and the rules for changing them.
//
// They are kept in the store's settings `auth/KEY`, `authUsers/NAME` and `authRoles/NAME`, with the
// bytes of etcd's buckets of those names, so that snapshots copy them as they are. A change is
// first worked out, then made durable by the caller, then applied.
#pragma once
#include "api/auth/range_set.h"
#include "api/proto/user.pb.h"
#include "store/store.h"

namespace keelson::auth {

using Edit = Result<SettingChanges>;

class Accounts {
 public:
  static constexpr std::string_view settings_prefix = "auth";
  static constexpr std::string_view root = "root";  // Both a user and a role.

  // `corrupt` if a setting cannot be read.
  [[nodiscard]] Result<> apply(const SettingChanges& changes);
  [[nodiscard]] static std::vector<std::string> users_in(const SettingChanges& changes);

  [[nodiscard]] bool enabled() const { return enabled_; }
  [[nodiscard]] uint64_t revision() const { return revision_; }
  [[nodiscard]] std::vector<std::string> user_names() const;
  [[nodiscard]] std::vector<std::string> role_names() const;
  [[nodiscard]] Result<authpb::User> user(std::string_view name) const;
  [[nodiscard]] Result<authpb::Role> role(std::string_view name) const;

  [[nodiscard]] bool has_role(std::string_view user, std::string_view role) const;
  [[nodiscard]] bool may_read(std::string_view user, const KeyRange& keys) const;
  [[nodiscard]] bool may_write(std::string_view user, const KeyRange& keys) const;

  [[nodiscard]] Edit enable() const;
  [[nodiscard]] Edit disable() const;
  // A user without a password hash can log in only by certificate.
  [[nodiscard]] Edit add_user(const std::string& name, std::optional<std::string> hash) const;
  [[nodiscard]] Edit delete_user(const std::string& name) const;
  [[nodiscard]] Edit change_password(const std::string& name, const std::string& hash) const;
  [[nodiscard]] Edit grant_role(const std::string& name, const std::string& role_name) const;
  [[nodiscard]] Edit revoke_role(const std::string& name, const std::string& role_name) const;
  [[nodiscard]] Edit add_role(const std::string& name) const;
  [[nodiscard]] Edit delete_role(const std::string& name) const;
  [[nodiscard]] Edit grant(const std::string& name, const authpb::Permission& permission) const;
  [[nodiscard]] Edit revoke(const std::string& name, const KeyRange& keys) const;

 private:
  struct Role {
    authpb::Role stored;
    RangeSet readable;
    RangeSet writable;
  };

  [[nodiscard]] bool apply_one(std::string_view name, const std::optional<std::string>& bytes);
  [[nodiscard]] bool permits(std::string_view user, RangeSet Role::* kind,
                             const KeyRange& keys) const;
  // Adds the next revision to `changes`.
  [[nodiscard]] SettingChanges revised(SettingChanges changes) const;

  bool enabled_ = false;
  uint64_t revision_ = 1;
  std::map<std::string, authpb::User, std::less<>> users_;
  std::map<std::string, Role, std::less<>> roles_;
};

}  // namespace keelson::auth
