// The two controllers and a real gateway. The test plays the Process controller and the nodes.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "controllers/node/kind.h"
#include "controllers/service/parts.h"
#include "controllers/testkit/testbed.h"
#include "tests/controllers/service/sockets.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

using controllers::Json;
using controllers::type_of;
using process::Process;
using service::Service;
using std::chrono::seconds;
using testing::HasSubstr;

// Stands in for the Process controller, which asks about a replica that is being stopped.
class Usher final : public controllers::Controller<controllers::Object> {
 public:
  Usher(std::shared_ptr<process::Departures> departures, std::optional<bool>& is_in_use)
      : Controller("usher"), departures_(std::move(departures)), is_in_use_(is_in_use) {}

  void setup(controllers::Setup& setup) override {
    setup.subject().kind = controllers::shape_of<Process>().info();
    setup.subject().selection.labels = "leaving";
    departures_->setup(setup);
  }
  Result<controllers::Nothing> measure(const controllers::Object& object,
                                       controllers::Context& context) override {
    KEELSON_LET(process, controllers::decode<Process>(object));
    KEELSON_LET(is_in_use, departures_->is_in_use(process, context));
    is_in_use_ = is_in_use;
    return {};
  }
  void plan(const controllers::Object& /*object*/, const controllers::Nothing& /*measured*/,
            Plan& plan) const override {
    plan.again_after(std::chrono::milliseconds(100));
  }

 private:
  const std::shared_ptr<process::Departures> departures_;
  std::optional<bool>& is_in_use_;
};

class ServiceTest : public testing::Test {
 protected:
  controllers::Controllers make_controllers() {
    const auto made = std::make_shared<service::Gateway>(host);
    gateway = made;
    return {service::make_controller(made), service::make_gateway_controller(made),
            std::make_shared<Usher>(service::make_departures(made), is_in_use)};
  }

  void run_for(seconds time = {}) { must(bed->run_for(time)); }

  void apply(const resource::Type& type, const char* kind, const std::string& name, Json object) {
    object.update({{"apiVersion", "keelson.dev/v1"}, {"kind", kind}});
    object["metadata"]["name"] = name;
    if (type != type_of<node::Node>()) object["metadata"]["namespace"] = "default";
    must(Result<Json>(bed->client().apply(type, std::move(object), "test")));
  }
  void patch(const resource::Type& type, const std::string& name, Json change) {
    const auto part =
        change.contains("status") ? resource::Subresource::status : resource::Subresource::none;
    must(Result<Json>(bed->client().patch({type, "default", name}, std::move(change), part)));
    run_for();
  }
  static Json readiness(bool ready, const char* reason) {
    return Json::array({{{"type", "Ready"},
                         {"status", ready ? "True" : "False"},
                         {"reason", reason},
                         {"observedGeneration", 1},
                         {"lastTransitionTime", "2026-01-01T00:00:00Z"}}});
  }

  void add_replica(const std::string& name, int port, const std::string& node = "here") {
    apply(type_of<Process>(), "Process", name,
          {{"metadata", {{"labels", {{"app", "web"}, {"tier", "front"}}}}},
           {"spec", {{"command", {"true"}}}}});
    patch(type_of<Process>(), name,
          {{"status",
            {{"node", node},
             {"pid", 2},
             {"ports", Json::array({{{"name", "http"}, {"port", port}}})},
             {"conditions", readiness(true, "Running")}}}});
  }
  void label(const std::string& name, const char* key, const char* value) {
    patch(type_of<Process>(), name, {{"metadata", {{"labels", {{key, value}}}}}});
  }
  void begin_leaving(const std::string& name) {
    label(name, "leaving", "yes");
    patch(type_of<Process>(), name, {{"status", {{"conditions", readiness(false, "Leaving")}}}});
  }
  void add_node(const std::string& name, const std::string& address) {
    apply(type_of<node::Node>(), "Node", name, Json::object());
    patch(type_of<node::Node>(), name, {{"status", {{"address", address}}}});
  }

