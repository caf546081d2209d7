// controllers/process/delegation.h: finds the cgroup v2 that the server may subdivide, if any.
//
// Being able to write to a cgroup is not enough: root can write to all of them, and they belong to
// whoever manages them. A service manager that hands one over (systemd's Delegate=yes) says so in
// an extended attribute.
#pragma once
#include <filesystem>
#include <string_view>

namespace keelson::process {

// Empty if the calling process's own cgroup is not delegated to it.
[[nodiscard]] std::filesystem::path delegated_cgroup();

// The same, given the text of /proc/self/cgroup and the place where cgroups are mounted.
[[nodiscard]] std::filesystem::path delegated_cgroup(std::string_view membership,
                                                     const std::filesystem::path& mount);

}  // namespace keelson::process
