// tools/drill/steps/instruments.h: a server whose disk and clock the drill controls.
//
// The drill writes the settings to a file in the actor's directory. The server reads it as it
// starts and every few milliseconds after, and answers with the serial number that is in force. So
// a full disk or a wrong clock outlasts a restart, as a real one does.
#pragma once
#include "tools/drill/engine/registry.h"

namespace keelson {
struct PlaneOptions;
}

namespace keelson::drill {

// In a server's environment: the directory of its settings.
inline constexpr const char* instruments_variable = "KEELSON_DRILL_INSTRUMENTS";

struct Instruments {
  // Read at the start only.
  bool passive = false;
  bool faulty_disk = false;  // The store is on FaultFiles.
  std::uint64_t seed = 0;
  std::string world;  // For an embedder's controllers.

  std::uint64_t serial = 0;
  std::int64_t clock_offset_micros = 0;
  bool disk_full = false;
  std::uint64_t disk_capacity = 0;  // What the store's files took up when it became full.
  // The power fails after this many more changes to files, and the process dies. Negative is never.
  std::int64_t cut_after = -1;

  [[nodiscard]] Result<> write(const Path& directory) const;
  [[nodiscard]] bool is_in_force(const Path& directory) const;
};

[[nodiscard]] std::uint64_t bytes_below(const Path& directory);

// In the server's process, which follows the settings from then on.
[[nodiscard]] Result<> fit_instruments(const Path& directory, const Registry& registry,
                                       PlaneOptions& options);

}  // namespace keelson::drill
