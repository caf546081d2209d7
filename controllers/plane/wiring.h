// controllers/plane/wiring.h: how a built-in feature becomes part of a control plane.
//
// Each feature has one function, in a file of its own. It is called before the store is open, and
// also for a runtime that only plans, so it must start nothing and touch nothing. What needs the
// store or the network goes in `on_start`, which a runtime that only plans never calls.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <typeindex>
#include <vector>

#include "api/net/http_client.h"
#include "api/resource/checks.h"
#include "api/rest/api.h"
#include "controllers/leader/leadership.h"
#include "controllers/plane/control_plane.h"
#include "controllers/plane/preview_route.h"

namespace keelson::access {
class Access;
}

namespace keelson::plane {

// A route answers `path` itself and everything below it. Only admins reach paths under /keelson/,
// unless `Access` has been told otherwise.
struct Route {
  enum class Where {
    here,
    // Another instance passes the request on with the caller's credentials, once, and gives 503 if
    // there is no leader. Request and reply are each held whole. The handler must still ask for the
    // term itself before it promises anything.
    leader,
  };
  std::string path;
  net::Handler handle;
  Where where = Where::here;
};

// The control plane, once the store is open and the port is bound, and before any controller runs
// or any request is served. What it refers to outlives every `on_stop`; it does not itself.
struct Starting {
  resource::Client& client;  // In process, as an admin. Its writes are guarded by no term.
  resource::Registry& registry;
  access::Access& access;
  std::string url;  // At which other machines reach this instance. Empty with only a Unix socket.
  // The authority, and an admin's credentials, for calling another instance at its `url`.
  net::HttpClientOptions peer_options;

  // For the feature to add to.
  rest::ApiOptions api = {};
  std::vector<Route> routes = {};
  std::vector<std::function<std::string()>> metrics = {};  // In Prometheus's text format.
  std::vector<PreviewPart> previews = {};
  // Each is called with true before a rewind's first write, and with false after its last. The
  // controllers are paused at both times.
  std::vector<std::function<void(bool)>> around_rewind = {};
};

class Wiring {
 public:
  Wiring(const PlaneOptions& chosen, const leader::Leadership& leading)
      : options(chosen), leadership(leading) {}

  // Both outlive the controllers. `data_dir` is absolute, and `node_name` is set under a shared
  // store.
  const PlaneOptions& options;
  const leader::Leadership& leadership;

  // Gets passes only during this instance's terms, and each of its writes is guarded by the term.
  void on_leader(std::shared_ptr<controllers::Reconciler> controller);
  // Runs on every instance, for that instance's own machine.
  void on_every_machine(std::shared_ptr<controllers::Reconciler> controller);

  // Of kinds that no controller defines, and what the server must refuse beyond any kind's schema.
  std::vector<resource::Json> definitions;
  resource::Checks checks;

  // Called in the order given.
  void on_start(std::function<Result<>(Starting&)> start) { starts.push_back(std::move(start)); }
  // Called in reverse order, once no request is being served and no controller runs, while the
  // store is still open; also if the start failed or never came.
  void on_stop(std::function<void()> stop) { stops.push_back(std::move(stop)); }

  // Keeps `part` until after the stops, and lets the features that are wired later find it.
  template <typename T>
  void offer(std::shared_ptr<T> part) {
    parts[typeid(T)] = std::move(part);
  }
  // Null if no feature has offered one.
  template <typename T>
  [[nodiscard]] std::shared_ptr<T> find() const {
    const auto found = parts.find(typeid(T));
    return found == parts.end() ? nullptr : std::static_pointer_cast<T>(found->second);
  }

  // What the features have given, for the control plane to take.
  std::map<std::type_index, std::shared_ptr<void>> parts;
  std::vector<std::shared_ptr<controllers::Reconciler>> controllers;
  std::vector<std::string> machine_controllers;  // By name.
  std::vector<std::function<Result<>(Starting&)>> starts;
  std::vector<std::function<void()>> stops;
};

// In the order in which they are called. All but the last need `PlaneOptions::processes`.
[[nodiscard]] Result<> wire_nodes(Wiring& wiring);     // Process, Node and the scheduler.
[[nodiscard]] Result<> wire_agents(Wiring& wiring);    // Joining; logs and exec, on any node.
[[nodiscard]] Result<> wire_sets(Wiring& wiring);      // ProcessSet and Volume.
[[nodiscard]] Result<> wire_services(Wiring& wiring);  // Autoscaler and Service.
[[nodiscard]] Result<> wire_edge(Wiring& wiring);      // Placement and its summaries.

// Deletion, those above, and then the embedder's own controllers.
[[nodiscard]] Result<> wire_all(Wiring& wiring);

}  // namespace keelson::plane
