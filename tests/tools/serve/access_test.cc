// What each kind of token can and cannot do to a real server, on every protocol.
#include <gmock/gmock.h>

#include "api/net/grpc_client.h"
#include "api/proto/kv.pb.h"
#include "api/resource/keys.h"
#include "api/resource/wire.h"
#include "tests/support/check.h"
#include "tests/tools/serve/routes.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using nlohmann::json;
using resource::Write;
using testing::HasSubstr;
using testing::Not;

const std::string password = "correct-horse-battery";
const std::string secrets_url = "/api/v1/namespaces/default/secrets";
const std::string secret_key = resource::keys::of({resource::types::secrets(), "default", "s"});
const std::string map_key = resource::keys::of({resource::types::config_maps(), "default", "c"});
const std::string zero(1, '\0');

class Access : public testing::Test {
 protected:
  Access() {
    plane_.apply(fmt::format(
        "apiVersion: v1\nkind: Secret\nmetadata: {{name: s}}\nstringData: {{password: {}}}\n"
        "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: c}}\n",
        password));
    run_ok(plane_.keelson({"token", "revoke", "revoked"}));
  }

  void expect_refused(const EtcdRoute& route, const std::string& token) {
    for (const Answer& answer :
         {ask_gateway(plane_, token, route), ask_grpc(plane_, token, route)}) {
      EXPECT_TRUE(answer.refused) << route.method << " " << route.request << ": " << answer.text;
    }
  }
  void expect_served(const EtcdRoute& route, const std::string& token) {
    for (const Answer& answer :
         {ask_gateway(plane_, token, route), ask_grpc(plane_, token, route)}) {
      EXPECT_TRUE(answer.succeeded) << route.method << " " << route.request << ": " << answer.text;
    }
  }
  int status_for(const std::string& token) {
    return must(plane_.http(token)->send({.target = "/api/v1/namespaces"})).status;
  }
  json through_gateway(const EtcdRoute& route) {
    return must<json>(plane_.connection()->post("/v3/" + route.gateway, route.request));
  }
  json everything() { return through_gateway(range(keys(zero, zero)))["kvs"]; }

  Plane plane_;
  const std::string admin_ = plane_.token();
  const std::string view_ = make_token(plane_, "viewer", "view");
  const std::string revoked_ = make_token(plane_, "revoked", "admin");
};

std::vector<HttpRoute> http_routes_to_the_secret(Revision version) {
  const std::string one = secrets_url + "/s";
  const std::string unchanged =
      R"({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}})";
  const resource::Commit no_change{
      .writes = {Write::patch({resource::types::secrets(), "default", "s"}, json::object())},
      .dry_run = true};
  return {
      {"GET", one},
      {"GET", one + "/"},
      {"GET", "/api/v1/namespaces/default/%73ecrets/s"},
      {"GET", "//api//v1/namespaces/default/secrets/s"},
      {"GET", secrets_url},
      {"GET", "/api/v1/secrets"},
      {"GET", "/api/v1/secrets?fieldSelector=metadata.name%3Ds&limit=1"},
      {"GET",
       fmt::format("{}?resourceVersion={}&resourceVersionMatch=Exact", secrets_url, version)},
      {"GET",
       secrets_url + "?includeObject=Object",
       "",
       {{"accept", "application/json;as=Table;v=v1;g=meta.k8s.io"}}},
      {"GET",
       one,
       "",
       {{"accept", "application/json;as=PartialObjectMetadata;v=v1;g=meta.k8s.io"}}},
      {"GET", secrets_url + "?watch=true"},
      {"GET", fmt::format("/api/v1/secrets?watch=true&resourceVersion={}", version.previous())},
      {"GET",
       "/api/v1/"
       "secrets?watch=true&sendInitialEvents=true&resourceVersionMatch=NotOlderThan&"
       "allowWatchBookmarks=true"},
      {"PATCH", one + "?dryRun=All", "{}", {{"content-type", "application/merge-patch+json"}}},
      {"PATCH",
       one + "?dryRun=All&fieldManager=m",
       unchanged,
       {{"content-type", "application/apply-patch+yaml"}}},
      {"PUT", one + "?dryRun=All", unchanged},
      {"DELETE", one + "?dryRun=All"},
      {"DELETE", secrets_url + "?dryRun=All"},
      {"POST", "/keelson/v1/commit", resource::wire::encode(no_change).dump()},
      {"POST", "/keelson/v1/plan", R"({"everything": true})"},
      {"GET", "/keelson/v1/recovery/snapshot"},
      {"GET", "/keelson/v1/recovery/history"},
      {"POST", fmt::format("/keelson/v1/recovery/rewind?to_revision={}&dry_run=true", version)},
      // An admin's token would lead there too.
      {"POST", "/keelson/v1/tokens", R"({"name": "another", "role": "admin"})"},
      {"GET", "/keelson/v1/tokens"},
  };
}

