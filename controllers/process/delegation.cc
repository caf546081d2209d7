#include "controllers/process/delegation.h"

#include <sys/xattr.h>
#include <unistd.h>

#include "controllers/shim/posix.h"

namespace keelson::process {
namespace {

bool has_flag_attribute(const std::filesystem::path& group, const char* name) {
  char value = 0;
  return ::getxattr(group.c_str(), name, &value, 1) == 1 && value == '1';
}

}  // namespace

std::filesystem::path delegated_cgroup() {
  return delegated_cgroup(shim::read_path("/proc/self/cgroup").value_or(""), "/sys/fs/cgroup");
}

std::filesystem::path delegated_cgroup(std::string_view membership,
                                       const std::filesystem::path& mount) {
  constexpr std::string_view version_2 = "0::/";
  while (!membership.empty()) {
    const std::string_view line = shim::take_word(membership, '\n');
    if (!line.starts_with(version_2)) continue;
    // A host that also has version 1 hierarchies keeps version 2 in a subdirectory.
    for (const std::filesystem::path& root : {mount, mount / "unified"}) {
      std::filesystem::path group = root / line.substr(version_2.size());
      const bool handed_over = has_flag_attribute(group, "user.delegate") ||
                               has_flag_attribute(group, "trusted.delegate");
      if (handed_over && ::access((group / "cgroup.procs").c_str(), W_OK) == 0) return group;
    }
  }
  return {};
}

}  // namespace keelson::process
