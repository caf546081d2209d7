#include "tests/support/cluster/instances.h"

#include <set>

#include "api/client/remote_client.h"
#include "tools/drill/features/cluster/object_load.h"

namespace keelson::test {

Instances::Instances(const std::string& store_url, size_t count,
                     const std::vector<std::string>& flags) {
  for (size_t index = 0; index < count; ++index) {
    std::vector<std::string> all = {"--store", store_url, "--node-name", fmt::format("i{}", index)};
    all.insert(all.end(), flags.begin(), flags.end());
    planes_.emplace_back(std::move(all));
  }
}

Instances::~Instances() {
  for (Plane& plane : planes_) {
    if (plane.child().running()) ::kill(plane.child().pid(), SIGCONT);
    if (testing::Test::HasFailure())
      fmt::print(stderr, "{}:\n{}", plane.url(), plane.child().err());
  }
}

size_t Instances::await_leader() {
  std::set<std::string> leaders;
  const auto agree = [&] {
    leaders.clear();
    for (const Plane& plane : planes_) {
      const auto connection = must(client::Connection::open({.data_dir = plane.data_dir()}));
      const Json status = connection->call({.target = "/keelson/v1/status"}).value_or(Json());
      const Json& instances = resource::member(status, "instances");
      if (instances.size() != planes_.size() || status_of(plane, "", "/readyz") != 200)
        return false;
      const auto leader = std::ranges::find(
          instances, true, [](const Json& one) { return one["leader"].get<bool>(); });
      if (leader == instances.end()) return false;
      leaders.insert((*leader)["name"].get<std::string>());
    }
    return leaders.size() == 1;
  };
  if (!eventually(agree)) throw std::runtime_error("the instances do not agree on a leader");
  return std::stoul(leaders.begin()->substr(1));
}

std::unique_ptr<resource::Client> Instances::client(size_t first) {
  client::Target target{.tls = {.ca_pem = read_file(planes_[0].ca_file())},
                        .token = planes_[0].token()};
  for (size_t step = 0; step < planes_.size(); ++step) {
    target.servers.push_back(planes_[(first + step) % planes_.size()].url());
  }
  return client::make_client(must(client::Connection::open(target)));
}

int status_of(const Plane& plane, const std::string& token, const std::string& path) {
  const auto reply = plane.http(token)->send({.target = path});
  return reply ? reply->status : 0;
}

std::string create_token(const Plane& plane, const std::string& name) {
  const auto connection = must(client::Connection::open({.data_dir = plane.data_dir()}));
  return must(connection->post("/keelson/v1/tokens", {{"name", name}, {"role", "view"}}))["token"];
}

bool reconciles(resource::Client& client, std::chrono::milliseconds limit) {
  drill::ReconcileProbe probe;
  return eventually([&] { return probe.poll(client).has_value(); }, limit);
}

resource::Type process_type() { return {"keelson.dev", "v1", "processes"}; }

int ready_pid(resource::Client& client, const std::string& name) {
  const Json process = client.get({process_type(), "default", name}).value_or(Json());
  for (const Json& condition : resource::member(process, "status", "conditions")) {
    if (condition["type"] == "Ready" && condition["status"] == "True")
      return process["status"]["pid"];
  }
  return 0;
}

int start_sleeper(resource::Client& client, const std::string& name, const std::string& more_spec) {
  must(
      client.create(process_type(),
                    named(name, fmt::format("spec: {{command: [sleep, '1000'], {}}}", more_spec))));
  int pid = 0;
  if (eventually([&] { return (pid = ready_pid(client, name)) != 0; })) return pid;
  throw std::runtime_error("it did not start: " +
                           must(client.get({process_type(), "default", name})).dump());
}

}  // namespace keelson::test
