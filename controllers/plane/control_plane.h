// controllers/plane/control_plane.h: a whole control plane, in this process, on one directory.
//
//   auto plane = ControlPlane::open({.data_dir = "/var/lib/appliance", .controllers = {mine}});
//
// It holds the store, the resource API, the etcd protocol, backups, and the built-in controllers.
#pragma once
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "api/recovery/recovery.h"
#include "api/resource/client.h"
#include "controllers/edge/options.h"
#include "controllers/node/facts.h"
#include "controllers/node/timing.h"
#include "controllers/service/options.h"
#include "controllers/set/drainer.h"
#include "store/store.h"

namespace keelson::controllers {
class Reconciler;
class Runtime;
}  // namespace keelson::controllers

namespace keelson {

class Kv;

// An etcd cluster that holds the state of several instances. See docs/high-availability.md.
struct SharedStore {
  std::string url;  // "etcd://HOST:PORT,HOST:PORT". Empty: the embedded store, in `data_dir`.
  // PEM files. Any of them turns TLS on, as does "etcds://".
  Path ca_file;
  Path cert_file;
  Path key_file;
  // "HOST:PORT" at which other machines reach this instance, if that is not `listen`.
  std::string advertise;
  // How long a silent leader keeps its place.
  std::chrono::seconds leader_timeout{5};
  // The leader compacts all of etcd's history that is older, in place of `PlaneOptions::history`.
  // Zero leaves that to etcd's own flags.
  std::chrono::seconds history = std::chrono::minutes(5);
};

struct PlaneOptions {
  Path data_dir;  // Made if it is missing, and kept at 0700.
  // "HOST:PORT", always with TLS and credentials; port 0 picks one. Empty: only D/keelson.sock.
  std::string listen;
  std::vector<std::string> extra_names;  // More host names and addresses for the certificate.
  Retention history = {.age = std::chrono::hours(24), .bytes = uint64_t{1} << 30};
  ArchiveOptions archive;
  uint64_t memory_budget = 0;  // Bytes. Shrinks the embedded store's buffers to fit; zero does not.
  bool processes = true;       // Serve the Process kind, and run what it declares.
  service::ServiceOptions services = {};
  // The embedder's own. Where several instances share a store, only the leader runs the first list.
  std::vector<std::shared_ptr<controllers::Reconciler>> controllers;
  std::vector<std::shared_ptr<controllers::Reconciler>> machine_controllers;
  set::Drainers drainers = {};  // For ProcessSets that name one in `drain.handler`.
  SharedStore shared_store;
  edge::Options edge;
  // Of this machine's Node. Under a shared store it also names the instance, and empty means the
  // name that the directory had before, or else one made from the host's.
  std::string node_name;
  node::Facts node = {};  // What is left empty is measured.
  node::Timing node_timing = {};
  // Serves every kind, but runs no controller and starts no feature: for looking at a copy.
  bool passive = false;
  // The embedded store's, for injecting faults.
  Files files = {};
  std::shared_ptr<Clock> clock = system_clock();
};

// Callable from any thread. Destroying it stops serving and closes the store; processes go on
// running, and the next opening adopts them.
class ControlPlane {
 public:
  // Returns once requests are being served.
  [[nodiscard]] static Result<std::unique_ptr<ControlPlane>> open(PlaneOptions options);
  virtual ~ControlPlane() = default;

  [[nodiscard]] virtual std::string url() const = 0;     // "https://HOST:PORT", or empty.
  [[nodiscard]] virtual resource::Client& client() = 0;  // In process, as an admin.
  [[nodiscard]] virtual controllers::Runtime& runtime() = 0;
  // For the embedder's own keys. Those under /keelson/ are not theirs to write.
  [[nodiscard]] virtual Kv& kv() = 0;
  // The same with more to it, but only on the embedded store.
  [[nodiscard]] virtual Store& store() = 0;
};

}  // namespace keelson
