#include "bench/support/servers.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <thread>

namespace keelson::bench {
namespace {

constexpr double bytes_per_mebibyte = 1024 * 1024;

std::vector<std::string> program_of(Contender contender) {
  if (contender == Contender::etcd) return {test::peer("etcd")};
  return {test::keelson_binary(), "etcd"};
}

std::chrono::nanoseconds cpu_time(int pid) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw std::runtime_error(fmt::format("process {} has gone", pid));
  }
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

}  // namespace

void keep_scratch_on_disk() {
  const auto directory = test::build_dir() / "bench" / "scratch";
  std::filesystem::create_directories(directory);
  setenv("TMPDIR", directory.c_str(), 0);
}

KvServer::KvServer(Contender contender)
    : process(program_of(contender), data_dir(),
              {"--quota-backend-bytes=8589934592", "--log-level=error"}) {}

double resident_mebibytes(int pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string word; status >> word;) {
    double kibibytes = 0;
    if (word == "VmRSS:" && status >> kibibytes) return kibibytes / 1024;
  }
  throw std::runtime_error(fmt::format("process {} has gone", pid));
}

double disk_mebibytes(const std::filesystem::path& directory) {
  double bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(directory)) {
    struct stat status{};
    if (lstat(entry.path().c_str(), &status) == 0)
      bytes += 512 * static_cast<double>(status.st_blocks);
  }
  return bytes / bytes_per_mebibyte;
}

void await_quiet(int pid) {
  constexpr std::chrono::milliseconds look(120);  // etcd writes its database every 100 ms.
  for (int looks = 0; looks < 80; ++looks) {
    const auto before = cpu_time(pid);
    std::this_thread::sleep_for(look);
    if (cpu_time(pid) - before < look / 20) return;
  }
}

}  // namespace keelson::bench
