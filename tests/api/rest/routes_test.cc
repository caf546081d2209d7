// The HTTP API, through a real server and client on loopback.
#include "api/net/http_client.h"
#include "api/net/server.h"
#include "api/resource/wire.h"
#include "api/rest/api.h"
#include "tests/support/resource/fixture.h"

namespace keelson::rest {
namespace {

using resource::Json;
using test::from_yaml;
using test::must;
using test::named;
using test::refused;
using testing::HasSubstr;

constexpr std::chrono::seconds long_wait{60};
constexpr const char* protobuf = "application/vnd.kubernetes.protobuf";
constexpr const char* merge_patch = "application/merge-patch+json";
constexpr const char* table = "application/json;as=Table;v=v1;g=meta.k8s.io,application/json";

struct Answer {
  net::Response response;
  Json body;

  // "404 message", or the code alone.
  [[nodiscard]] std::string verdict() const {
    const std::string_view message = resource::text_of(resource::member(body, "message"));
    return fmt::format("{}{}{}", response.status, message.empty() ? "" : " ", message);
  }
};

// A length-delimited protobuf field, of under 16 KiB, with a number below 16.
std::string field(int number, const std::string& bytes) {
  std::string out(1, static_cast<char>(number << 3 | 2));
  if (bytes.size() >= 128) out += static_cast<char>(bytes.size() | 128);
  out += static_cast<char>(bytes.size() >= 128 ? bytes.size() >> 7 : bytes.size());
  return out + bytes;
}

std::string wrapped(const std::string& api_version, const std::string& kind,
                    const std::string& object) {
  return std::string("k8s\0", 4) + field(1, field(1, api_version) + field(2, kind)) +
         field(2, object);
}

class Routes : public test::ResourceTest {
 protected:
  Routes() {
    define_widgets();
    const auto say_where = [](const net::ExchangePtr& exchange, const resource::Ref& ref,
                              const resource::Caller& caller) {
      exchange->respond(
          json_response(200, {{"message", caller.name + " " + ref.ns + " " + ref.name}}));
    };
    api = make_api(*registry,
                   {[this](const net::Request& request) { return authenticate(request); },
                    {{test::widgets(), "log", say_where}, {test::widgets(), "exec", say_where}}});
    const net::Endpoint endpoint =
        must(server.listen({.host = "127.0.0.1"},
                           [this](const net::ExchangePtr& exchange) { api->handle(exchange); }));
    http = must(net::HttpClient::create(endpoint));
  }
  ~Routes() override { server.stop(); }

  std::optional<resource::Caller> authenticate(const net::Request& request) const {
    const std::string_view name = request.headers.get("authorization");
    const auto role = resource::parse_role(name);
    if (!role || (role == resource::Role::view && view_is_revoked)) return std::nullopt;
    return resource::Caller{std::string(name), *role};
  }

  net::ClientRequest request(std::string method, std::string target) const {
    return {std::move(method),
            std::move(target),
            {{"authorization", token}, {"accept", accept}, {"user-agent", "tester/1.0"}}};
  }

  Answer send(std::string method, std::string target, std::string body = {},
              std::string_view type = {}) {
    net::ClientRequest outgoing = request(std::move(method), std::move(target));
    outgoing.body = std::move(body);
    if (!type.empty()) outgoing.headers.add("content-type", type);
    net::Response response = must(http->send(outgoing));
    Json json = Json::parse(response.body, nullptr, false);
    return {std::move(response), std::move(json)};
  }
  Json get(std::string target) { return send("GET", std::move(target)).body; }
  Json create(std::string_view name, std::string_view rest = "spec: {}") {
    return must(client->create(test::widgets(), named(name, rest)));
  }

  std::unique_ptr<net::ReplyStream> watch(const std::string& target) {
    auto stream = must(http->open(request("GET", target)));
    EXPECT_EQ(stream->head().status, 200);
    return stream;
  }
  // Null at a clean end.
  static Json next_event(net::ReplyStream& stream) {
    const auto line = must(stream.read_line(long_wait));
    return line ? Json::parse(*line) : Json();
  }
  std::string head() const { return std::to_string(store->head().value); }

