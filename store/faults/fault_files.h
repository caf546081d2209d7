// store/faults/fault_files.h: a file system that fails on demand, drawn from a seed.
#pragma once
#include <chrono>
#include <memory>

#include "store/files.h"

namespace keelson {

// Works on real files, and remembers what has not been synced. Faults reach only what lies under
// one root directory. What the
// root holds at the start counts as durable. Real syncs are skipped, so rounds are quick. Callable
// from any thread.
class FaultFiles {
 public:
  virtual ~FaultFiles() = default;
  [[nodiscard]] virtual Files files() = 0;

  // Cuts the power once `operations` more changes have been made; zero is now. From then on every
  // change fails.
  virtual void cut_power_after(uint64_t operations) = 0;
  [[nodiscard]] virtual bool has_power() const = 0;
  // Leaves the files as a power cut might have: each unsynced sector and directory entry is kept,
  // dropped or torn. Close everything first. Afterwards the file system works again.
  [[nodiscard]] virtual Result<> restore_power() = 0;
  // The same, but the power stays off, so a store may still be open: for a process that then dies.
  [[nodiscard]] virtual Result<> lose_unsynced() = 0;
  // Writes, syncs, creations, renames and removals so far.
  [[nodiscard]] virtual uint64_t operations() const = 0;

  // The next `count` syncs of files whose path contains `name` fail.
  virtual void fail_syncs(int count, std::string name = {}) = 0;
  // While held, syncs wait.
  virtual void hold_syncs(bool held) = 0;
  [[nodiscard]] virtual int waiting_syncs() const = 0;
  // Files may grow by this much more before the disk is full. Removing files makes room.
  virtual void set_free_bytes(uint64_t bytes) = 0;
};

[[nodiscard]] std::shared_ptr<FaultFiles> make_fault_files(const Path& root, uint64_t seed);

// Inverts one bit of a real file.
[[nodiscard]] Result<> flip_bit(const Path& path, uint64_t offset, int bit = 0);

}  // namespace keelson
