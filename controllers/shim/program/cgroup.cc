#include "controllers/shim/program/cgroup.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "controllers/shim/posix.h"

namespace keelson::shim {
namespace {

void write_control(const std::string& path, std::string_view value) {
  if (const Fd file = open_fd(path, O_WRONLY)) write_fully(file.get(), value);
}

}  // namespace

void join_cgroup(const std::string& path) {
  if (path.empty()) return;
  ::mkdir(path.c_str(), S_IRWXU | S_IRGRP | S_IXGRP | S_IROTH | S_IXOTH);
  write_control(path + "/cgroup.procs", std::to_string(::getpid()));
}

void kill_cgroup(const std::string& path) {
  if (!path.empty()) write_control(path + "/cgroup.kill", "1");
}

bool is_cgroup_populated(const std::string& path) {
  return !path.empty() &&
         read_path(path + "/cgroup.events").value_or("").find("populated 1") != std::string::npos;
}

void remove_cgroup(const std::string& path) {
  if (!path.empty()) ::rmdir(path.c_str());
}

}  // namespace keelson::shim
