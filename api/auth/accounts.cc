#include "api/auth/accounts.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

namespace keelson::auth {
namespace {

constexpr const char* enabled_setting = "auth/authEnabled";    // One byte.
constexpr const char* revision_setting = "auth/authRevision";  // Eight bytes, big-endian.
constexpr std::string_view user_prefix = "authUsers/";
constexpr std::string_view role_prefix = "authRoles/";
constexpr size_t max_name_bytes = 32768;  // The longest key that a snapshot can hold.

tl::unexpected<Error> unmet(std::string_view what) {
  return fail(Code::failed_precondition, "etcdserver: {}", what);
}

tl::unexpected<Error> malformed(std::string_view what) {
  return fail(Code::invalid_argument, "etcdserver: {}", what);
}

tl::unexpected<Error> mismanaged() { return malformed("invalid auth management"); }

Result<> check_name(std::string_view kind, const std::string& name) {
  if (name.empty()) return malformed(fmt::format("{} name is empty", kind));
  if (name.size() <= max_name_bytes) return {};
  return malformed(fmt::format("{} name is longer than {} bytes", kind, max_name_bytes));
}

SettingChanges::value_type saved(const authpb::User& user) {
  return {std::string(user_prefix) + user.name(), user.SerializeAsString()};
}

SettingChanges::value_type saved(const authpb::Role& role) {
  return {std::string(role_prefix) + role.name(), role.SerializeAsString()};
}

RangeSet ranges_except(const authpb::Role& role, authpb::Permission::Type excluded) {
  std::vector<KeyRange> ranges;
  for (const authpb::Permission& each : role.keypermission()) {
    if (authpb::Permission::Type_IsValid(each.permtype()) && each.permtype() != excluded) {
      ranges.push_back({each.key(), each.range_end()});
    }
  }
  return RangeSet(ranges);
}

// True if anything was removed.
template <typename List, typename Matches>
bool remove_from(List& list, Matches matches) {
  const auto rest = std::remove_if(list.begin(), list.end(), matches);
  const bool found = rest != list.end();
  list.erase(rest, list.end());
  return found;
}

bool drop_role(authpb::User& user, const std::string& role) {
  return remove_from(*user.mutable_roles(), [&](const std::string& each) { return each == role; });
}

bool drop_permission(authpb::Role& role, const KeyRange& keys) {
  return remove_from(*role.mutable_keypermission(), [&](const authpb::Permission& each) {
    return each.key() == keys.key && each.range_end() == keys.end;
  });
}

template <typename Map>
std::vector<std::string> names_in(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& each : map) names.push_back(each.first);
  return names;
}

}  // namespace

Result<> Accounts::apply(const SettingChanges& changes) {
  for (const auto& [name, bytes] : changes) {
    if (!apply_one(name, bytes)) {
      return fail(Code::corrupt, "the stored account setting {:?} cannot be read", name);
    }
  }
  return {};
}

std::vector<std::string> Accounts::users_in(const SettingChanges& changes) {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : changes) {
    if (name.starts_with(user_prefix)) names.push_back(name.substr(user_prefix.size()));
  }
  return names;
}

bool Accounts::apply_one(std::string_view name, const std::optional<std::string>& bytes) {
  if (name == enabled_setting) {
    enabled_ = bytes == "\1";
  } else if (name == revision_setting) {
    if (!bytes || bytes->size() != sizeof revision_) return false;
    revision_ = boost::endian::load_big_u64(reinterpret_cast<const unsigned char*>(bytes->data()));
  } else if (name.starts_with(user_prefix)) {
    const std::string user(name.substr(user_prefix.size()));
    users_.erase(user);
    return !bytes || users_[user].ParseFromString(*bytes);
  } else if (name.starts_with(role_prefix)) {
    const std::string role_name(name.substr(role_prefix.size()));
    roles_.erase(role_name);
    if (!bytes) return true;
    Role& role = roles_[role_name];
    if (!role.stored.ParseFromString(*bytes)) return false;
    role.readable = ranges_except(role.stored, authpb::Permission::WRITE);
    role.writable = ranges_except(role.stored, authpb::Permission::READ);
  }
  return true;
}

SettingChanges Accounts::revised(SettingChanges changes) const {
  std::array<unsigned char, sizeof revision_> bytes{};
  boost::endian::store_big_u64(bytes.data(), revision_ + 1);
  changes[revision_setting] = std::string(bytes.begin(), bytes.end());
  return changes;
}

std::vector<std::string> Accounts::user_names() const { return names_in(users_); }

std::vector<std::string> Accounts::role_names() const { return names_in(roles_); }

Result<authpb::User> Accounts::user(std::string_view name) const {
  const auto found = users_.find(name);
  if (found == users_.end()) return unmet("user name not found");
  return found->second;
}

