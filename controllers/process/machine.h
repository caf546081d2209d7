// controllers/process/machine.h: the runs on this machine, and the shims in charge of them.
//
// Each Process has the directory DATA_DIR/processes/NAMESPACE/NAME. It goes by name, not by uid, so
// one lock keeps a Process from running beside an earlier one of the same name. The directory is
// the truth about what runs; a status is only a report of it.
#pragma once
#include <chrono>
#include <filesystem>
#include <memory>
#include <vector>

#include "controllers/process/launcher.h"
#include "controllers/process/processes.h"
#include "controllers/process/run.h"

namespace keelson::process {

// Callable from any thread, and holds no state. Every change is safe to repeat.
class Machine {
 public:
  [[nodiscard]] static Result<std::shared_ptr<Machine>> open(const ProcessOptions& options);
  Machine(std::filesystem::path root, std::filesystem::path public_dir, Launcher launcher);

  [[nodiscard]] std::filesystem::path directory(const Key& key) const;
  [[nodiscard]] std::filesystem::path files_directory(const Key& key, bool for_other_user) const;

  // These change nothing.
  [[nodiscard]] Result<std::vector<Key>> keys() const;
  [[nodiscard]] Result<bool> is_supervised(const Key& key) const;
  // Leaves out the search for survivors, which asks about every process on the machine.
  [[nodiscard]] Result<Sighting> glance(const Key& key) const;
  [[nodiscard]] Result<Sighting> observe(const Key& key) const;

  // Makes the directory, and removes projected files that are not in `kept_files`.
  [[nodiscard]] Result<> prepare(const Key& key, const std::filesystem::path& kept_files) const;
  // Has a shim carry out `launch`. If `launch.clear`, it returns while survivors are being stopped.
  [[nodiscard]] Result<> launch(const Key& key, shim::Launch launch, const Notes& notes,
                                std::chrono::milliseconds patience) const;
  // Sends a request without waiting for the shim, and returns the connection. `unavailable` if no
  // shim is listening.
  [[nodiscard]] Result<shim::Fd> request(const Key& key, const shim::Request& request) const;
  // Erases the record, logs and files. Only for a Process with nothing running.
  [[nodiscard]] Result<> erase(const Key& key) const;

 private:
  [[nodiscard]] int64_t mark(const Key& key) const;
  void reap_last_shim(const Key& key) const;

  const std::filesystem::path root_;
  const std::filesystem::path public_dir_;
  const std::filesystem::path cgroup_;
  const Launcher launcher_;
};

}  // namespace keelson::process
