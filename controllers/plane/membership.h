// controllers/plane/membership.h: all that makes a control plane one of several on a shared store.
//
// It holds the way to etcd and this instance's part in the election, and its leader compacts etcd's
// history. docs/high-availability.md is the manual.
#pragma once
#include <deque>
#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <stop_token>
#include <thread>

#include "api/access/sharing.h"
#include "api/net/endpoint.h"
#include "api/net/exchange.h"
#include "controllers/leader/election.h"
#include "controllers/plane/control_plane.h"

namespace keelson::plane {

// Callable from any thread, once it has joined.
class Membership {
 public:
  // Checks the options and fills in `node_name`. It touches neither the directory nor the store.
  // `options` must outlive it. `on_change` is that of the election.
  [[nodiscard]] static Result<std::unique_ptr<Membership>> create(PlaneOptions& options,
                                                                  std::function<void()> on_change);
  explicit Membership(const PlaneOptions& options) : options_(options) {}
  ~Membership() { leave(); }
  Membership(const Membership&) = delete;
  Membership& operator=(const Membership&) = delete;

  // Makes and locks the data directory, and waits for the store.
  [[nodiscard]] Result<> open();
  // The address at which the others reach an instance that listens on `bound`.
  [[nodiscard]] net::Endpoint advertised(net::Endpoint bound) const;
  // The registry must be open.
  [[nodiscard]] Result<> join(const std::string& url);
  // After it, `on_change` is not called again.
  void leave();

  [[nodiscard]] Kv& kv() { return *kv_; }
  [[nodiscard]] leader::Election& election() { return *election_; }
  [[nodiscard]] std::shared_ptr<const access::Sharing> sharing();

  // Answers the health checks, and refuses all but the owner while this instance is out of touch,
  // since its tokens may be out of date. False, with the exchange untouched, for any other request.
  [[nodiscard]] bool screen(const net::ExchangePtr& exchange) const;
  // Refuses etcd's protocol, which etcd itself serves. False for any other request.
  [[nodiscard]] static bool refuse_etcd_protocol(const net::ExchangePtr& exchange);
  [[nodiscard]] std::string metrics() const;
  // Adds to the answer at `status_path`.
  void describe(nlohmann::json& status) const;

 private:
  void keep_house(const std::stop_token& stop);
  void compact_history();

  const PlaneOptions& options_;
  std::optional<net::Endpoint> advertise_;
  std::unique_ptr<FileLock> lock_;
  std::stop_source leaving_;
  std::unique_ptr<Kv> kv_;
  std::unique_ptr<Kv> election_kv_;  // Its calls wait behind no others, and give up sooner.
  std::unique_ptr<leader::Election> election_;
  std::string url_;
  std::string origin_;  // See `read_origin`.
  // The housekeeper's: when the store was known to have reached each revision.
  std::deque<std::pair<std::chrono::steady_clock::time_point, Revision>> milestones_;
  std::jthread housekeeper_;
};

}  // namespace keelson::plane
