// api/resource/stage.h: one attempt at a Commit. It reads what the writes need, decides each, and
// makes a transaction that holds only if nothing that it read has changed.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstddef>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "api/resource/catalog.h"
#include "api/resource/change.h"
#include "api/resource/checks.h"
#include "api/resource/decide.h"

namespace keelson::resource {

inline constexpr std::size_t max_object_bytes = std::size_t{1536} * 1024;

// The revisions at which namespaces were seen to be active. They are only hints, since each write
// is guarded by the one that it used. Callable from any thread.
class ActiveNamespaces {
 public:
  [[nodiscard]] Revision find(const std::string& name) const;
  void note(const std::string& name, Revision revision);

 private:
  mutable std::mutex mutex_;
  absl::flat_hash_map<std::string, Revision> revisions_;
};

// For one thread at a time.
class Stage {
 public:
  // With `trust_caches` false, it reads namespaces and definitions from the Kv.
  Stage(Kv& kv, Catalog& catalog, ActiveNamespaces& namespaces, const Checks& checks, WallTime now,
        bool trust_caches);

  // The term and guards first, then writes.
  [[nodiscard]] Reply<> require_term(Revision term);
  [[nodiscard]] Reply<> add(const Guard& guard);
  [[nodiscard]] Reply<> add(const Write& write);
  void drop_parsed_objects();

  [[nodiscard]] bool writes_expiring_objects() const { return writes_expiring_objects_; }
  [[nodiscard]] bool writes_definitions() const { return writes_definitions_; }

  // Each is called once. `lease` is for the objects that expire. A dry run commits at revision
  // zero.
  [[nodiscard]] Txn take_txn(LeaseId lease, bool dry_run);
  [[nodiscard]] std::vector<Change> take_changes(Revision committed);

 private:
  // One key that has been read.
  struct Slot {
    Revision base;       // as it was read; zero if absent
    std::string stored;  // after the writes so far; empty if absent
    bool dirty = false;
    bool expires = false;
    std::size_t last_change = 0;  // the index of the write that made it dirty last
  };

  [[nodiscard]] Reply<> decide_write(const Write& write);
  [[nodiscard]] Reply<> record(const KindPtr& kind, const Write& write, Slot& slot,
                               Decision decision);
  [[nodiscard]] Reply<Slot*> read(const std::string& key);
  [[nodiscard]] Reply<Served> resolve(const Type& type);
  [[nodiscard]] Reply<Served> resolve_staged(const Type& type, const Slot& definition) const;
  [[nodiscard]] Reply<> generate_name(const Write& write, Ref& ref);
  [[nodiscard]] Reply<> check_may_create(const Served& served, const Ref& ref);

  Kv& kv_;
  Catalog& catalog_;
  ActiveNamespaces& namespaces_;
  const Checks& checks_;
  std::string now_;
  bool trust_caches_;

  std::map<std::string, Slot> slots_;
  std::vector<Slot*> written_;               // for each change
  std::map<std::string, Revision> assumed_;  // revisions that came from a cache
  std::map<Type, Served> kinds_;
  std::vector<Change> changes_;
  std::size_t staged_bytes_ = 0;
  bool writes_expiring_objects_ = false;
  bool writes_definitions_ = false;
};

// The ref as it is keyed: with a namespace exactly if the kind has them.
[[nodiscard]] Reply<Ref> locate(const Kind& kind, Ref ref, Subresource part);

}  // namespace keelson::resource
