// tests/support/fleet/edge_site.h: a real `keelson edge`, ready once constructed.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "tests/support/fleet/manifests.h"
#include "tests/support/plane/plane.h"

namespace keelson::test::fleet {

// Destroying it deletes every Process first, since they would outlive the server.
class EdgeSite {
 public:
  // `hubs` is the value of --hub.
  EdgeSite(std::string hubs, const std::string& token);
  ~EdgeSite();
  EdgeSite(const EdgeSite&) = delete;
  EdgeSite& operator=(const EdgeSite&) = delete;

  void start(const std::vector<std::string>& flags = {});
  int stop(int signal = SIGTERM) { return child_->stop(signal); }

  [[nodiscard]] Child& child() { return *child_; }
  [[nodiscard]] std::filesystem::path data_dir() const { return scratch_ / "data"; }
  // `keelson WORDS --data-dir D`.
  [[nodiscard]] Command keelson(std::vector<std::string> words, std::string input = {}) const;
  [[nodiscard]] std::unique_ptr<resource::Client> client() const;
  // The reason in the Ready condition of its Uplink.
  [[nodiscard]] std::string standing() const;

 private:
  ScratchDir scratch_;
  std::string hubs_;
  std::unique_ptr<Child> child_;
};

[[nodiscard]] resource::Type own_type(const std::string& plural);
// Null if there is none.
[[nodiscard]] Json find_object(resource::Client& client, const resource::Ref& ref);
// Of a cluster-scoped object of Keelson's own.
[[nodiscard]] Json status_of(resource::Client& client, const std::string& plural,
                             const std::string& name);
// Empty if it has no Ready condition.
[[nodiscard]] std::string ready_reason(const Json& status);
// For `keelson apply -f -`.
[[nodiscard]] std::string documents(const std::vector<Json>& objects);

}  // namespace keelson::test::fleet
