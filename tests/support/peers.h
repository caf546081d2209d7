// tests/support/peers.h: real etcd and Kubernetes servers on loopback, ready once constructed.
#pragma once
#include <memory>

#include "tests/support/child.h"

namespace keelson::test {

// A server with etcd's flags: `{peer("etcd")}` or `{keelson_binary(), "etcd"}`.
class EtcdServer {
 public:
  EtcdServer(std::vector<std::string> program, const std::filesystem::path& data_dir,
             const std::vector<std::string>& flags = {});

  // Starts it again, on the same port and directory.
  void start(std::map<std::string, std::string> environment = {});
  int stop(int signal = SIGTERM) { return child_->stop(signal); }

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const;
  [[nodiscard]] Child& child() { return *child_; }
  [[nodiscard]] Command etcdctl(const std::vector<std::string>& words) const;

 private:
  int port_ = free_port();
  std::vector<std::string> words_;
  std::unique_ptr<Child> child_;
};

class KubeApiserver {
 public:
  explicit KubeApiserver(const std::string& etcd_url, const std::vector<std::string>& flags = {});

  void start_controller_manager(const std::vector<std::string>& flags = {});

  [[nodiscard]] int port() const { return port_; }
  [[nodiscard]] std::string url() const;
  [[nodiscard]] std::string token() const;
  [[nodiscard]] std::filesystem::path certificate() const { return state_ / "tls.crt"; }
  [[nodiscard]] std::filesystem::path kubeconfig() const { return state_ / "kubeconfig"; }
  [[nodiscard]] Child& child() { return *server_; }
  [[nodiscard]] Child& controller_manager() { return *manager_; }
  [[nodiscard]] Command kubectl(const std::vector<std::string>& words) const;

 private:
  ScratchDir state_;
  int port_ = free_port();
  std::unique_ptr<Child> server_;
  std::unique_ptr<Child> manager_;
};

// kubectl, with its cache beside the kubeconfig.
[[nodiscard]] Command kubectl(const std::filesystem::path& kubeconfig,
                              const std::vector<std::string>& words);

}  // namespace keelson::test