  const std::string widgets = "/apis/example.com/v1/namespaces/default/widgets";
  const std::string core = "/api/v1/namespaces/default/";
  const std::string streaming =
      "?watch=1&sendInitialEvents=true&resourceVersionMatch=NotOlderThan"
      "&allowWatchBookmarks=true";
  std::string token = "admin";
  std::string accept = "application/json";
  std::atomic<bool> view_is_revoked = false;
  net::Loop loop;
  std::unique_ptr<Api> api;
  net::Server server{loop};
  std::unique_ptr<net::HttpClient> http;
};

TEST_F(Routes, an_object_is_created_read_changed_and_deleted) {
  Answer made = send("POST", widgets, named("w", "spec: {}").dump());
  EXPECT_EQ(made.verdict(), "201");
  EXPECT_EQ(made.body["metadata"]["managedFields"][0]["manager"], "tester");
  EXPECT_EQ(get(widgets + "/w"), made.body);

  EXPECT_THAT(send("PUT", widgets + "/w", named("w").dump()).verdict(),
              refused(422, "must be specified for an update"));
  made.body["spec"]["replicas"] = 1;
  EXPECT_EQ(send("PUT", widgets + "/w", made.body.dump()).verdict(), "200");
  EXPECT_THAT(send("PUT", widgets + "/w", made.body.dump()).verdict(), refused(409));
  EXPECT_EQ(
      send("PATCH", widgets + "/w/scale", R"({"spec":{"replicas":3}})", merge_patch).body["kind"],
      "Scale");
  EXPECT_EQ(send("PATCH", widgets + "/w", R"([{"op":"test","path":"/spec/replicas","value":3}])",
                 "application/json-patch+json")
                .verdict(),
            "200");
  EXPECT_EQ(
      send("PATCH", widgets + "/y?fieldManager=m",
           "\xEF\xBB\xBF# A comment\r\nspec:\r\n  color: blue\r\n", "application/apply-patch+yaml")
          .verdict(),
      "201");
  EXPECT_EQ(get(widgets + "/y")["spec"]["color"], "blue");

  Answer gone = send("DELETE", widgets + "/w");
  EXPECT_EQ(gone.body["status"], "Success");
  EXPECT_EQ(gone.body["details"]["uid"], made.body["metadata"]["uid"]);
  EXPECT_EQ(get(widgets + "/w"), from_yaml(R"({kind: Status, apiVersion: v1, metadata: {},
      status: Failure, message: widgets.example.com "w" not found, reason: NotFound, code: 404,
      details: {name: w, group: example.com, kind: widgets}})"));
}

TEST_F(Routes, a_dry_run_delete_deletes_nothing_wherever_it_is_asked_for) {
  create("w");
  const std::string before = head();
  EXPECT_EQ(send("DELETE", widgets + "/w", R"({"dryRun":["All"]})").body["status"], "Success");
  EXPECT_EQ(send("DELETE", widgets + "/w?dryRun=All", "{}").verdict(), "200");
  EXPECT_EQ(
      send("DELETE", widgets + "/w", wrapped("v1", "DeleteOptions", field(5, "All")), protobuf)
          .verdict(),
      "200");
  EXPECT_EQ(send("DELETE", widgets, R"({"dryRun":["All"]})").body["items"].size(), 1);
  EXPECT_THAT(send("DELETE", widgets + "/w?dryRun=true").verdict(), refused(422, "dryRun"));
  EXPECT_THAT(send("DELETE", widgets + "/w", R"({"preconditions":{"uid":1}})").verdict(),
              refused(400));
  EXPECT_THAT(send("DELETE", widgets + "/w", R"({"preconditions":{"uid":"x"}})").verdict(),
              refused(409));
  EXPECT_EQ(head(), before);
}

TEST_F(Routes, deleting_a_collection_takes_selectors_and_one_namespace) {
  create("a", "metadata: {labels: {drop: me}}");
  create("b");
  EXPECT_THAT(send("DELETE", "/apis/example.com/v1/widgets").verdict(), refused(405));
  EXPECT_THAT(send("DELETE", "/api/v1/namespaces").verdict(), refused(405));
  EXPECT_THAT(send("DELETE", "/apis/apiextensions.k8s.io/v1/namespaces/x/customresourcedefinitions")
                  .verdict(),
              refused(404));
  EXPECT_THAT(send("DELETE", widgets + "?labelSelector=a+b").verdict(), refused(400));
  EXPECT_EQ(send("DELETE", widgets + "?labelSelector=drop").body["items"].size(), 1);
  const Json left = get(widgets)["items"];
  ASSERT_EQ(left.size(), 1);
  EXPECT_EQ(resource::name_of(left[0]), "b");
}

TEST_F(Routes, bad_input_gets_a_status) {
  create("w");
  const auto post = [&](std::string body, const std::string& query = {},
                        std::string_view type = {}) {
    return send("POST", widgets + query, std::move(body), type).verdict();
  };
  EXPECT_THAT(post(R"({"spec":{"color":hunter2}})"), refused(400, "near the field spec.color"));
  EXPECT_THAT(post(R"({"spec":{"color":hunter2}})"), testing::Not(HasSubstr("hunter")));
  EXPECT_THAT(post(""), refused(400));
  EXPECT_THAT(post("[]"), refused(400, "object"));
  EXPECT_THAT(post(std::string(100'000, '[')), refused(400, "nests more than 256"));
  EXPECT_THAT(post(std::string((3 << 20) + 1, ' ')), refused(413, "3145728"));
  EXPECT_THAT(post("{}", "", "text/plain"), refused(415));
  EXPECT_THAT(post("a: [", "", "application/yaml"), refused(400, "line"));
  EXPECT_THAT(post("k8s", "", protobuf), refused(400, "protobuf"));
  EXPECT_THAT(post(wrapped("example.com/v1", "Widget", ""), "", protobuf), refused(415));
  EXPECT_THAT(post(named("x", "metadata: {namespace: other}").dump()), refused(400, "namespace"));
  EXPECT_THAT(post("{}", "?fieldValidation=Loose"), refused(422, "fieldValidation"));
  const std::string twice = R"({"metadata":{"name":"x"},"spec":{"serial":1,"serial":2,"odd":3}})";
  EXPECT_THAT(post(twice, "?fieldValidation=Strict"),
              refused(400, R"(duplicate field "spec.serial")"));
  EXPECT_THAT(send("POST", widgets, twice).response.headers.items("warning"),
              testing::ElementsAre(R"(299 - "duplicate field \"spec.serial\"")",
                                   R"(299 - "unknown field \"spec.odd\"")"));

  Json operations = Json::array();
  for (int count = 0; count <= 10'000; ++count)
    operations.push_back({{"op", "remove"}, {"path", "/a"}});
  EXPECT_THAT(
      send("PATCH", widgets + "/w", operations.dump(), "application/json-patch+json").verdict(),
      refused(413));
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int level = 1; level < 40; ++level)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  EXPECT_THAT(post(bomb, "", "application/yaml"), refused(400, "alias"));
  EXPECT_THAT(send("PATCH", widgets + "/w", "{}", "application/json").verdict(), refused(415));
  EXPECT_THAT(send("PATCH", widgets + "/w?force=true", "{}", merge_patch).verdict(),
              refused(422, "force"));
  EXPECT_THAT(send("GET", widgets + "?limit=many").verdict(), refused(400, "limit"));
  EXPECT_THAT(send("GET", widgets + "?resourceVersion=-1").verdict(), refused(400));
  EXPECT_THAT(send("GET", widgets + "?watch=1&sendInitialEvents=true").verdict(), refused(422));
  for (const std::string& path :
       {widgets + "/w/nothing", core + "pods", core + "configmaps/c/status",
        std::string("/apis/example.com/v1/widgets/default%2Fw"),
        std::string("/apis/example.com/v2"), std::string("/")}) {
    EXPECT_THAT(send("GET", path).verdict(), refused(404)) << path;
  }
}

TEST_F(Routes, a_secrets_mistyped_key_is_not_shown_when_it_comes_twice_or_the_json_breaks) {
  const std::string path = "/api/v1/namespaces/default/secrets";
  const std::string start = R"({"metadata":{"name":"s"},"stringData":{"password:hunter":"")";
  for (const char* rest : {R"(,"password:hunter":""}})", "]"}) {
    const std::string message =
        send("POST", path + "?fieldValidation=Strict", start + rest).verdict();
    EXPECT_THAT(message, testing::AllOf(refused(400, "stringData"),
                                        testing::Not(testing::HasSubstr("hunter"))));
  }
}

TEST_F(Routes, protobuf_bodies_mean_what_json_does) {
  const std::string metadata = field(1, field(1, "p") + field(2, "") + field(8, "") + "\x38" +
                                            '\0' + field(11, field(1, "a") + field(2, "")));
  Json secret = send("POST", core + "secrets?fieldValidation=Strict",
                     wrapped("v1", "Secret",
                             metadata + field(2, field(1, "k") + field(2, "\xff\x01")) +
                                 field(3, "") + field(15, "unknown")),
                     protobuf)
                    .body;
  EXPECT_EQ(secret["data"], from_yaml("k: /wE="));
  EXPECT_EQ(secret["type"], "Opaque");
  EXPECT_EQ(secret["metadata"]["labels"], from_yaml("a: ''"));

  const std::string spec = field(1, "me") + "\x10\x0f" + field(4, "\x08\x3c\x10\xe8\x07");
  EXPECT_EQ(send("POST", "/apis/coordination.k8s.io/v1/namespaces/default/leases",
                 wrapped("coordination.k8s.io/v1", "Lease", metadata + field(2, spec)), protobuf)
                .body["spec"],
            from_yaml("{holderIdentity: me, leaseDurationSeconds: 15, renewTime: "
                      "'1970-01-01T00:01:00.000001Z'}"));

  const std::string event = metadata + field(2, field(1, "Widget") + field(3, "w")) +
                            field(3, "Done") + field(5, field(1, "shop")) + field(7, "\x08\x3c") +
                            field(10, "");
  EXPECT_EQ(send("POST", core + "events", wrapped("v1", "Event", event), protobuf).verdict(),
            "201");
  EXPECT_EQ(
      get(core +
          "events?fieldSelector=involvedObject.name=w,source=shop")["items"][0]["lastTimestamp"],
      "1970-01-01T00:01:00Z");
}

TEST_F(Routes, a_long_list_is_streamed_whole_and_pages_count_what_remains) {
  resource::Commit commit;
  for (int index = 0; index < 1100; ++index) {
    commit.writes.push_back(resource::Write::create(
        test::widgets(),
        {{"metadata", {{"name", std::to_string(index)}, {"namespace", "default"}}}}));
  }
  must(client->commit(std::move(commit)));
  Json all = get("/apis/example.com/v1/widgets");
  EXPECT_EQ(all["kind"], "WidgetList");
  EXPECT_EQ(all["items"].size(), 1100);
  EXPECT_EQ(all["metadata"], Json({{"resourceVersion", head()}}));
  Json page = get(widgets + "?limit=2");
  EXPECT_EQ(page["metadata"]["remainingItemCount"], 1098);
  EXPECT_EQ(get(widgets +
                "?limit=1&continue=" + page["metadata"]["continue"].get<std::string>())["items"][0],
            all["items"][2]);
}

TEST_F(Routes, tables_have_the_declared_columns) {
  create("w", "spec: {color: blue}");
  must(client->patch(
      {test::widgets(), "default", "w"},
      from_yaml("status: {conditions: [{type: Other}, {type: Ready, status: 'True'}]}"),
      resource::Subresource::status));
  seconds_passed = 130;
  accept = table;
  Json list = get(widgets);
  EXPECT_EQ(list["kind"], "Table");
  EXPECT_EQ(list["columnDefinitions"][3]["priority"], 1);
  EXPECT_EQ(list["rows"][0]["cells"], from_yaml("[w, blue, 'True', null, 2m10s]"));
  EXPECT_EQ(list["rows"][0]["object"]["kind"], "PartialObjectMetadata");
  EXPECT_EQ(get(widgets + "/w?includeObject=Object")["rows"][0]["object"]["spec"]["color"], "blue");
  EXPECT_EQ(next_event(*watch(widgets + "?watch=True"))["object"]["rows"], list["rows"]);
  accept = "application/json;g=meta.k8s.io;as=PartialObjectMetadataList;v=v1";
  EXPECT_EQ(get(widgets)["items"][0], list["rows"][0]["object"]);
}

TEST_F(Routes, a_streaming_list_ends_with_a_marked_bookmark) {
  const auto expect_marker = [&](net::ReplyStream& stream) {
    Json event = next_event(stream);
    EXPECT_EQ(event["type"], "BOOKMARK");
    EXPECT_EQ(event["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
    EXPECT_EQ(event["object"]["metadata"]["resourceVersion"], head());
  };
  expect_marker(*watch(widgets + streaming));
  create("a");
  create("b");
  const auto stream = watch(widgets + streaming);
  EXPECT_EQ(next_event(*stream)["type"], "ADDED");
  EXPECT_EQ(next_event(*stream)["type"], "ADDED");
  expect_marker(*stream);
  const Json later = create("c");
  EXPECT_EQ(next_event(*stream), Json({{"type", "ADDED"}, {"object", later}}));
}

TEST_F(Routes, a_stale_or_future_watch_gets_an_expired_event) {
  const std::string stale = head();
  for (const char* name : {"a", "b", "c"})
    must(client->create(resource::types::events(), named(name)));
  must(kv->compact(store->head()));
  const std::string future = std::to_string(store->head().value + 1000);
  for (const std::string& query :
       {"?watch=1&resourceVersion=" + stale, streaming + "&resourceVersion=" + future,
        "?watch=1&resourceVersion=" + future}) {
    const auto stream = watch(core + "events" + query);
    Json event = next_event(*stream);
    EXPECT_EQ(event["type"], "ERROR") << query;
    EXPECT_EQ(event["object"]["code"], 410);
    EXPECT_EQ(event["object"]["reason"], "Expired");
    EXPECT_EQ(next_event(*stream), nullptr);
  }
}

TEST_F(Routes, a_read_at_a_future_version_says_that_it_is_too_large) {
  const std::string future = std::to_string(store->head().value + 750);
  for (const char* rest : {"?", "?limit=500&", "/w?"}) {
    Json status = get(fmt::format("{}{}resourceVersion={}", widgets, rest, future));
    EXPECT_EQ(status["code"], 504);
    EXPECT_EQ(status["reason"], "Timeout");
    EXPECT_EQ(status["details"]["causes"][0]["reason"], "ResourceVersionTooLarge");
  }
}

TEST_F(Routes, a_watch_closes_cleanly_when_its_definition_is_edited_or_goes) {
  const std::string definition =
      "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
  auto stream = watch(widgets + "?watch=1");
  send("PATCH", definition, R"({"spec":{"names":{"shortNames":["wdg"]}}})", merge_patch);
  EXPECT_EQ(next_event(*stream), nullptr);

  stream = watch(widgets + "?watch=1");
  send("DELETE", definition);
  send("PATCH", definition, R"({"metadata":{"finalizers":null}})", merge_patch);
  define_widgets();
  EXPECT_EQ(next_event(*stream), nullptr);
}

TEST_F(Routes, a_watch_ends_at_its_timeout_with_a_bookmark) {
  const std::string start = head();
  must(client->create(resource::types::config_maps(), named("unrelated")));
  const auto stream =
      watch(widgets + "?watch=1&timeoutSeconds=1&allowWatchBookmarks=1&resourceVersion=" + start);
  EXPECT_EQ(next_event(*stream)["object"]["metadata"], Json({{"resourceVersion", head()}}));
  EXPECT_EQ(next_event(*stream), nullptr);
}

TEST_F(Routes, a_revoked_watcher_gets_no_further_event) {
  token = "view";
  const auto stream = watch(widgets + streaming);
  EXPECT_EQ(next_event(*stream)["type"], "BOOKMARK");
  view_is_revoked = true;
  create("later");
  EXPECT_EQ(next_event(*stream)["object"]["code"], 401);
  EXPECT_EQ(next_event(*stream), nullptr);
}

TEST_F(Routes, every_route_checks_the_role) {
  create("w");
  must(client->create(resource::types::secrets(), named("s")));
  const std::string before = head();
  const std::vector<std::pair<std::string, std::string>> closed{
      {"GET", core + "secrets/s"},
      {"GET", core + "secrets"},
      {"GET", "/api/v1/secrets?watch=1"},
      {"GET", "/api/v1/watch/secrets"},
      {"GET", core + "%73ecrets//s/"},
      {"GET", core + "secrets/s/status"},
      {"POST", widgets},
      {"PUT", widgets + "/w/status"},
      {"PATCH", widgets + "/w/scale?dryRun=All"},
      {"DELETE", widgets + "/w"},
      {"DELETE", widgets},
      {"POST", "/keelson/v1/commit"},
      {"GET", widgets + "/w/exec"},
      {"POST", widgets + "/w/log"}};
  const std::vector<std::string> open{widgets + "/w", widgets + "/w/scale", widgets + "/w/log",
                                      "/apis/",       "/version/",          "/openapi/v2",
                                      "/openapi/v3",  "/keelson/v1/kinds"};
  token = "view";
  for (const auto& [method, path] : closed) {
    EXPECT_THAT(send(method, path).verdict(), refused(403, "needs the role admin")) << path;
  }
  for (const std::string& path : open) EXPECT_EQ(send("GET", path).response.status, 200) << path;
  EXPECT_EQ(send("GET", widgets + "/w/log").verdict(), "200 view default w");

  token = "nobody";
  for (const auto& [method, path] : closed)
    EXPECT_THAT(send(method, path).verdict(), refused(401)) << path;
  for (const std::string& path : open)
    EXPECT_THAT(send("GET", path).verdict(), refused(401)) << path;
  EXPECT_EQ(send("GET", "/readyz").response.body, "ok");
  EXPECT_EQ(head(), before);
}

TEST_F(Routes, a_caller_can_ask_about_itself) {
  token = "view";
  const auto can = [&](std::string_view attributes) {
    const Json review = {{"spec", {{"resourceAttributes", from_yaml(attributes)}}}};
    return send("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review.dump())
        .body["status"]["allowed"];
  };
  EXPECT_EQ(can("{verb: list, resource: configmaps}"), true);
  EXPECT_EQ(can("{verb: list, resource: secrets}"), false);
  EXPECT_EQ(can("{verb: get, resource: '*', group: '*'}"), false);
  EXPECT_EQ(can("{verb: delete, resource: configmaps}"), false);
  const std::string rules =
      send("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "{}").response.body;
  EXPECT_THAT(rules, testing::AllOf(HasSubstr("widgets"), testing::Not(HasSubstr("secrets"))));
  EXPECT_EQ(send("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
                .body["status"]["userInfo"]["username"],
            "view");
}

TEST_F(Routes, discovery_and_open_api_follow_the_definitions) {
  const auto url = [&] {
    return get("/openapi/v3")["paths"]["apis/example.com/v1"]["serverRelativeURL"]
        .get<std::string>();
  };
  const std::string first_url = url();
  EXPECT_TRUE(get(first_url)["components"]["schemas"].contains("com.example.v1.Widget"));

  Json definition = test::widget_definition();
  Json& versions = definition["spec"]["versions"];
  for (const char* change : {"{name: v2beta1}", "{name: v10}", "{name: v11, served: false}"}) {
    Json version = versions[0];
    version.update(from_yaml(change));
    version["storage"] = false;
    versions.push_back(std::move(version));
  }
  must(client->update(resource::types::definitions(), definition));
  EXPECT_NE(url(), first_url);
  Json group = get("/apis/example.com");
  EXPECT_EQ(group["preferredVersion"]["version"], "v10");
  EXPECT_EQ(group["versions"].size(), 3);
  EXPECT_EQ(get("/apis/example.com/v10")["resources"][2]["kind"], "Scale");

  for (Json& version : versions) version["served"] = false;
  must(client->update(resource::types::definitions(), definition));
  EXPECT_EQ(get("/apis/example.com")["code"], 404);
  EXPECT_EQ(get(widgets)["code"], 404);
  EXPECT_EQ(test::verdict(client->list(test::widgets())), "ok");
}

TEST_F(Routes, the_commit_route_takes_all_or_nothing) {
  using resource::Write;
  const auto commit = [&](const char* second) {
    const resource::Commit both{{Write::create(test::widgets(), named("a")),
                                 Write::create(test::widgets(), named(second))}};
    return send("POST", "/keelson/v1/commit", resource::wire::encode(both).dump()).body;
  };
  const resource::Status refusal = resource::Status::from_json(commit("B!"));
  EXPECT_EQ(refusal.reason, resource::Reason::invalid);
  EXPECT_EQ(refusal.write_index, 1);
  EXPECT_EQ(refusal.causes.at(0).field, "metadata.name");
  const auto results = must(resource::wire::decode_results(commit("b")));
  EXPECT_EQ(results.at(0).revision, results.at(1).revision);
  EXPECT_EQ(results.at(1).object, get(widgets + "/b"));
}

class Resuming : public Routes {
 protected:
  // What a watch from the head shows before a later object, as "TYPE namespace/name".
  std::vector<std::string> repeats(const std::string& query = "") {
    const std::string version = head();
    const auto stream = watch(widgets + "?watch=1&resourceVersion=" + version + query);
    create("later" + version, "{metadata: {labels: {pick: me}}, spec: {}}");
    std::vector<std::string> events;
    while (true) {
      const Json event = next_event(*stream);
      const Json& object = event.at("object");
      if (resource::name_of(object).starts_with("later")) return events;
      EXPECT_EQ(resource::member(object, "metadata", "resourceVersion"), version) << event;
      events.push_back(fmt::format("{} {}/{}", resource::text_of(event.at("type")),
                                   resource::namespace_of(object), resource::name_of(object)));
    }
  }

  // Creates `name`, which has a label, and deletes another object in the same commit.
  void commit_two(const std::string& name) {
    const Json old = create("old");
    must(client->commit(
        {{resource::Write::create(test::widgets(), named(name, "metadata: {labels: {pick: me}}")),
          resource::Write::remove(resource::ref_to(test::widgets(), old))}}));
  }
};

TEST_F(Resuming, a_version_is_repeated_only_if_it_may_have_been_seen_in_part) {
  commit_two("a");
  EXPECT_THAT(repeats(), testing::UnorderedElementsAre("ADDED default/a", "DELETED default/old"));
  EXPECT_THAT(repeats(), testing::IsEmpty());
  commit_two("b");
  EXPECT_THAT(repeats("&labelSelector=pick"), testing::IsEmpty());
  commit_two("c");
  EXPECT_THAT(repeats("&keelsonBatches=true"), testing::IsEmpty());
}

TEST_F(Resuming, works_at_the_floor_and_expires_just_below_it) {
  commit_two("a");
  const std::string shared = head();
  must(store->compact(store->head()));
  EXPECT_THAT(repeats(), testing::UnorderedElementsAre("ADDED default/a", "DELETED default/old"));
  must(store->compact(store->head()));
  EXPECT_EQ(next_event(*watch(widgets + "?watch=1&resourceVersion=" + shared))["object"]["code"],
            410);
  EXPECT_THAT(repeats(), testing::IsEmpty());
}

TEST_F(Resuming, the_version_after_the_head_is_expired) {
  const std::string next = std::to_string(store->head().next().value);
  EXPECT_EQ(next_event(*watch(widgets + "?watch=1&resourceVersion=" + next))["object"]["code"],
            410);
}

TEST_F(Routes, a_name_that_is_not_utf8_is_refused) {
  EXPECT_THAT(send("PUT", core + "events/a%FF", "{}", "application/json").verdict(),
              refused(422, "UTF-8"));
}

}  // namespace
}  // namespace keelson::rest
