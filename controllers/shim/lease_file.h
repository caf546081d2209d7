// controllers/shim/lease_file.h: how a node tells its shims how long they may run.
//
// One file serves the whole machine, and a shim reads it only when the time that it knows has come,
// so a renewal costs one write however many programs run. Times are on CLOCK_BOOTTIME, which nobody
// can set and which counts a suspend. The file is overwritten in place and never synced: it means
// nothing after a reboot, and a full disk must not stop a renewal.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace keelson::shim {

[[nodiscard]] std::int64_t boot_millis();

struct LeaseRecord {
  std::int64_t since_ms = 0;  // It has been held without a break from here.
  std::int64_t until_ms = 0;
  std::int64_t grace_ms = 0;  // By this much later, fenced programs must have been killed.
};

// On failure errno says why.
[[nodiscard]] bool write_lease(const std::string& path, const LeaseRecord& lease);
// Nothing if it is missing, damaged, or from another boot.
[[nodiscard]] std::optional<LeaseRecord> read_lease(const std::string& path);

}  // namespace keelson::shim
