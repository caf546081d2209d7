// store/faults/unsynced_data.h: what a power cut can do to the unsynced bytes of one file.
#pragma once
#include <map>
#include <random>

#include "store/descriptor.h"
#include "store/result.h"

namespace keelson::faults {

// Holds the file open, so renames do not matter. The caller guards it.
class UnsyncedData {
 public:
  // The file as it is now counts as durable.
  explicit UnsyncedData(Descriptor file);

  // Call before the bytes change.
  void note_write(uint64_t offset, uint64_t size);
  // Picks a length for the file, and keeps, drops or garbles each sector that was written. Bytes
  // that were synced and not written again never change, even in a torn sector.
  [[nodiscard]] Result<> lose_some(std::mt19937_64& random);

 private:
  struct Sector {
    uint64_t first = UINT64_MAX;  // The span that was written, as offsets in the file.
    uint64_t end = 0;
    std::string durable;
  };

  [[nodiscard]] uint64_t size() const;

  Descriptor file_;
  uint64_t durable_size_;
  std::map<uint64_t, Sector> sectors_;
};

}  // namespace keelson::faults
