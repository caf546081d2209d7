// tests/support/cluster/etcd_cluster.h: three real etcd members on loopback, ready once
// constructed.
#pragma once
#include <array>
#include <memory>

#include "api/remote/remote_kv.h"
#include "tests/support/child.h"

namespace keelson::test {

class EtcdCluster {
 public:
  static constexpr size_t size = 3;

  explicit EtcdCluster(std::vector<std::string> flags = {});

  void start(size_t member);  // Again, without waiting.
  // Returns when every member serves.
  void await_health() const;
  // Kills the members, and starts new ones on what `etcdutl snapshot restore` makes with `flags`.
  void restore(const std::filesystem::path& snapshot, const std::vector<std::string>& flags);

  [[nodiscard]] Child& child(size_t member) { return *members_.at(member).child; }
  [[nodiscard]] size_t leader() const;
  [[nodiscard]] std::string address(size_t member) const;  // HOST:PORT
  [[nodiscard]] std::string url() const;                   // For --store.
  // It tries `first` first.
  [[nodiscard]] std::unique_ptr<Kv> connect(size_t first = 0, remote::Options options = {}) const;
  [[nodiscard]] Command etcdctl(size_t member, std::vector<std::string> words) const;

 private:
  struct Member {
    int client_port = free_port();
    int peer_port = free_port();
    std::unique_ptr<Child> child;
  };

  [[nodiscard]] std::vector<std::string> identity_flags(size_t member) const;

  ScratchDir scratch_;
  std::vector<std::string> flags_;
  std::array<Member, size> members_;
};

// For tests that take no member down: a busy machine then causes no election.
[[nodiscard]] std::vector<std::string> patient_etcd_flags();
// What docs/high-availability.md gives to `etcdutl snapshot restore`.
[[nodiscard]] std::vector<std::string> safe_restore_flags();

}  // namespace keelson::test
