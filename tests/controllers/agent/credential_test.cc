// What a node's credential reaches, over the real wire. No controller runs, so the tests place
// Processes themselves.
#include <map>
#include <random>

#include "api/access/access.h"
#include "api/access/join.h"
#include "api/client/remote_client.h"
#include "api/net/server.h"
#include "api/rest/client_api.h"
#include "controllers/agent/node_client.h"
#include "controllers/node/kind.h"
#include "controllers/process/kind.h"
#include "controllers/service/kind.h"
#include "controllers/volume/kind.h"
#include "tests/support/resource/fixture.h"

namespace keelson::agent {
namespace {

using namespace std::chrono_literals;
using resource::EventType;
using resource::Ref;
using resource::Subresource;
using resource::Write;
using test::from_yaml;
using test::must;
using test::named;
using test::refused;
using test::verdict;
using testing::ElementsAre;
using Names = std::vector<std::string>;

const resource::Type& processes() { return type_of(Table::processes); }
const resource::Type& volumes() { return type_of(Table::volumes); }
const resource::Type& secrets() { return type_of(Table::secrets); }
Ref ref(const resource::Type& type, std::string name) { return {type, "default", std::move(name)}; }

Names names_in(const resource::List& list) {
  Names names;
  names.reserve(list.items.size());
  for (const Json& item : list.items) names.emplace_back(resource::name_of(item));
  return names;
}

// "+a", "~a" or "-a" for each event, up to and including `last`.
Names events_until(resource::Watch& watch, const std::string& last) {
  Names seen;
  while (seen.empty() || seen.back() != last) {
    const std::vector<resource::Event> events = must(watch.next(60s));
    if (events.empty()) throw std::runtime_error("no event " + last);
    for (const resource::Event& event : events) {
      if (event.type == EventType::bookmark) continue;
      seen.push_back("+~-"[static_cast<int>(event.type)] +
                     std::string(resource::name_of(event.object)));
    }
  }
  return seen;
}

class NodeCredential : public test::ResourceTest {
 protected:
  NodeCredential() {
    close();
    open({.builtin_definitions = {controllers::definition_of<process::Process>(),
                                  controllers::definition_of<volume::Volume>(),
                                  controllers::definition_of<node::Node>(),
                                  controllers::definition_of<service::Service>()}});
    assignments = std::make_unique<Assignments>(*client);
    access->serve_role(resource::Role::node, [this](const auto& exchange, const auto& caller) {
      api->handle(exchange, caller);
    });
    const net::Handler handler = access->guard(
        [](const net::ExchangePtr& exchange) { exchange->respond(net::text_response(418, "")); });
    must(server.listen({.unix_path = scratch / "keelson.sock"}, handler));
    url = must(server.listen({.host = "127.0.0.1", .tls = true}, handler, access->tls())).url();
    one = join_as("one");
  }

  std::unique_ptr<resource::Client> join_as(const std::string& name) {
    const Json made = must(owner->post("/keelson/v1/tokens", {{"name", name}, {"role", "node"}}));
    const access::Credential credential =
        must(access::join({scratch / name, resource::Role::node, {url}, made.at("token")}));
    return client::make_client(must(client::Connection::open(
        {.servers = {url}, .tls = {.ca_pem = credential.ca_pem}, .token = credential.secret})));
  }

  void place(const std::string& name, const std::string& node, const Json& more = Json::object()) {
    Json object = named(name, "spec: {command: [sleep]}");
    object["spec"].update(more);
    must(client->apply(processes(), object, "test"));
    must(
        client->patch(ref(processes(), name), {{"status", {{"node", node}}}}, Subresource::status));
  }
  static Json using_secret(const std::string& name) {
    return from_yaml(fmt::format("envFrom: [{{secretRef: {{name: {}}}}}]", name));
  }
  void set_secret(const std::string& name, const std::string& value = "v") {
    must(
        client->apply(secrets(), named(name, fmt::format("stringData: {{k: {}}}", value)), "test"));
  }
  std::string patch(const Ref& target, std::string_view body,
                    Subresource part = Subresource::none) {
    return verdict(one->patch(target, from_yaml(body), part));
  }

