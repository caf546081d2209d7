// api/resource/registry.h: the resource layer. It keeps Kubernetes-style objects in a Kv, which
// other registries may share, and which may be rewound under it.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <nlohmann/json.hpp>
#include <vector>

#include "api/resource/caller.h"
#include "api/resource/checks.h"
#include "api/resource/client.h"

namespace keelson {
class Kv;
}

namespace keelson::resource {

struct RegistryOptions {
  // Kinds that are part of the program, such as Process, each as an apiextensions.k8s.io/v1
  // CustomResourceDefinition. They are checked and served like a user's, but are not stored, so
  // users cannot change or delete them, and a new program brings its new schema.
  std::vector<Json> builtin_definitions = {};
  std::chrono::seconds event_ttl = std::chrono::hours(1);
  // For the timestamps in objects.
  std::function<std::chrono::system_clock::time_point()> now = std::chrono::system_clock::now;
  Checks checks = {};
};

class Engine;

// Callable from any thread. The Kv must outlive it, and it must outlive its clients and their
// watches. Its destructor waits for the commits in flight.
class Registry {
 public:
  // Creates the namespace `default` if there is none.
  [[nodiscard]] static Result<std::unique_ptr<Registry>> open(Kv& kv, RegistryOptions options = {});
  ~Registry();

  // A client with the rights of `caller`. Its commit_async() checks and encodes on the calling
  // thread, and waits only for reads.
  [[nodiscard]] std::unique_ptr<Client> client(Caller caller = {"keelson", Role::admin});

  // The same objects as bytes, for servers.
  [[nodiscard]] Engine& engine() { return *engine_; }

 private:
  explicit Registry(std::unique_ptr<Engine> engine);

  std::unique_ptr<Engine> engine_;
};

}  // namespace keelson::resource
