// tools/drill/features/cluster/object_load.h: clients that write and watch objects while instances
// fail, and a probe of whether anyone reconciles.
#pragma once
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "api/resource/client.h"

namespace keelson::drill {

// Makes ConfigMaps. The server names each, so a write that is sent twice shows as two objects with
// one label. For one thread at a time.
class ObjectLoad {
 public:
  using Clients = std::vector<std::shared_ptr<resource::Client>>;

  // Each says what is wrong, or is empty.
  struct Findings {
    std::optional<std::string> lost;
    std::optional<std::string> doubled;
    std::optional<std::string> misled;  // The watcher. It may only be behind.
  };

  // One writer for each client. The first also watches.
  [[nodiscard]] Result<> start(const Clients& clients);
  [[nodiscard]] size_t acknowledged() const;
  void stop_writing() { writers_.clear(); }
  [[nodiscard]] Result<Findings> compare_with(resource::Client& client) const;

 private:
  void write(resource::Client& client, const std::string& label);
  void follow(resource::Client& client, Revision after, const std::stop_token& stop);

  mutable std::mutex mutex_;  // Guards the next two.
  std::set<std::string> acknowledged_;
  std::multiset<std::string> watched_;
  std::vector<std::jthread> writers_;
  std::jthread watcher_;
};

// Leaves an object whose owner is gone, which only the leader's garbage collector deletes.
class ReconcileProbe {
 public:
  // Call it until it succeeds.
  [[nodiscard]] Result<> poll(resource::Client& client);

 private:
  std::optional<resource::Ref> orphan_;
};

}  // namespace keelson::drill
