#include "controllers/process/account.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cerrno>
#include <limits>
#include <optional>
#include <vector>

#include "controllers/shim/posix.h"

namespace keelson::process {
namespace {

// The largest value means "leave it unchanged" to the kernel.
std::optional<uid_t> numeric_id(const std::string& text) {
  const auto number = shim::parse_integer(text);
  if (!number || *number < 0 || *number >= std::numeric_limits<uid_t>::max()) return std::nullopt;
  return static_cast<uid_t>(*number);
}

// Calls a function of the getpwnam_r family. The entry's strings point into `buffer`.
template <typename Entry, typename Name>
std::optional<Entry> look_up(int (*find)(Name, Entry*, char*, size_t, Entry**),
                             std::type_identity_t<Name> name, std::vector<char>& buffer) {
  constexpr size_t first_buffer_bytes = 4096;
  Entry entry{};
  Entry* found = nullptr;
  buffer.resize(first_buffer_bytes);
  while (find(name, &entry, buffer.data(), buffer.size(), &found) == ERANGE) {
    buffer.resize(buffer.size() * 2);
  }
  if (found == nullptr) return std::nullopt;
  return entry;
}

Possible<gid_t> find_group(const std::string& group) {
  if (const auto number = numeric_id(group)) return *number;
  std::vector<char> buffer;
  if (const auto entry = look_up(::getgrnam_r, group.c_str(), buffer)) return entry->gr_gid;
  return obstacle("GroupNotFound", "this machine has no group \"{}\"", group);
}

std::vector<int64_t> groups_of(const std::string& user, gid_t primary) {
  std::vector<gid_t> groups(1);
  int count = 1;
  while (::getgrouplist(user.c_str(), primary, groups.data(), &count) < 0) {
    groups.resize(static_cast<size_t>(count));
  }
  return {groups.begin(), groups.begin() + count};
}

}  // namespace

Possible<Account> find_account(const std::string& user, const std::string& group) {
  const std::optional<uid_t> number = user.empty() ? ::geteuid() : numeric_id(user);
  std::vector<char> buffer;
  const auto entry =
      number ? look_up(::getpwuid_r, *number, buffer) : look_up(::getpwnam_r, user.c_str(), buffer);
  if (!entry && !number) return obstacle("UserNotFound", "this machine has no user \"{}\"", user);

  const uid_t uid = entry ? entry->pw_uid : *number;
  Account account{.name = entry ? entry->pw_name : std::to_string(uid)};
  if (entry) account.home = entry->pw_dir;

  const bool same_user = uid == ::geteuid();
  if (same_user && group.empty()) return account;
  KEELSON_LET(gid,
              group.empty() ? Possible<gid_t>(entry ? entry->pw_gid : uid) : find_group(group));
  if (same_user && gid == ::getegid()) return account;
  if (::geteuid() != 0) {
    return obstacle("UserNotAllowed",
                    "only a server that runs as root can run a program as another user or group");
  }
  account.switch_to = {.uid = uid, .gid = gid, .groups = groups_of(account.name, gid)};
  return account;
}

}  // namespace keelson::process