  void add_service(const std::string& name = "web", int port = 0,
                   const Json& more = Json::object()) {
    Json spec = {{"selector", {{"app", "web"}, {"tier", "front"}}},
                 {"ports", Json::array({{{"name", "http"}, {"port", port}}})},
                 {"connectTimeoutSeconds", 60}};
    spec.update(more);
    apply(type_of<Service>(), "Service", name, {{"spec", spec}});
    run_for();
  }
  service::ServiceObject stored(const std::string& name = "web") {
    return must(bed->objects<Service>().get(name)).value();
  }
  controllers::Condition condition(const char* type, const std::string& name = "web") {
    const service::ServiceObject object = stored(name);
    return *find_condition(object.conditions, type);
  }
  service::Address front() { return on_loopback(stored().status.ports.at(0).port); }
  service::Routing routing() { return *gateway.lock()->standing({"default", "web"}).routing; }

  const service::Host host{.node = "here",
                           .node_address = on_loopback(),
                           .default_address = on_loopback(),
                           // `free_port` holds the number for UDP on 127.0.0.1.
                           .dns_address = *service::Address::parse("127.0.0.2", free_port())};
  const Door door;
  std::optional<bool> is_in_use;
  std::weak_ptr<service::Gateway> gateway;
  const std::unique_ptr<controllers::Testbed> bed =
      must(controllers::Testbed::open({.controllers = [this] { return make_controllers(); }}));
};

size_t count_service_threads() {
  return std::ranges::count_if(std::filesystem::directory_iterator("/proc/self/task"),
                               [](const std::filesystem::directory_entry& task) {
                                 std::string name;  // Empty if the thread has just ended.
                                 std::ifstream(task.path() / "comm") >> name;
                                 return name == "keelson-dns" || name == "keelson-proxy";
                               });
}

TEST_F(ServiceTest, nothing_listens_before_the_first_service_or_after_the_last) {
  add_replica("web-0", door.address().port());
  add_service();
  must(bed->objects<Service>().remove("web"));
  must(bed->restart());
  run_for();
  EXPECT_FALSE(is_listening(host.dns_address));
  EXPECT_TRUE(eventually([] { return count_service_threads() == 0; }));

  add_service();
  EXPECT_TRUE(stored().is("Ready"));
  EXPECT_TRUE(is_listening(host.dns_address));
  EXPECT_GE(count_service_threads(), 2);
  const service::Address address = front();
  const Wire client = Wire::to(address);
  door.accept().send("hi");
  EXPECT_EQ(client.read(2), "hi");
  EXPECT_FALSE(is_listening(*service::Address::parse("127.0.0.2", address.port())));
  EXPECT_FALSE(bed->runtime().next_timer()) << "it must not poll";

  must(bed->objects<Service>().remove("web"));
  run_for();
  EXPECT_FALSE(is_listening(address));
  EXPECT_FALSE(is_listening(host.dns_address));
}

TEST_F(ServiceTest, says_why_it_is_not_ready) {
  add_service();
  EXPECT_EQ(condition("Ready").reason, "NoReplicas");
  add_replica("web-0", 1);
  EXPECT_EQ(stored().status.ready_replicas, 1);
  label("web-0", "keelson.dev/serving", "false");
  EXPECT_EQ(condition("Ready").reason, "NoReadyReplicas");
  label("web-0", "tier", "back");
  EXPECT_EQ(condition("Ready").reason, "NoReplicas");
  add_replica("web-1", 1);
  add_service("web", 0, {{"ports", Json::array({{{"name", "http"}, {"targetPort", "admin"}}})}});
  EXPECT_THAT(condition("Ready").message, HasSubstr("named admin"));
  add_service("web-1.web");
  EXPECT_EQ(condition("Ready", "web-1.web").reason, "InvalidName");
  EXPECT_TRUE(routing().names.contains("web-1.web.default.keelson.internal"));
}

TEST_F(ServiceTest, refuses_specs_that_cannot_work) {
  for (const char* more :
       {R"({"selector": {}})", R"({"address": "example.com"})", R"({"address": "1.2.3.999"})",
        R"({"headless": true, "ports": [{"name": "a", "port": 80}]})",
        R"({"ports": [{"name": "a", "targetPort": 70000}]})", R"({"ports": [{"name": "A_"}]})"}) {
    EXPECT_THROW(add_service("web", 0, Json::parse(more)), std::runtime_error) << more;
  }
}

