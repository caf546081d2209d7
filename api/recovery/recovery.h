// api/recovery/recovery.h: what a server runs beside its store so that it can go back in time.
//
// It runs the archiver, finishes an interrupted rewind, and serves backup, rewind and history to
// the store's owner.
#pragma once
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "store/archive/archiver.h"

namespace keelson::net {
class Exchange;
}

namespace keelson {

// Every route starts with this. They read and write everything, so only the owner may reach them.
constexpr std::string_view recovery_routes = "/keelson/v1/recovery/";

// GET gives what `keelson status` shows, as JSON. It is the owner's too.
constexpr std::string_view status_path = "/keelson/v1/status";

struct RecoveryOptions {
  ArchiveOptions archive;  // With no directory, there is no archive.
  // Called with true before a rewind's first write and with false after its last, so that
  // controllers need never act on a state that is half rewound. It may block.
  std::function<void(bool rewinding)> around_rewind;
};

// Callable from any thread. The store must outlive it. Destroying it breaks off the requests in
// progress, lets a rewind that has begun to write finish, and ships the last commits.
class Recovery {
 public:
  virtual ~Recovery() = default;

  // Serves a request under `recovery_routes`, on a thread of its own. It checks no credentials.
  virtual void handle(std::shared_ptr<net::Exchange> exchange) = 0;

  // Why the archive is failing or behind. It belongs in health checks, but not in those for
  // liveness or readiness: the store is still serving.
  [[nodiscard]] virtual Result<> health() const = 0;
  // In Prometheus's text format, to append to the server's own.
  [[nodiscard]] virtual std::string metrics() const = 0;
  // The store's part of the answer at `status_path`.
  [[nodiscard]] virtual nlohmann::json status() const = 0;
};

// Call it after opening the store, and before anything else uses the store.
[[nodiscard]] Result<std::unique_ptr<Recovery>> start_recovery(Store& store,
                                                               RecoveryOptions options = {});

}  // namespace keelson
