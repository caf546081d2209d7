#include "tests/support/cluster/etcd_cluster.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tests/support/check.h"

namespace keelson::test {

std::vector<std::string> patient_etcd_flags() { return {"--election-timeout=2500"}; }

std::vector<std::string> safe_restore_flags() {
  return {"--bump-revision", "1000000000", "--mark-compacted"};
}

EtcdCluster::EtcdCluster(std::vector<std::string> flags) : flags_(std::move(flags)) {
  for (size_t member = 0; member < size; ++member) start(member);
  await_health();
}

std::vector<std::string> EtcdCluster::identity_flags(size_t member) const {
  std::string cluster;
  for (size_t each = 0; each < size; ++each) {
    cluster += fmt::format("{}m{}=http://127.0.0.1:{}", each > 0 ? "," : "", each,
                           members_[each].peer_port);
  }
  const std::string name = fmt::format("m{}", member);
  return {
      "--name=" + name, "--data-dir=" + (scratch_ / name).string(), "--initial-cluster=" + cluster,
      fmt::format("--initial-advertise-peer-urls=http://127.0.0.1:{}", members_[member].peer_port)};
}

void EtcdCluster::start(size_t member) {
  Command command{
      {peer("etcd"), "--listen-client-urls=http://" + address(member),
       "--advertise-client-urls=http://" + address(member),
       fmt::format("--listen-peer-urls=http://127.0.0.1:{}", members_[member].peer_port)}};
  std::ranges::copy(identity_flags(member), std::back_inserter(command.words));
  std::ranges::copy(flags_, std::back_inserter(command.words));
  members_[member].child.reset();
  members_[member].child = std::make_unique<Child>(command);
}

void EtcdCluster::await_health() const {
  for (size_t member = 0; member < size; ++member) {
    const auto kv = must(remote::make_kv(
        {.endpoints = must(remote::parse_endpoints("etcd://" + address(member), false)),
         .request_timeout = std::chrono::minutes(2)}));
    must(kv->get("health"));
  }
}

void EtcdCluster::restore(const std::filesystem::path& snapshot,
                          const std::vector<std::string>& flags) {
  for (Member& member : members_) member.child.reset();
  for (size_t member = 0; member < size; ++member) {
    std::filesystem::remove_all(scratch_ / fmt::format("m{}", member));
    Command command{{peer("etcdutl"), "snapshot", "restore", snapshot}};
    std::ranges::copy(identity_flags(member), std::back_inserter(command.words));
    std::ranges::copy(flags, std::back_inserter(command.words));
    run_ok(command);
  }
  for (size_t member = 0; member < size; ++member) start(member);
  await_health();
}

size_t EtcdCluster::leader() const {
  size_t member = 0;
  const bool found = eventually([&] {
    member = (member + 1) % size;
    const auto status = nlohmann::json::parse(
        run_ok(etcdctl(member, {"endpoint", "status", "-wjson"})))[0]["Status"];
    return status.value("leader", uint64_t{0}) == status["header"]["member_id"].get<uint64_t>();
  });
  if (!found) throw std::runtime_error("etcd has no leader");
  return member;
}

std::string EtcdCluster::address(size_t member) const {
  return fmt::format("127.0.0.1:{}", members_.at(member).client_port);
}

std::string EtcdCluster::url() const {
  return fmt::format("etcd://{},{},{}", address(0), address(1), address(2));
}

std::unique_ptr<Kv> EtcdCluster::connect(size_t first, remote::Options options) const {
  options.endpoints = must(remote::parse_endpoints(url(), false));
  std::ranges::rotate(options.endpoints, options.endpoints.begin() + static_cast<ptrdiff_t>(first));
  return must(remote::make_kv(options));
}

Command EtcdCluster::etcdctl(size_t member, std::vector<std::string> words) const {
  words.insert(words.begin(), {peer("etcdctl"), "--endpoints=" + address(member),
                               "--dial-timeout=30s", "--command-timeout=60s"});
  return {std::move(words)};
}

}  // namespace keelson::test