TEST_F(ServiceTest, a_port_that_a_stranger_has_shows_as_a_condition_until_it_is_free) {
  const int port = free_port();
  std::optional<Door> stranger(on_loopback(port));
  std::optional<Door> other_dns(host.dns_address);
  add_replica("web-0", door.address().port());
  add_service("web", port);
  EXPECT_FALSE(stored().is("Ready"));
  EXPECT_EQ(
      condition("Listening").message,
      fmt::format("on node here: cannot listen on 127.0.0.1:{}: Address already in use", port));
  const Revision version = stored().metadata.version;
  run_for(seconds(5));
  EXPECT_EQ(stored().metadata.version, version);

  stranger.reset();
  run_for(seconds(3));
  EXPECT_THAT(condition("Listening").message, HasSubstr("--dns-listen"));
  other_dns.reset();
  run_for(seconds(3));
  EXPECT_TRUE(stored().is("Ready"));
  EXPECT_TRUE(stored().status.faults.empty());
}

TEST_F(ServiceTest, a_port_stays_with_its_service_through_a_restart) {
  add_replica("web-0", door.address().port());
  add_service();
  const int port = front().port();
  add_service("earlier-by-name", port);
  for (int restarts = 0; restarts < 2; ++restarts) {
    EXPECT_EQ(front().port(), port);
    EXPECT_TRUE(stored().is("Ready"));
    EXPECT_THAT(condition("Listening", "earlier-by-name").message,
                HasSubstr("belongs to Service default/web"));
    must(bed->restart());
    run_for();
  }
  must(bed->objects<Service>().remove("web"));
  run_for(seconds(3));
  EXPECT_TRUE(stored("earlier-by-name").is("Ready"));
}

TEST_F(ServiceTest, a_port_stays_with_its_service_when_another_moves_to_its_address) {
  const int port = free_port();
  add_replica("web-0", door.address().port());
  add_service("web", port);
  add_service("other", port, {{"address", "127.0.0.3"}});
  ASSERT_TRUE(stored("other").is("Ready"));

  // So that the Service that has the port gets its pass first.
  must(Result<Json>(bed->client().patch({type_of<Service>(), "default", "web"},
                                        {{"metadata", {{"labels", {{"a", "b"}}}}}})));
  must(Result<Json>(bed->client().patch({type_of<Service>(), "default", "other"},
                                        {{"spec", {{"address", "127.0.0.1"}}}})));
  run_for(seconds(3));
  EXPECT_TRUE(stored().is("Ready"));
  EXPECT_THAT(condition("Listening", "other").message, HasSubstr("belongs to Service default/web"));
}

TEST_F(ServiceTest, never_takes_the_port_of_a_replica_that_is_restarting) {
  const int port = free_port();
  add_replica("web-0", port);
  add_service("web", port);
  EXPECT_FALSE(is_listening(on_loopback(port)));
  EXPECT_EQ(condition("Listening").message,
            fmt::format("port {} belongs to its replica web-0", port));

  // A replica that comes later does not take the Service's port either.
  add_service();
  const int own = front().port();
  add_replica("web-1", own);
  EXPECT_EQ(front().port(), own);
}

TEST_F(ServiceTest, one_that_a_finalizer_holds_back_serves_nothing_and_holds_no_replica) {
  add_replica("web-0", door.address().port());
  add_service();
  const service::Address address = front();
  patch(type_of<Service>(), "web", {{"metadata", {{"finalizers", {"example.com/hold"}}}}});
  must(bed->objects<Service>().remove("web"));
  begin_leaving("web-0");
  run_for(seconds(2));
  ASSERT_TRUE(stored().deleting());
  EXPECT_FALSE(is_listening(address));
  EXPECT_EQ(is_in_use, false);
}

