// api/resource/engine.h: the resource layer in terms of stored bytes. The in-process Client and the
// HTTP API both stand on it, and every call checks the caller's role.
#pragma once

#include <memory>

#include "api/resource/caller.h"
#include "api/resource/catalog.h"
#include "api/resource/committer.h"
#include "api/resource/registry.h"
#include "api/resource/scan.h"
#include "api/resource/stream.h"

namespace keelson::resource {

// Callable from any thread that may wait for a read of the Kv.
class Engine {
 public:
  Engine(Kv& kv, std::unique_ptr<Catalog> catalog, RegistryOptions options);

  [[nodiscard]] Catalog& catalog() { return *catalog_; }
  [[nodiscard]] WallTime now() const { return options_.now(); }
  // Whether a get() takes only microseconds.
  [[nodiscard]] bool reads_are_quick() const { return kv_.is_embedded(); }
  [[nodiscard]] Reply<> check_version(Revision version);

  [[nodiscard]] Reply<Entry> get(const Caller& caller, const Kind& kind, const Ref& ref,
                                 Subresource part);
  [[nodiscard]] Reply<Scan> list(const Caller& caller, const KindPtr& kind,
                                 const Selection& selection, const ListOptions& options);
  [[nodiscard]] Reply<std::unique_ptr<Stream>> watch(const Caller& caller, Served served,
                                                     const Selection& selection,
                                                     StreamOptions options);
  void commit(const Caller& caller, Commit commit, Wanted wanted, Committed done);

 private:
  Kv& kv_;
  RegistryOptions options_;
  std::unique_ptr<Catalog> catalog_;
  LabelMemory labels_;
  Committer committer_;
};

}  // namespace keelson::resource
