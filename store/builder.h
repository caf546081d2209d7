// store/builder.h: writes a whole new store from existing keys, as a restore does.
#pragma once
#include "store/store.h"

namespace keelson {

struct BuildOptions {
  Path path;              // The new store's own directory, such as `D/store.new`. Must not exist.
  uint64_t store_id = 0;  // Zero draws a new one.
  Revision above;         // The highest revision known to have been given out, anywhere.
  Files files;
  std::shared_ptr<Clock> clock = system_clock();
};

// Each key gets a new revision of its own, above `above` and the clock, in the order of the calls.
// Nothing older can be read or watched. For one thread at a time.
class StoreBuilder {
 public:
  virtual ~StoreBuilder() = default;
  // Keeps all of `entry` but its `mod_revision`. A key may be added only once.
  [[nodiscard]] virtual Result<> add(const Entry& entry) = 0;
  // The lease cannot be renewed, and expires one TTL after the store opens. A lease that a key
  // names and that is never added gets `min_lease_ttl`.
  virtual void add_lease(LeaseId id, std::chrono::seconds ttl) = 0;
  virtual void add_setting(std::string name, std::string value) = 0;
  // Makes all that is inside `path` durable, and returns the head. The caller renames it.
  [[nodiscard]] virtual Result<Revision> finish() = 0;
};

[[nodiscard]] Result<std::unique_ptr<StoreBuilder>> build_store(BuildOptions options);

}  // namespace keelson