std::vector<EtcdRoute> etcd_routes_to_the_secret(Revision version) {
  const json read = {{"request_range", keys(secret_key)}};
  const auto only = [](const json& item) { return json::array({item}); };
  const std::string folder = secret_key.substr(0, secret_key.rfind('/'));
  return {
      range(keys(secret_key)),
      range(keys(secret_key, "", {{"revision", version.value}})),
      range(keys(zero, zero)),
      range(keys("/keelson/", "/keelson0", {{"keys_only", true}, {"sort_target", "VALUE"}})),
      range(keys(map_key, zero, {{"count_only", true}})),
      txn({{"success", only(read)}}),
      txn({{"failure", only(read)}}),
      txn({{"success", only({{"request_txn", {{"success", only(read)}}}})}}),
      // A comparison gives a value away bit by bit.
      txn({{"compare",
            only(keys(secret_key, "",
                      {{"target", "VALUE"}, {"result", "GREATER"}, {"value", "AA=="}}))}}),
      watch(keys(secret_key)),
      watch(keys(zero, zero, {{"start_revision", version.value}, {"prev_kv", true}})),
      {"election/leader",
       "v3electionpb.Election/Leader",
       "v3electionpb.LeaderRequest",
       {{"name", encoded(folder)}}},
      {"election/observe",
       "v3electionpb.Election/Observe",
       "v3electionpb.LeaderRequest",
       {{"name", encoded(folder)}}},
      {"maintenance/snapshot", "etcdserverpb.Maintenance/Snapshot", "etcdserverpb.EmptyRequest",
       json::object()},
      {"maintenance/hashkv", "etcdserverpb.Maintenance/HashKV", "etcdserverpb.HashKVRequest",
       json::object()},
  };
}

// The admin's turn shows that each route is a real one.
TEST_F(Access, every_route_to_a_secret_refuses_a_viewer_a_revoked_token_and_none) {
  const Revision version = resource::resource_version_of(
      must<json>(plane_.client()->get({resource::types::secrets(), "default", "s"})));
  for (const std::string& token : {view_, revoked_, std::string()}) {
    for (const HttpRoute& route : http_routes_to_the_secret(version)) {
      const Answer answer = ask(plane_, token, route);
      EXPECT_TRUE(answer.refused) << route.method << " " << route.target << ": " << answer.text;
      EXPECT_THAT(answer.text, Not(HasSubstr(encoded(password))));
    }
    for (const EtcdRoute& route : etcd_routes_to_the_secret(version)) expect_refused(route, token);
    expect_refused(put(keys(secret_key, "", {{"prev_kv", true}, {"ignore_value", true}})), token);
    expect_refused(delete_range(keys(secret_key, "", {{"prev_kv", true}})), token);
  }
  for (const HttpRoute& route : http_routes_to_the_secret(version)) {
    const Answer answer = ask(plane_, admin_, route);
    EXPECT_TRUE(answer.succeeded) << route.method << " " << route.target << ": " << answer.text;
  }
  for (const EtcdRoute& route : etcd_routes_to_the_secret(version)) expect_served(route, admin_);
}

TEST_F(Access, a_viewer_cannot_reach_a_secret_through_a_process_or_its_events) {
  run_ok(plane_.keelson({"apply", "--wait", "-f", "-"},
                        "{apiVersion: keelson.dev/v1, kind: Process, metadata: {name: p}, "
                        "spec: {command: [sleep, '600'], envFrom: [{secretRef: {name: s}}]}}"));
  const std::string viewer =
      write_file(plane_.scratch() / "viewer",
                 run_ok(plane_.keelson({"token", "create", "v", "-o", "kubeconfig"})));
  const Finished exec =
      run({.words = {keelson_binary(), "exec", "--kubeconfig", viewer, "p", "--", "env"}});
  EXPECT_NE(exec.code, 0);
  EXPECT_THAT(run_ok(plane_.keelson({"exec", "p", "--", "env"})), HasSubstr(password));
  const std::string visible = run_ok({.words = {keelson_binary(), "get", "--kubeconfig", viewer,
                                                "processes,events", "-o", "json"}});
  for (const std::string& text : {exec.out, visible, plane_.child().err()}) {
    for (const std::string& value : {password, encoded(password), admin_, view_})
      EXPECT_THAT(text, Not(HasSubstr(value)));
  }
}