Result<authpb::Role> Accounts::role(std::string_view name) const {
  const auto found = roles_.find(name);
  if (found == roles_.end()) return unmet("role name not found");
  return found->second.stored;
}

bool Accounts::has_role(std::string_view user, std::string_view role) const {
  const auto found = users_.find(user);
  if (found == users_.end()) return false;
  const auto& roles = found->second.roles();
  return std::find(roles.begin(), roles.end(), role) != roles.end();
}

bool Accounts::permits(std::string_view user, RangeSet Role::* kind, const KeyRange& keys) const {
  const auto found = users_.find(user);
  if (found == users_.end()) return false;
  absl::InlinedVector<const RangeSet*, 8> sets;
  for (const std::string& name : found->second.roles()) {
    if (name == root) return true;
    if (const auto role = roles_.find(name); role != roles_.end()) {
      sets.push_back(&(role->second.*kind));
    }
  }
  return RangeSet::cover({sets.data(), sets.size()}, keys);
}

bool Accounts::may_read(std::string_view user, const KeyRange& keys) const {
  return permits(user, &Role::readable, keys);
}

bool Accounts::may_write(std::string_view user, const KeyRange& keys) const {
  return permits(user, &Role::writable, keys);
}

Edit Accounts::enable() const {
  if (enabled_) return SettingChanges{};
  if (!users_.contains(root)) return unmet("root user does not exist");
  if (!has_role(root, root)) return unmet("root user does not have root role");
  return SettingChanges{{enabled_setting, "\1"}};
}

Edit Accounts::disable() const {
  if (!enabled_) return SettingChanges{};
  return revised({{enabled_setting, std::string(1, '\0')}});
}

Edit Accounts::add_user(const std::string& name, std::optional<std::string> hash) const {
  KEELSON_TRY(check_name("user", name));
  if (users_.contains(name)) return unmet("user name already exists");
  authpb::User added;
  added.set_name(name);
  added.mutable_options()->set_no_password(!hash);
  if (hash) added.set_password(std::move(*hash));
  return revised({saved(added)});
}

Edit Accounts::delete_user(const std::string& name) const {
  if (enabled_ && name == root) return mismanaged();
  KEELSON_TRY(user(name));
  return revised({{std::string(user_prefix) + name, std::nullopt}});
}

Edit Accounts::change_password(const std::string& name, const std::string& hash) const {
  KEELSON_LET(changed, user(name));
  if (!changed.options().no_password()) changed.set_password(hash);
  return revised({saved(changed)});
}

Edit Accounts::grant_role(const std::string& name, const std::string& role_name) const {
  KEELSON_LET(changed, user(name));
  if (role_name != root) KEELSON_TRY(role(role_name));
  if (has_role(name, role_name)) return SettingChanges{};
  changed.add_roles(role_name);
  std::sort(changed.mutable_roles()->begin(), changed.mutable_roles()->end());
  return revised({saved(changed)});
}

Edit Accounts::revoke_role(const std::string& name, const std::string& role_name) const {
  if (enabled_ && name == root && role_name == root) return mismanaged();
  KEELSON_LET(changed, user(name));
  if (!drop_role(changed, role_name)) return unmet("role is not granted to the user");
  return revised({saved(changed)});
}

Edit Accounts::add_role(const std::string& name) const {
  KEELSON_TRY(check_name("role", name));
  if (roles_.contains(name)) return unmet("role name already exists");
  authpb::Role added;
  added.set_name(name);
  return revised({saved(added)});
}

Edit Accounts::delete_role(const std::string& name) const {
  if (enabled_ && name == root) return mismanaged();
  KEELSON_TRY(role(name));
  SettingChanges changes{{std::string(role_prefix) + name, std::nullopt}};
  for (const auto& each : users_) {
    authpb::User holder = each.second;
    if (drop_role(holder, name)) changes.insert(saved(holder));
  }
  return revised(std::move(changes));
}

Edit Accounts::grant(const std::string& name, const authpb::Permission& permission) const {
  const KeyRange keys{permission.key(), permission.range_end()};
  if (keys.key.empty() || !keys.contains(keys.key) ||
      !authpb::Permission::Type_IsValid(permission.permtype())) {
    return mismanaged();
  }
  KEELSON_LET(changed, role(name));
  drop_permission(changed, keys);
  auto& permissions = *changed.mutable_keypermission();
  *permissions.Add() = permission;
  for (int i = permissions.size() - 1; i > 0 && permissions[i - 1].key() > keys.key; --i) {
    permissions.SwapElements(i - 1, i);
  }
  return revised({saved(changed)});
}

Edit Accounts::revoke(const std::string& name, const KeyRange& keys) const {
  KEELSON_LET(changed, role(name));
  if (!drop_permission(changed, keys)) return unmet("permission is not granted to the role");
  return revised({saved(changed)});
}

}  // namespace keelson::auth
