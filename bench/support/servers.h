// bench/support/servers.h: servers to measure, and what they take of the machine.
#pragma once
#include <filesystem>

#include "tests/support/peers.h"
#include "tests/support/scratch.h"

namespace keelson::bench {

// Call it first. /tmp may be in memory, where a sync costs nothing, so unless TMPDIR is set this
// puts scratch directories under the build directory.
void keep_scratch_on_disk();

enum class Contender { keelson, etcd };

// `keelson etcd` or etcd, on a new directory, with default flags but for a quota of 8 GiB.
struct KvServer {
  explicit KvServer(Contender contender);

  [[nodiscard]] std::filesystem::path data_dir() const { return scratch / "data"; }

  test::ScratchDir scratch;
  test::EtcdServer process;
};

[[nodiscard]] double resident_mebibytes(int pid);
// The blocks that the files below `directory` occupy.
[[nodiscard]] double disk_mebibytes(const std::filesystem::path& directory);

// Waits, for a few seconds at most, until a process has finished its background work, so that one
// server's housekeeping does not slow the other's turn.
void await_quiet(int pid);

}  // namespace keelson::bench
