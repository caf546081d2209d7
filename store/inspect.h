// store/inspect.h: reads a stopped store, whole or damaged, without changing a byte of it.
#pragma once
#include "store/store.h"

namespace keelson {

struct InspectOptions {
  Path path;             // The store's own directory: see `store_path`. The caller holds the lock.
  bool salvage = false;  // Go on past damage, and report it.
  Files files;
};

// Revisions `first` to `last` were acknowledged, or may have been, and cannot be read.
struct Loss {
  Revision first;
  Revision last;
  std::string cause;
};

// For one thread at a time.
class StoppedStore {
 public:
  virtual ~StoppedStore() = default;
  [[nodiscard]] virtual uint64_t store_id() const = 0;
  [[nodiscard]] virtual Revision floor() const = 0;
  // The highest revision known to have been given out. Above the view's if the log's end is lost.
  [[nodiscard]] virtual Revision acknowledged() const = 0;
  // The latest state that can be read.
  [[nodiscard]] virtual const View& view() const = 0;
  // As `Store::changes`.
  [[nodiscard]] virtual Result<Changes> changes(Revision from, const KeyRange& keys,
                                                size_t max_bytes) const = 0;
  [[nodiscard]] virtual std::vector<Run> runs() const = 0;
  // Empty unless salvaging.
  [[nodiscard]] virtual const std::vector<Loss>& losses() const = 0;
  // Reads every file against its checksums, and the saved index against the records.
  [[nodiscard]] virtual Result<> verify() const = 0;
};

// Without `salvage`, refuses what `open_store` would refuse.
[[nodiscard]] Result<std::unique_ptr<StoppedStore>> inspect_store(const InspectOptions& options);

}  // namespace keelson
