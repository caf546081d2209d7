// The same seeded operations go to Keelson and to kube-apiserver. After each one, the status codes,
// the answers and the stored objects, with their field ownership, must be equal.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "tests/peers/differential/operations.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

constexpr int steps_per_object = 20;

// Drops what each server makes up for itself: uids, versions and times.
Json comparable(Json object) {
  Json& metadata = object["metadata"];
  for (const char* name : {"uid", "resourceVersion", "creationTimestamp"}) metadata.erase(name);
  if (metadata.contains("deletionTimestamp"))
    metadata["deletionTimestamp"] = "2027-01-01T00:00:00Z";
  if (!metadata.contains("managedFields")) return object;
  std::map<std::string, Json> entries;  // the order depends on the times
  for (Json& entry : metadata["managedFields"]) {
    entry.erase("time");
    entries[fmt::format("{} {} {}", entry.value("manager", ""), entry.value("operation", ""),
                        entry.value("subresource", ""))] = entry;
  }
  metadata["managedFields"] = entries;
  return object;
}

// All that a client can learn from one operation.
Json observe(const ApiServer& server, Call call, const std::string& path, std::string& version) {
  if (call.body.is_object() &&
      call.body["metadata"].value("resourceVersion", "") == present_version) {
    call.body["metadata"]["resourceVersion"] = version;
  }
  const Answer answer = server.send(call);
  Json seen{{"code", answer.code}};
  if (answer.body.value("kind", "") != "Status") {
    seen["answer"] = comparable(answer.body);
    seen["warnings"] = answer.warnings;
  } else if (!answer.ok()) {
    seen["reason"] = answer.body.value("reason", "");
    std::set<std::string> causes;
    for (const Cause& cause : answer.causes()) {
      // Only Keelson gives a cause for a JSON patch that fails.
      if (cause.field != "patch") causes.insert(cause.field + ": " + cause.message);
    }
    seen["causes"] = causes;
  }
  const Answer stored = server.send({"GET", path});
  seen["stored"] = stored.ok() ? comparable(stored.body) : Json();
  seen["new_version"] =
      std::exchange(version, stored.resource_version()) != stored.resource_version();
  return seen;
}

// When an apply takes the last key or item out of something that stays owned, kube-apiserver makes
// it null, which it then stores or refuses. Keelson leaves it empty.
bool only_kubernetes_made_null(const Call& call, const Json& keelson, const Json& kubernetes) {
  if (call.content_type != apply_patch_type) return false;
  for (const Json& cause : kubernetes.value("causes", Json::array())) {
    if (cause.get<std::string>().ends_with(R"(: "null")")) return true;
  }
  return std::ranges::any_of(Json::diff(keelson, kubernetes), [&](const Json& change) {
    const Json::json_pointer place(change["path"].get<std::string>());
    return change["op"] == "replace" && change["value"].is_null() && keelson.at(place).empty();
  });
}

void compare_servers(const Subject& subject, int objects) {
  const std::uint64_t first_seed = seed();
  std::set<int> codes;
  int compared = 0;
  for (int index = 0; index < objects; ++index) {
    Operations operations(subject, fmt::format("object-{}", index), (first_seed * 1000) + index);
    std::array<std::string, 2> versions;
    Json current;
    for (int step = 0; step < steps_per_object; ++step) {
      const Call call = operations.next(current);
      const Json keelson = observe(servers()[0], call, operations.path(), versions[0]);
      Json kubernetes = observe(servers()[1], call, operations.path(), versions[1]);
      // kube-apiserver also makes a version when it first stores a default that it had only served.
      if (kubernetes["stored"] == current) kubernetes["new_version"] = false;
      if (only_kubernetes_made_null(call, keelson, kubernetes)) break;
      ++compared;
      if (keelson != kubernetes) {
        ADD_FAILURE() << call.method << ' ' << call.target << ' ' << call.content_type
                      << "\nbody: " << call.body << "\nbefore: " << current
                      << "\ncodes: " << keelson["code"] << " from Keelson, " << kubernetes["code"]
                      << "\nfrom Keelson's outcome to kube-apiserver's: "
                      << Json::diff(keelson, kubernetes);
        break;
      }
      current = keelson["stored"];
      codes.insert(keelson["code"].get<int>());
    }
  }
  fmt::print("compared {} operations\n", compared);
  EXPECT_GT(compared, objects * steps_per_object / 2);
  for (const int code : {200, 201, 404, 409, 422}) {
    EXPECT_TRUE(codes.contains(code)) << "no operation was answered with " << code;
  }
}

TEST(BothServers, treat_a_custom_kind_alike) {
  const Subject things{"rich.test/v1", "Thing", "/apis/rich.test/v1/things"};
  for (const ApiServer& server : servers()) {
    ASSERT_TRUE(server.send({"POST", definitions_path, rich_definition("rich.test")}).ok());
    server.await_kind(things.collection);
  }
  compare_servers(things, 60);
}

TEST(BothServers, treat_config_maps_alike) {
  compare_servers({"v1", "ConfigMap", "/api/v1/namespaces/default/configmaps"}, 20);
}

TEST(BothServers, treat_secrets_alike) {
  compare_servers({"v1", "Secret", "/api/v1/namespaces/default/secrets"}, 20);
}

TEST(BothServers, treat_leases_alike) {
  compare_servers(
      {"coordination.k8s.io/v1", "Lease", "/apis/coordination.k8s.io/v1/namespaces/default/leases"},
      20);
}

}  // namespace
}  // namespace keelson::test
