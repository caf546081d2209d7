#include "bench/support/servers.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <stdexcept>
#include <thread>

#include "tests/support/certificates/certificates.h"

namespace keelson::bench {
namespace {

constexpr double bytes_per_mebibyte = 1024 * 1024;

std::vector<std::string> program_of(Contender contender) {
  if (contender == Contender::etcd) return {test::peer("etcd")};
  return {test::keelson_binary(), "etcd"};
}

std::vector<std::string> with_usual_flags(std::vector<std::string> flags) {
  flags.insert(flags.begin(), {"--quota-backend-bytes=8589934592", "--log-level=error"});
  return flags;
}

double proc_figure(int pid, std::string_view file, std::string_view label) {
  std::ifstream text(fmt::format("/proc/{}/{}", pid, file));
  for (std::string word; text >> word;) {
    double figure = 0;
    if (word == label && text >> figure) return figure;
  }
  throw std::runtime_error(fmt::format("process {} has gone", pid));
}

}  // namespace

std::chrono::nanoseconds cpu_time(int pid) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) {
    throw std::runtime_error(fmt::format("process {} has gone", pid));
  }
  return std::chrono::seconds(used.tv_sec) + std::chrono::nanoseconds(used.tv_nsec);
}

void keep_scratch_on_disk() {
  const auto directory = test::build_dir() / "bench" / "scratch";
  std::filesystem::create_directories(directory);
  setenv("TMPDIR", directory.c_str(), 0);
}

KvServer::KvServer(Contender contender, std::vector<std::string> flags)
    : process(program_of(contender), data_dir(), with_usual_flags(std::move(flags))) {}

TlsListener::TlsListener() : url(fmt::format("https://127.0.0.1:{}", test::free_port())) {
  const auto issuer = std::make_shared<test::Authority>();
  const test::CertificateFiles files = issuer->issue("/CN=localhost");
  flags = {"--listen-client-urls=" + url, "--cert-file=" + files.cert.string(),
           "--key-file=" + files.key.string()};
  client.ca_pem = test::read_file(issuer->cert());
  authority = issuer;
}

double resident_mebibytes(int pid) { return proc_figure(pid, "status", "VmRSS:") / 1024; }

double anonymous_mebibytes(int pid) { return proc_figure(pid, "status", "RssAnon:") / 1024; }

double peak_resident_mebibytes(int pid) { return proc_figure(pid, "status", "VmHWM:") / 1024; }

double written_bytes(int pid) { return proc_figure(pid, "io", "write_bytes:"); }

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

Measured with_cpu(const std::vector<int>& pids, const std::function<Measured()>& work) {
  net::Duration used{};
  for (const int pid : pids) used -= cpu_time(pid);
  Measured measured = work();
  for (const int pid : pids) await_quiet(pid);
  for (const int pid : pids) used += cpu_time(pid);
  if (measured.requests > 0) measured.cpu = used / measured.requests;
  return measured;
}

}  // namespace keelson::bench
