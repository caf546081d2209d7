#include "api/auth/auth.h"

#include <algorithm>

#include "api/auth/passwords.h"
#include "api/net/message.h"

namespace keelson::auth {
namespace {

// Empty if the user is missing or has no password.
std::string hash_of(const Accounts& accounts, std::string_view name) {
  const Result<authpb::User> user = accounts.user(name);
  return user && !user->options().no_password() ? user->password() : "";
}

std::string_view token_of(const net::Request& request) {
  std::string_view token = request.headers.get("token");
  if (token.empty()) token = request.headers.get("authorization");
  constexpr std::string_view scheme = "Bearer ";
  return token.starts_with(scheme) ? token.substr(scheme.size()) : token;
}

}  // namespace

Result<std::unique_ptr<Auth>> Auth::open(Store& store, AuthOptions options) {
  const Settings settings = store.settings(Accounts::settings_prefix);
  Accounts accounts;
  KEELSON_TRY(accounts.apply({settings.begin(), settings.end()}));
  return std::make_unique<Auth>(store, options, std::move(accounts));
}

Auth::Auth(Store& store, AuthOptions options, Accounts accounts)
    : store_(store),
      options_(options),
      sessions_(options.token_ttl),
      accounts_(std::move(accounts)),
      enabled_(accounts_.enabled()) {}

Result<Caller> Auth::identify(const net::Request& request) const {
  const std::string_view token = enabled_ ? token_of(request) : "";
  if (!token.empty()) {
    std::optional<std::string> user = sessions_.use(token, store_.options().clock->elapsed());
    if (!user) return fail(Code::unauthenticated, "etcdserver: invalid auth token");
    return Caller{std::move(*user)};
  }
  // Named even while authentication is off, so that a watch can outlast its being turned on.
  Caller caller;
  if (options_.certificate_login) caller.name = request.peer->common_name;
  if (enabled_ && caller.name.empty()) {
    return fail(Code::invalid_argument, "etcdserver: user name is empty");
  }
  return caller;
}

bool Auth::may_read(const Caller& caller, const KeyRange& keys) const {
  return !enabled_ || read([&](const Accounts& all) { return all.may_read(caller.name, keys); });
}

bool Auth::may_write(const Caller& caller, const KeyRange& keys) const {
  return !enabled_ || read([&](const Accounts& all) { return all.may_write(caller.name, keys); });
}

bool Auth::may_use_lease(const Caller& caller, LeaseId id) const {
  if (may_administer(caller)) return true;
  const std::vector<std::string> keys = store_.lease(id, true).value_or(Lease{}).keys;
  return read([&](const Accounts& all) {
    return all.user(caller.name) && std::ranges::all_of(keys, [&](const std::string& key) {
             return all.may_write(caller.name, {key});
           });
  });
}

bool Auth::may_administer(const Caller& caller) const {
  return !enabled_ ||
         read([&](const Accounts& all) { return all.has_role(caller.name, Accounts::root); });
}

Result<std::string> Auth::hash(const std::string& password) const {
  return hash_password(password, options_.bcrypt_cost);
}

Result<std::string> Auth::log_in(const std::string& name, const std::string& password) {
  if (!enabled_) {
    return fail(Code::failed_precondition, "etcdserver: authentication is not enabled");
  }
  const std::string known = read([&](const Accounts& all) { return hash_of(all, name); });
  // An unknown name takes as long as a wrong password, so that timing does not list the users.
  if (known.empty()) std::ignore = hash({});
  const bool matches = password_matches(password, known);
  return read([&](const Accounts& all) -> Result<std::string> {
    if (!matches || hash_of(all, name) != known) {
      return fail(Code::invalid_argument,
                  "etcdserver: authentication failed, invalid user ID or password");
    }
    return sessions_.open(name, store_.options().clock->elapsed());
  });
}

Result<> Auth::edit(const Caller& caller, absl::FunctionRef<Edit(const Accounts&)> plan) {
  const std::lock_guard editing(edit_mutex_);
  // An edit that was ahead in the queue may have taken the caller's rights.
  if (!may_administer(caller)) return fail(Code::permission_denied, "only root may edit accounts");
  if (!undo_.empty()) KEELSON_TRY(store_.change_settings(undo_));
  undo_.clear();
  KEELSON_LET(changes, read(plan));
  if (changes.empty()) return {};
  for (const auto& [name, bytes] : changes) {
    const Settings old = store_.settings(name);
    undo_[name] = old.contains(name) ? std::optional(old.at(name)) : std::nullopt;
  }
  KEELSON_TRY(store_.change_settings(changes));
  undo_.clear();
  return put_in_force(changes);
}

Result<> Auth::put_in_force(const SettingChanges& changes) {
  const std::unique_lock lock(accounts_mutex_);
  std::map<std::string, std::string> old_hashes;
  for (const std::string& name : Accounts::users_in(changes)) {
    old_hashes[name] = hash_of(accounts_, name);
  }
  KEELSON_TRY(accounts_.apply(changes));
  for (const auto& [name, old_hash] : old_hashes) {
    if (!old_hash.empty() && hash_of(accounts_, name) != old_hash) sessions_.close_user(name);
  }
  enabled_ = accounts_.enabled();
  if (!enabled_) sessions_.close_all();
  ++version_;
  return {};
}

}  // namespace keelson::auth