TEST_F(Access, a_page_token_does_not_lead_to_another_kind) {
  plane_.apply("{apiVersion: v1, kind: Secret, metadata: {name: a}}");
  const auto page =
      must<resource::List>(plane_.client()->list(resource::types::secrets(), {}, {.limit = 1}));
  ASSERT_NE(page.continue_token, "");
  const Answer answer =
      ask(plane_, view_,
          {"GET", "/api/v1/configmaps?continue=" + net::percent_encode(page.continue_token)});
  EXPECT_THAT(answer.text, Not(HasSubstr(encoded(password))));
}

TEST_F(Access, without_credentials_only_health_checks_are_answered) {
  for (const char* path : {"/readyz", "/livez", "/healthz", "/health"}) {
    EXPECT_TRUE(ask(plane_, "", {"GET", path}).succeeded) << path;
  }
  for (const char* path : {"/", "/api", "/version", "/metrics", "/openapi/v3", "/keelson/v1/kinds",
                           "/absent", "/readyz/../api/v1/secrets"}) {
    EXPECT_TRUE(ask(plane_, "", {"GET", path}).refused) << path;
  }
  const EtcdRoute status{"maintenance/status", "etcdserverpb.Maintenance/Status",
                         "etcdserverpb.EmptyRequest", json::object()};
  for (const EtcdRoute& route : {status, range(keys("a")), put(keys("a")), watch(keys("a")),
                                 lease("Grant", {{"TTL", 60}})}) {
    expect_refused(route, "");
    expect_served(route, admin_);
  }
}

TEST_F(Access, a_viewer_reads_the_rest_and_changes_nothing) {
  const json before = everything();
  EXPECT_TRUE(ask(plane_, view_, {"GET", "/api/v1/namespaces/default/configmaps/c"}).succeeded);
  expect_served(range(keys(map_key)), view_);
  expect_served(watch(keys(map_key)), view_);

  EXPECT_TRUE(ask(plane_, view_, {"DELETE", "/api/v1/namespaces/default/configmaps/c"}).refused);
  EXPECT_TRUE(
      ask(plane_, view_, {"POST", "/api/v1/namespaces", R"({"metadata": {"name": "n"}})"}).refused);
  EXPECT_TRUE(ask(plane_, view_, {"DELETE", "/keelson/v1/tokens/admin"}).refused);
  expect_refused(put(keys("a")), view_);
  expect_refused(lease("Grant", {{"TTL", 60}}), view_);
  expect_refused({"kv/compaction",
                  "etcdserverpb.KV/Compact",
                  "etcdserverpb.CompactionRequest",
                  {{"revision", before[0]["mod_revision"]}}},
                 view_);
  EXPECT_EQ(everything(), before);
}

TEST_F(Access, not_even_an_admin_writes_resources_through_etcds_protocol) {
  const json event = must<json>(plane_.client()->create(
      resource::types::events(),
      {{"metadata", {{"name", "e"}, {"namespace", "default"}}},
       {"involvedObject", {{"kind", "ConfigMap"}, {"namespace", "default"}, {"name", "c"}}}}));
  const std::string event_key =
      resource::keys::of(resource::ref_to(resource::types::events(), event));
  const json event_lease = through_gateway(range(keys(event_key)))["kvs"][0].at("lease");
  const json own_lease = through_gateway(lease("Grant", {{"TTL", 600}}))["ID"];
  const json before = everything();

  const json overwrite = json::array({json{{"request_put", keys(map_key)}}});
  const json leader = {{"leader", {{"name", encoded("n")}, {"key", encoded(map_key)}, {"rev", 1}}}};
  const json inside = {{"name", encoded("/keelson/resources/core/configmaps/default")},
                       {"lease", own_lease}};
  const std::vector<EtcdRoute> attempts = {
      put(keys(map_key)),
      put(keys("/keelson/resources/core/configmaps/default/new")),
      put(keys(map_key, "", {{"ignore_value", true}, {"lease", own_lease}})),
      delete_range(keys(map_key)),
      delete_range(keys(zero, zero)),
      txn({{"failure", overwrite}}),
      txn({{"success", json::array({json{{"request_txn", {{"success", overwrite}}}}})}}),
      lease("Revoke", {{"ID", event_lease}}),
      lease("KeepAlive", {{"ID", event_lease}}),
      lease("Grant", {{"ID", -5}, {"TTL", 2}}),
      {"lock/lock", "v3lockpb.Lock/Lock", "v3lockpb.LockRequest", inside},
      {"lock/unlock", "v3lockpb.Lock/Unlock", "v3lockpb.UnlockRequest", keys(map_key)},
      {"election/campaign", "v3electionpb.Election/Campaign", "v3electionpb.CampaignRequest",
       inside},
      {"election/proclaim", "v3electionpb.Election/Proclaim", "v3electionpb.ProclaimRequest",
       leader},
      {"election/resign", "v3electionpb.Election/Resign", "v3electionpb.ResignRequest", leader},
  };
  for (const EtcdRoute& route : attempts) expect_refused(route, admin_);
  expect_served(put(keys("/own", "", {{"lease", own_lease}})), admin_);
  through_gateway(lease("Revoke", {{"ID", own_lease}}));
  EXPECT_EQ(everything(), before);
}