  std::unique_ptr<access::Access> access = must(access::Access::open({.data_dir = scratch.path()}));
  std::unique_ptr<Assignments> assignments;
  std::unique_ptr<rest::ClientApi> api =
      rest::make_client_api([this](const resource::Caller& caller) {
        return make_node_client(*client, *assignments, caller.subject);
      });
  net::Loop loop;
  net::Server server{loop};
  std::string url;
  std::shared_ptr<client::Connection> owner =
      must(client::Connection::open({.data_dir = scratch.path()}));
  std::unique_ptr<resource::Client> one;
};

TEST_F(NodeCredential, sees_only_its_own_processes_volumes_and_node) {
  place("mine", "one");
  place("theirs", "two");
  place("waiting", "");
  must(client->create(volumes(), named("mine", "spec: {node: one}")));
  must(client->create(volumes(), named("theirs", "spec: {node: two}")));
  const resource::Type& nodes = controllers::type_of<node::Node>();
  for (const char* name : {"one", "two"})
    must(client->create(nodes, {{"metadata", {{"name", name}}}}));

  EXPECT_THAT(names_in(must(one->list(processes()))), ElementsAre("mine"));
  EXPECT_THAT(names_in(must(one->list(processes(), {.fields = "status.node=two"}))), ElementsAre());
  EXPECT_THAT(names_in(must(one->list(volumes(), {}, {.limit = 1000}))), ElementsAre("mine"));
  EXPECT_THAT(names_in(must(one->list(nodes, {.fields = "metadata.name=two"}))),
              ElementsAre("one"));
  EXPECT_EQ(verdict(one->get(ref(processes(), "mine"))), "ok");
  EXPECT_THAT(verdict(one->get(ref(processes(), "theirs"))), refused(404));
  EXPECT_THAT(verdict(one->get(ref(processes(), "waiting"))), refused(404));
  EXPECT_THAT(verdict(one->get(ref(volumes(), "theirs"))), refused(403));
  EXPECT_THAT(verdict(one->get({nodes, {}, "two"})), refused(403));
  define_widgets();
  for (const auto& type : {test::widgets(), resource::types::events(), resource::types::leases(),
                           resource::types::definitions()}) {
    EXPECT_THAT(verdict(one->list(type)), refused(403)) << type.plural;
    EXPECT_THAT(verdict(one->watch(type)), refused(403)) << type.plural;
    EXPECT_THAT(verdict(one->get(ref(type, "x"))), refused(403)) << type.plural;
  }
  must(client->patch({resource::types::namespaces(), {}, "default"},
                     from_yaml("metadata: {annotations: {note: private}}")));
  EXPECT_THAT(
      Json(must(one->list(resource::types::namespaces())).items).dump(),
      testing::AllOf(testing::HasSubstr("default"), testing::Not(testing::HasSubstr("private"))));
}

TEST_F(NodeCredential, reads_a_secret_only_while_one_of_its_processes_names_it) {
  for (const char* name : {"used", "other"}) set_secret(name);
  must(client->create(resource::types::namespaces(), {{"metadata", {{"name", "apart"}}}}));
  must(client->create(secrets(), named("used", "metadata: {namespace: apart}")));
  must(client->create(resource::types::config_maps(), named("used")));
  EXPECT_THAT(verdict(one->get(ref(secrets(), "used"))), refused(403));

  place("a", "one", using_secret("used"));
  place("b", "one", using_secret("used"));
  place("c", "two", using_secret("other"));
  place("d", "one", using_secret("missing"));
  EXPECT_EQ(verdict(one->get(ref(secrets(), "used"))), "ok");
  EXPECT_THAT(names_in(must(one->list(secrets()))), ElementsAre("used"));
  EXPECT_THAT(verdict(one->get(ref(secrets(), "missing"))), refused(404));
  for (const Ref& out :
       {ref(secrets(), "other"), ref(secrets(), "absent"), Ref{secrets(), "apart", "used"},
        ref(resource::types::config_maps(), "used")}) {
    EXPECT_THAT(verdict(one->get(out)), refused(403)) << out.name;
  }

  must(client->remove(ref(processes(), "a")));
  EXPECT_EQ(verdict(one->get(ref(secrets(), "used"))), "ok");
  place("b", "two", using_secret("used"));
  EXPECT_THAT(verdict(one->get(ref(secrets(), "used"))), refused(403));
}

TEST_F(NodeCredential, a_watch_of_secrets_shows_no_other_and_no_past_that_is_out_of_reach) {
  for (const char* name : {"first", "second", "other"}) set_secret(name);
  place("a", "one", using_secret("first"));
  place("b", "one", using_secret("second"));
  const Revision start = must(one->list(secrets())).version;
  const auto watch = must(one->watch(secrets(), {}, {.after = start}));
  set_secret("other", "new");
  set_secret("first", "new");
  EXPECT_THAT(events_until(*watch, "~first"), ElementsAre("~first"));

  must(client->remove(ref(processes(), "a")));
  set_secret("first", "newer");
  set_secret("second", "new");
  EXPECT_THAT(events_until(*watch, "~second"), ElementsAre("~second"));
  EXPECT_THAT(events_until(*must(one->watch(secrets(), {}, {.after = start})), "~second"),
              ElementsAre("~second"));
  EXPECT_THAT(verdict(one->list(secrets(), {}, {.version = start, .exact = true})), refused(403));
}

TEST_F(NodeCredential, cannot_widen_its_reach_by_anything_that_it_may_write) {
  set_secret("other");
  place("mine", "one");
  place("theirs", "two", using_secret("other"));
  place("waiting", "", using_secret("other"));
  must(client->patch(ref(processes(), "mine"),
                     from_yaml("metadata: {finalizers: [example.com/keep]}")));
  must(client->create(volumes(), named("mine", "spec: {node: one}")));
  const Revision before = must(client->list(processes())).version;
  const Ref mine = ref(processes(), "mine");
  const auto status = Subresource::status;

  for (const char* body : {"spec: {envFrom: [{secretRef: {name: other}}]}",
                           "metadata: {labels: {app: db}}", "metadata: {finalizers: []}",
                           "metadata: {finalizers: [example.com/keep, example.com/more]}",
                           "{metadata: {finalizers: [example.com/keep]}, spec: {command: [id]}}",
                           "metadata: {finalizers: [example.com/keep], ownerReferences: []}"}) {
    EXPECT_THAT(patch(mine, body), refused(403)) << body;
  }
  for (const char* body :
       {"status: {node: two}", "status: {movingTo: two}", "{status: {}, spec: {user: root}}"}) {
    EXPECT_THAT(patch(mine, body, status), refused(403)) << body;
  }
  for (const char* name : {"theirs", "waiting"}) {
    EXPECT_THAT(patch(ref(processes(), name), "status: {node: one}", status), refused(404));
  }
  EXPECT_THAT(patch(ref(volumes(), "mine"), "spec: {directory: /etc}"), refused(403));
  Json whole = must(one->get(mine));
  whole["spec"].update(using_secret("other"));
  EXPECT_THAT(verdict(one->update(processes(), whole)), refused(403));
  EXPECT_THAT(verdict(one->remove(mine)), refused(403));
  EXPECT_THAT(verdict(one->write({resource::Verb::json_patch, mine, Json::array(), status})),
              refused(403));
  EXPECT_NE(verdict(one->create(processes(), named("new", "spec: {command: [id], node: one}"))),
            "ok");
  EXPECT_THAT(verdict(one->create(secrets(), named("new"))), refused(403));
  EXPECT_THAT(
      verdict(one->create(controllers::type_of<node::Node>(), {{"metadata", {{"name", "one"}}}})),
      refused(403));
  for (const char* volume :
       {"spec: {node: two}", "{spec: {node: one}, metadata: {finalizers: [example.com/x]}}"}) {
    EXPECT_THAT(verdict(one->create(volumes(), named("new", volume))), refused(403)) << volume;
  }
  // One write that is out of bounds stops the whole commit.
  EXPECT_THAT(
      verdict(one->commit({.writes = {Write::patch(mine, from_yaml("status: {pid: 7}"), status),
                                      Write::patch(ref(secrets(), "other"), Json::object())}})),
      refused(403));
  EXPECT_EQ(must(client->list(processes())).version, before);
}

TEST_F(NodeCredential, writes_what_its_controllers_need) {
  place("mine", "one");
  place("theirs", "two");
  const Ref mine = ref(processes(), "mine");
  EXPECT_EQ(patch(mine, "metadata: {finalizers: [keelson.dev/process]}"), "ok");
  EXPECT_EQ(patch(mine, "status: {phase: Running, pid: 7}", Subresource::status), "ok");
  EXPECT_EQ(verdict(one->create(volumes(), named("found", "spec: {node: one}"))), "ok");

  const auto event = [&](const char* name, const char* about) {
    const std::string text =
        fmt::format("involvedObject: {{kind: Process, namespace: default, name: {}}}", about);
    return named(name, text);
  };
  const resource::Type& events = resource::types::events();
  must(client->apply(events, event("earlier", "theirs"), "process"));
  EXPECT_EQ(verdict(one->apply(events, event("new", "mine"), "process")), "ok");
  EXPECT_THAT(verdict(one->apply(events, event("another", "theirs"), "process")), refused(403));
  EXPECT_THAT(verdict(one->apply(events, event("earlier", "mine"), "process", true)), refused(403));
  const Json set_aside = named("set-aside", "involvedObject: {kind: Namespace, name: default}");
  EXPECT_EQ(verdict(one->apply(events, set_aside, "volume-finder")), "ok");

  const resource::Type& services = controllers::type_of<service::Service>();
  must(client->create(services, named("web", "spec: {selector: {app: web}, headless: true}")));
  EXPECT_THAT(names_in(must(one->list(services))), ElementsAre("web"));
  EXPECT_EQ(verdict(one->write(service::fault_report({"default", "web"}, "one", "taken"))), "ok");
  EXPECT_THAT(verdict(one->write(service::fault_report({"default", "web"}, "two", "taken"))),
              refused(403));
  EXPECT_THAT(patch(ref(services, "web"), "status: {readyReplicas: 9}", Subresource::status),
              refused(403));

  EXPECT_EQ(patch(mine, "status: {node: null}", Subresource::status), "ok");
  EXPECT_THAT(patch(mine, "status: {node: one}", Subresource::status), refused(404));
}

TEST_F(NodeCredential, a_guard_tells_nothing_of_what_it_cannot_see) {
  place("theirs", "two");
  set_secret("other");
  const auto guarded = [&](const resource::Guard& guard) {
    return verdict(one->commit({.guards = {guard}}));
  };
  EXPECT_THAT(guarded(resource::Guard::unchanged(processes(),
                                                 must(client->get(ref(processes(), "theirs"))))),
              refused(409));
  EXPECT_EQ(guarded(resource::Guard::absent(ref(processes(), "theirs"))), "ok");
  EXPECT_THAT(guarded(resource::Guard::absent(ref(secrets(), "other"))), refused(403));
}

TEST_F(NodeCredential, a_cache_fed_by_its_watch_stays_equal_to_its_share) {
  std::mt19937_64 random(test::seed());
  place("before", "one");
  std::map<std::string, Json> cache;
  Revision position;
  for (int round = 0; round < 12; ++round) {
    // Each round resumes where the last one stopped, with changes both before and after it opens.
    std::unique_ptr<resource::Watch> watch;
    for (int step = 0; step < 8; ++step) {
      if (step == 4) watch = must(one->watch(processes(), {}, {.after = position}));
      const std::string name = fmt::format("p{}", random() % 5);
      if (random() % 4 == 0) {
        std::ignore = client->remove(ref(processes(), name));
      } else {
        place(name, Names{"one", "one", "two", ""}[random() % 4],
              {{"user", std::to_string(random() % 3)}});
      }
    }
    const resource::List wanted = must(client->list(processes(), {.fields = "status.node=one"}));
    must(one->list(resource::types::namespaces()));
    ASSERT_TRUE(test::eventually([&] {
      for (resource::Event& event : must(watch->next(10ms))) {
        const std::string name(resource::name_of(event.object));
        if (event.type == EventType::bookmark) continue;
        EXPECT_EQ(cache.contains(name), event.type != EventType::added) << name;
        cache[name] = std::move(event.object);
        if (event.type == EventType::deleted) cache.erase(name);
      }
      return watch->progress() >= wanted.version;
    }));
    position = watch->progress();
    std::vector<Json> cached;
    cached.reserve(cache.size());
    for (const auto& [name, object] : cache) cached.push_back(object);
    ASSERT_EQ(cached, wanted.items) << "round " << round;
  }
}

TEST_F(NodeCredential, a_cursor_that_is_too_old_or_from_a_lost_future_must_list_again) {
  place("mine", "one");
  const Revision early = must(one->list(processes())).version;
  for (int pid = 1; pid <= 260; ++pid) {
    must(
        client->patch(ref(processes(), "mine"), {{"status", {{"pid", pid}}}}, Subresource::status));
  }
  for (const Revision cursor : {early, Revision{early.value + 1'000'000}}) {
    auto watch = one->watch(processes(), {}, {.after = cursor});
    EXPECT_THAT(watch ? verdict((*watch)->next(60s)) : verdict(watch), refused(410));
  }
}

TEST_F(NodeCredential, a_change_wakes_only_the_node_that_it_concerns) {
  std::atomic<int> wakes = 0;
  const auto two = make_node_client(*client, *assignments, "two");
  const auto watch = must(two->watch(processes(), {}, {.on_ready = [&] { ++wakes; }}));
  for (const char* name : {"a", "b", "c"}) place(name, "one");
  ASSERT_EQ(must(one->list(processes())).items.size(), 3);
  EXPECT_EQ(wakes, 0);
  place("d", "two");
  EXPECT_TRUE(test::eventually([&] { return wakes == 1; }));
}

TEST_F(NodeCredential, revoking_it_ends_its_watches_and_leaves_other_nodes_alone) {
  const auto two = join_as("two");
  const auto watch =
      must(one->watch(processes(), {}, {.after = must(one->list(processes())).version}));
  must(owner->call({.method = "DELETE", .target = "/keelson/v1/tokens/one@node"}));
  place("mine", "one");
  EXPECT_NE(verdict(watch->next(60s)), "ok");
  EXPECT_THAT(verdict(one->list(processes())), refused(401));
  EXPECT_EQ(verdict(two->list(processes())), "ok");
}

}  // namespace
}  // namespace keelson::agent
