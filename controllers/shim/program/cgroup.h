// controllers/shim/program/cgroup.h: the cgroup v2 that holds a run's programs.
//
// It lets the kernel kill a tree at one stroke, however fast that tree forks. The shim is right
// without one, so nothing here reports failure, and with an empty path nothing is done.
#pragma once

#include <string>

namespace keelson::shim {

// Makes the group if need be, and moves the calling process into it.
void join_cgroup(const std::string& path);
void kill_cgroup(const std::string& path);
[[nodiscard]] bool is_cgroup_populated(const std::string& path);
void remove_cgroup(const std::string& path);

}  // namespace keelson::shim
