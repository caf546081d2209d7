// bench/support/servers.h: servers to measure, and what they take of the machine.
#pragma once
#include <filesystem>

#include "bench/support/load.h"
#include "tests/support/peers.h"
#include "tests/support/scratch.h"

namespace keelson::bench {

// Call it first. /tmp may be in memory, where a sync costs nothing, so unless TMPDIR is set this
// puts scratch directories under the build directory.
void keep_scratch_on_disk();

enum class Contender { keelson, etcd };

// `keelson etcd` or etcd, on a new directory, with default flags but for a quota of 8 GiB.
struct KvServer {
  explicit KvServer(Contender contender, std::vector<std::string> flags = {});

  [[nodiscard]] std::filesystem::path data_dir() const { return scratch / "data"; }
  [[nodiscard]] int pid() { return process.child().pid(); }

  test::ScratchDir scratch;
  test::EtcdServer process;
};

// A second listener for a KvServer, with TLS.
struct TlsListener {
  TlsListener();

  std::string url;
  std::vector<std::string> flags;
  net::TlsClientOptions client;
  std::shared_ptr<void> authority;
};

[[nodiscard]] std::chrono::nanoseconds cpu_time(int pid);
[[nodiscard]] double resident_mebibytes(int pid);
[[nodiscard]] double anonymous_mebibytes(int pid);
[[nodiscard]] double peak_resident_mebibytes(int pid);
// What it has sent to disks so far.
[[nodiscard]] double written_bytes(int pid);
// The blocks that the files below `directory` occupy.
[[nodiscard]] double disk_mebibytes(const std::filesystem::path& directory);

// Waits, for a few seconds at most, until a process has finished its background work, so that one
// server's housekeeping does not slow the other's turn.
void await_quiet(int pid);
// Runs `work`, waits until these servers are quiet, and adds their CPU time to its figures.
Measured with_cpu(const std::vector<int>& pids, const std::function<Measured()>& work);

}  // namespace keelson::bench
