#include "tests/peers/differential/servers.h"

#include "tests/support/check.h"
#include "tests/support/peers.h"
#include "tests/support/plane/plane.h"

namespace keelson::test {
namespace {

struct Running {
  ScratchDir scratch;
  EtcdServer etcd{{peer("etcd")}, scratch / "etcd"};
  KubeApiserver kube{etcd.url()};
  Plane plane;
  std::array<ApiServer, 2> servers{
      ApiServer{"Keelson", plane.http(plane.token())},
      ApiServer{"kube-apiserver",
                must(net::HttpClient::create(
                    must(net::Endpoint::parse(kube.url())),
                    {.tls = {.ca_pem = read_file(kube.certificate())},
                     .headers = {{"authorization", "Bearer " + kube.token()}}}))}};
};

class BothServers : public testing::Environment {
 public:
  const Running& running() {
    return running_ ? *running_ : *(running_ = std::make_unique<Running>());
  }
  void TearDown() override { running_.reset(); }

 private:
  std::unique_ptr<Running> running_;
};

auto* const both_servers =
    static_cast<BothServers*>(testing::AddGlobalTestEnvironment(new BothServers));

}  // namespace

schema::Causes Answer::causes() const {
  schema::Causes causes;
  for (const Json& cause : body.value("/details/causes"_json_pointer, Json::array())) {
    causes.push_back(
        {cause.value("reason", ""), cause.value("message", ""), cause.value("field", "")});
  }
  return causes;
}

std::string Answer::resource_version() const {
  return body.value("/metadata/resourceVersion"_json_pointer, "");
}

Answer ApiServer::send(const Call& call) const {
  const net::Response response =
      must(http->send({.method = call.method,
                       .target = call.target,
                       .headers = {{"content-type", call.content_type}},
                       .body = call.body.is_null() ? "" : call.body.dump()}));
  Answer answer{response.status, Json::parse(response.body, nullptr, false), {}};
  if (!answer.body.is_object()) answer.body = {{"message", response.body}};
  response.headers.for_each([&](std::string_view header, std::string_view value) {
    if (header == "warning") answer.warnings.emplace_back(value);
  });
  return answer;
}

void ApiServer::await_kind(const std::string& collection) const {
  // kube-apiserver holds each create for two seconds while a definition is new.
  ASSERT_TRUE(eventually([&] {
    const auto start = std::chrono::steady_clock::now();
    return send({"POST", collection + "?dryRun=All", Json::object()}).code != 404 &&
           std::chrono::steady_clock::now() - start < std::chrono::seconds(2);
  })) << name
      << " does not serve " << collection;
}

const std::array<ApiServer, 2>& servers() { return both_servers->running().servers; }

Json thing_definition(const std::string& group, const Json& schema) {
  const Json version{{"name", "v1"},
                     {"served", true},
                     {"storage", true},
                     {"schema", {{"openAPIV3Schema", schema}}}};
  return {{"apiVersion", "apiextensions.k8s.io/v1"},
          {"kind", "CustomResourceDefinition"},
          {"metadata", {{"name", "things." + group}}},
          {"spec",
           {{"group", group},
            {"scope", "Cluster"},
            {"names", {{"plural", "things"}, {"kind", "Thing"}}},
            {"versions", Json::array({version})}}}};
}

}  // namespace keelson::test
