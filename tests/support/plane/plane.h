// tests/support/plane/plane.h: a real `keelson serve` on loopback, ready once constructed.
#pragma once
#include <memory>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "api/client/connection.h"
#include "api/resource/client.h"
#include "tests/support/child.h"

namespace keelson::test {

// Destroying it deletes every Process first, since they would outlive the server.
class Plane {
 public:
  explicit Plane(std::vector<std::string> flags = {});
  ~Plane();
  Plane(const Plane&) = delete;
  Plane& operator=(const Plane&) = delete;

  // Starts it again, on the same port and directory.
  void start(std::map<std::string, std::string> environment = {});
  int stop(int signal = SIGTERM) { return child_->stop(signal); }

  [[nodiscard]] Child& child() { return *child_; }
  [[nodiscard]] const ScratchDir& scratch() const { return scratch_; }  // For the test's own files.
  [[nodiscard]] std::filesystem::path data_dir() const { return scratch_ / "data"; }
  [[nodiscard]] std::filesystem::path kubeconfig() const { return data_dir() / "admin.kubeconfig"; }
  [[nodiscard]] std::filesystem::path ca_file() const { return data_dir() / "credentials/ca.crt"; }
  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string token() const;  // The admin's.

  // `keelson WORDS --data-dir D`, with the flag before any "--".
  [[nodiscard]] Command keelson(std::vector<std::string> words, std::string input = {}) const;
  // Needs the peers.
  [[nodiscard]] Command kubectl(const std::vector<std::string>& words,
                                std::string input = {}) const;
  // `keelson apply -f -`, which must succeed.
  void apply(std::string manifests) const;

  // As the admin, over HTTPS.
  [[nodiscard]] std::shared_ptr<client::Connection> connection() const;
  [[nodiscard]] std::unique_ptr<resource::Client> client() const;
  // Over HTTPS with any token, or with none.
  [[nodiscard]] std::unique_ptr<net::HttpClient> http(const std::string& bearer) const;

 private:
  void delete_processes();

  ScratchDir scratch_;
  int port_ = free_port();
  std::vector<std::string> flags_;
  std::unique_ptr<Child> child_;
};

}  // namespace keelson::test
