// controllers/testkit/scratch_store.h: a real store and resource layer in a temporary directory.
#pragma once
#include <memory>
#include <vector>

#include "api/kv/kv.h"
#include "api/resource/registry.h"
#include "controllers/testkit/forwarding_client.h"
#include "watch/hub.h"

namespace keelson::controllers {

// Its client is callable from any thread. Destroying it removes the directory.
class ScratchStore {
 public:
  [[nodiscard]] static Result<std::unique_ptr<ScratchStore>> open(
      resource::RegistryOptions options);
  ~ScratchStore();

  // The same client before and after a restore.
  [[nodiscard]] resource::Client& client() { return forwarder_; }
  [[nodiscard]] Store& store() { return *store_; }

  // Returns the backup's number.
  [[nodiscard]] Result<int> backup();
  // No call or watch may be open.
  [[nodiscard]] Result<> restore(int backup);

 private:
  ScratchStore(Path directory, resource::RegistryOptions options);
  [[nodiscard]] Result<> open_layers();
  void close_layers();
  [[nodiscard]] Path backup_path(int backup) const;

  const Path directory_;
  Files files_;  // Makes no real syncs, which would be most of a test's time.
  const resource::RegistryOptions options_;
  int backups_ = 0;
  std::unique_ptr<Store> store_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<Kv> kv_;
  std::unique_ptr<resource::Registry> registry_;
  std::unique_ptr<resource::Client> client_;
  ForwardingClient forwarder_;
};

}  // namespace keelson::controllers