TEST_F(ServiceTest, follows_the_address_and_health_of_other_nodes) {
  add_node("there", "127.0.0.5");
  add_replica("web-0", 8000, "there");
  add_service();
  EXPECT_EQ(routing().ports.at(0).targets.at(0).addresses,
            std::vector{*service::Address::parse("127.0.0.5", 8000)});
  patch(type_of<node::Node>(), "there",
        {{"status", {{"conditions", readiness(false, "Awaited")}}}});
  EXPECT_EQ(routing().ready_replicas, 1);
  patch(type_of<node::Node>(), "there", {{"status", {{"conditions", readiness(false, "Silent")}}}});
  EXPECT_EQ(routing().ready_replicas, 0);

  must(Result<resource::Written>(
      bed->client().write(service::fault_report({"default", "web"}, "there", "taken"))));
  run_for();
  EXPECT_EQ(condition("Listening").message, "on node there: taken");
  must(bed->objects<node::Node>().remove("there"));
  run_for();
  EXPECT_TRUE(stored().is("Listening"));
}

TEST_F(ServiceTest, a_replica_is_in_use_until_its_connections_have_ended) {
  add_replica("web-0", door.address().port());
  add_service();
  {
    const Wire client = Wire::to(front());
    const Wire server = door.accept();
    begin_leaving("web-0");
    run_for(seconds(10));
    EXPECT_EQ(is_in_use, true);
    EXPECT_EQ(stored().status.ready_replicas, 0);
  }
  ASSERT_TRUE(eventually([&] { return !gateway.lock()->uses({"default", "web-0"}); }));
  run_for(seconds(2));
  EXPECT_EQ(is_in_use, false);
}

TEST_F(ServiceTest, a_connection_from_elsewhere_holds_a_replica_for_its_grace_period) {
  add_replica("web-0", door.address().port());
  add_service();
  const Wire direct = Wire::to(door.address());  // Not even accepted yet.
  begin_leaving("web-0");
  run_for(seconds(29));
  EXPECT_EQ(is_in_use, true);
  run_for(seconds(2));
  EXPECT_EQ(is_in_use, false);
}

TEST_F(ServiceTest, a_process_of_no_service_leaves_at_once) {
  add_replica("web-0", door.address().port());
  const Wire direct = Wire::to(door.address());
  label("web-0", "leaving", "yes");
  EXPECT_EQ(is_in_use, false);
}

TEST(Routing, leads_neither_back_to_the_proxy_nor_to_another_machines_loopback) {
  const service::Address own = *service::Address::parse("192.0.2.1");
  const service::Host host{.node = "here", .node_address = own, .default_address = on_loopback()};
  service::ServiceObject web("web");
  web.metadata.ns = "default";
  web.status.ports = {{"http", 80}};
  web.status.replicas = {{"local", "here", "192.0.2.1", true, {{"http", 80}}},
                         {"remote", "there", "127.0.0.1", true, {{"http", 81}}}};
  const service::Routing routing = routing_for(web, host);
  ASSERT_EQ(routing.ports.at(0).targets.size(), 1);
  EXPECT_EQ(routing.ports[0].targets[0].addresses, std::vector{own.with_port(80)});
  EXPECT_EQ(routing.names.at("web.default.keelson.internal").addresses, std::vector{on_loopback()});

  web.spec.address = "0.0.0.0";
  const service::Routing open = routing_for(web, host);
  EXPECT_TRUE(open.ports.at(0).targets.empty());
  EXPECT_EQ(open.names.at("web.default.keelson.internal").addresses, std::vector{own});
}

TEST(FaultReport, a_node_may_write_its_own_and_nothing_else) {
  const auto report = [](const std::string& fault) {
    return service::fault_report({"default", "web"}, "a", fault);
  };
  EXPECT_TRUE(service::is_own_fault_report(report("taken"), "a"));
  EXPECT_TRUE(service::is_own_fault_report(report(""), "a"));
  EXPECT_FALSE(service::is_own_fault_report(report("taken"), "b"));
  EXPECT_FALSE(service::is_own_fault_report(report(std::string(1000, 'x')), "a"));
  resource::Write more = report("taken");
  more.body["status"]["replicas"] = Json::array();
  EXPECT_FALSE(service::is_own_fault_report(more, "a"));
}

}  // namespace
}  // namespace keelson::test