TEST_F(Access, revoking_a_token_ends_its_streams_and_no_others) {
  const auto open_streams = [&](const std::string& token) {
    std::vector<std::unique_ptr<net::ReplyStream>> streams;
    streams.push_back(must(plane_.http(token)->open({.target = "/api/v1/configmaps?watch=true"})));
    streams.push_back(must(plane_.http(token)->open(
        {.method = "POST", .target = "/v3/watch", .body = watch(keys(map_key)).request.dump()})));
    for (const auto& stream : streams) EXPECT_TRUE(must(stream->read_line(60s)));
    return streams;
  };
  const auto ended = open_streams(view_);
  const auto spared = open_streams(admin_);
  net::Loop loop;
  const auto channel =
      must(net::GrpcChannel::create(loop, must(net::Endpoint::parse(plane_.url())),
                                    {.tls = {.ca_pem = read_file(plane_.ca_file())}}));
  const auto grpc = channel->open("/etcdserverpb.Watch/Watch", {.metadata = {{"token", view_}}});
  etcdserverpb::WatchRequest request;
  request.mutable_create_request()->set_key(map_key);
  grpc->send(request.SerializeAsString());
  ASSERT_TRUE(grpc->read(60s));

  run_ok(plane_.keelson({"token", "revoke", "viewer"}));
  for (const auto& stream : ended) EXPECT_EQ(code_of(stream->read_line(30s)), Code::unavailable);
  EXPECT_FALSE(grpc->read(30s));
  EXPECT_TRUE(grpc->status());
  run_ok(plane_.keelson({"delete", "cm", "c"}));
  for (const auto& stream : spared)
    EXPECT_THAT(must(stream->read_line(60s)).value(), HasSubstr("DELETE"));
}

TEST_F(Access, going_back_in_time_neither_revives_nor_loses_a_token) {
  const std::string backup = plane_.scratch() / "backup";
  const std::string then = everything()[0]["mod_revision"];
  run_ok(plane_.keelson({"backup", backup}));
  const std::string newer = make_token(plane_, "newer", "view");
  run_ok(plane_.keelson({"token", "revoke", "viewer"}));
  const auto expect_the_present = [&] {
    EXPECT_EQ(status_for(view_), 401);
    EXPECT_EQ(status_for(newer), 200);
    EXPECT_EQ(status_for(admin_), 200);
  };
  run_ok(plane_.keelson({"rewind", "--to", then}));
  expect_the_present();
  plane_.stop(SIGKILL);
  run_ok(plane_.keelson({"restore", backup, "--replace"}));
  plane_.start();
  expect_the_present();
}

TEST_F(Access, revoking_the_admins_token_puts_a_new_one_in_its_kubeconfig) {
  run_ok({.words = {keelson_binary(), "token", "revoke", "admin", "--kubeconfig",
                    plane_.kubeconfig()}});
  EXPECT_EQ(status_for(admin_), 401);
  EXPECT_EQ(status_for(plane_.token()), 200);
  EXPECT_THAT(run_ok(plane_.keelson({"token", "list"})),
              testing::MatchesRegex(
                  "NAME +ROLE +CREATED\nadmin +admin +[-0-9:TZ]+\nviewer +view +[-0-9:TZ]+\n"));
}

}  // namespace
}  // namespace keelson::test
