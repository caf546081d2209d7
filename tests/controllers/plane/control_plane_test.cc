#include "controllers/plane/control_plane.h"

#include "api/client/connection.h"
#include "api/recovery/client.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/scratch.h"

namespace keelson::controllers {
namespace {

using test::code_of;
using test::eventually;
using test::must;
using testing::HasSubstr;

class ControlPlaneTest : public testing::Test {
 protected:
  [[nodiscard]] Result<std::unique_ptr<ControlPlane>> open(
      const std::string& directory, std::string listen = "127.0.0.1:0") const {
    return ControlPlane::open({.data_dir = scratch / directory,
                               .listen = std::move(listen),
                               .processes = false,
                               .controllers = {scripted(part_keeper())}});
  }
  [[nodiscard]] std::shared_ptr<client::Connection> as_admin() const {
    return must(client::Connection::open({.kubeconfig = scratch / "data/admin.kubeconfig"}));
  }
  static bool gets_parts(ControlPlane& plane, size_t count) {
    return eventually([&] {
      const auto widget = must(TypedClient<Widget>(plane.client()).get("w"));
      return widget && std::cmp_equal(widget->status.parts, count) &&
             names_of(plane.client(), type_of<Part>()).size() == count;
    });
  }

  test::ScratchDir scratch;
};

TEST_F(ControlPlaneTest, two_run_in_one_process_and_each_keeps_its_own_state_over_a_restart) {
  auto first = must(open("data"));
  const auto second = must(open("other", ""));
  EXPECT_EQ(code_of(open("data")), Code::in_use);
  EXPECT_EQ(second->url(), "");
  must(TypedClient<Widget>(first->client()).create(Resource<Widget>("w", {.parts = 2})));
  must(TypedClient<Widget>(second->client()).create(Resource<Widget>("w", {.parts = 1})));
  ASSERT_TRUE(gets_parts(*first, 2));

  first.reset();
  first = must(open("data"));
  must(TypedClient<Widget>(first->client()).update("w", [](auto& w) { ++w.spec.parts; }));
  EXPECT_TRUE(gets_parts(*first, 3));
  EXPECT_TRUE(gets_parts(*second, 1));
}

TEST_F(ControlPlaneTest, closes_cleanly_in_the_middle_of_its_work_and_finishes_it_later) {
  for (int round = 1; round <= 4; ++round) {
    const auto plane = must(open("data", ""));
    const TypedClient<Widget> widgets(plane->client());
    if (round == 1) must(widgets.create(Resource<Widget>("w")));
    must(widgets.update("w", [&](auto& w) { w.spec.parts = 150 * round; }));
    ASSERT_TRUE(eventually(
        [&] { return stats_of(plane->runtime()).running + stats_of(plane->runtime()).steps > 0; }));
  }
  EXPECT_TRUE(gets_parts(*must(open("data", "")), 600));
}

TEST_F(ControlPlaneTest, makes_an_existing_directory_private_and_keeps_a_day_of_history) {
  namespace fs = std::filesystem;
  fs::create_directory(scratch / "data");
  fs::permissions(scratch / "data", fs::perms::all);
  const auto plane = must(open("data"));
  EXPECT_EQ(fs::status(scratch / "data").permissions(), fs::perms::owner_all);
  EXPECT_EQ(plane->store().options().retention.age, std::chrono::hours(24));
  EXPECT_GT(plane->store().options().retention.bytes, 0U);
}

TEST_F(ControlPlaneTest, refuses_a_bad_or_taken_address_and_can_then_be_opened) {
  for (const char* bad : {"localhost", "[::1]", "https://localhost:1", "localhost:99999"}) {
    EXPECT_EQ(code_of(open("data", bad)), Code::invalid_argument) << bad;
  }
  EXPECT_FALSE(std::filesystem::exists(scratch / "data"));
  const auto holder = must(open("other"));
  EXPECT_FALSE(open("data", holder->url().substr(std::string_view("https://").size())));
  EXPECT_TRUE(open("data"));
}

TEST_F(ControlPlaneTest, every_route_needs_credentials_but_the_health_checks) {
  const auto plane = must(open("data"));
  const auto stranger = must(net::HttpClient::create(
      must(net::Endpoint::parse(plane->url())),
      {.tls = {.ca_pem = test::read_file(scratch / "data/credentials/ca.crt")}}));
  for (const char* target : {"/readyz", "/livez", "/healthz", "/health"}) {
    EXPECT_EQ(must(stranger->send({.target = target})).status, 200) << target;
  }
  const std::vector<net::ClientRequest> guarded = {
      {.target = "/metrics"},
      {.target = "/apis/example.com/v1/widgets"},
      {.target = "/keelson/v1/recovery/history"},
      {.method = "POST", .target = "/v3/kv/range", .body = R"({"key":"YQ=="})"},
      {.method = "POST", .target = std::string(preview_path), .body = "{}"}};
  for (const net::ClientRequest& request : guarded) {
    EXPECT_EQ(must(stranger->send(request)).status, 401) << request.target;
    EXPECT_EQ(must(as_admin()->http().send(request)).status, 200) << request.target;
  }
}

TEST_F(ControlPlaneTest, serves_the_controllers_metrics) {
  const auto plane = must(open("data"));
  must(TypedClient<Widget>(plane->client()).create(Resource<Widget>("w", {.parts = 2})));
  ASSERT_TRUE(gets_parts(*plane, 2));
  EXPECT_THAT(must(as_admin()->http().send({.target = "/metrics"})).body,
              HasSubstr("keelson_controller_steps_total{controller=\"scripted\"} 2\n"));
}

TEST_F(ControlPlaneTest, serves_previews_and_refuses_bad_ones_by_their_cause) {
  const auto plane = must(open("data"));
  Resource<Widget> widget("w", {.parts = 1});
  widget.metadata.ns = "default";
  const Json answer = granted(as_admin()->post(
      std::string(preview_path), encode_fields(Proposal{.objects = {encode(widget).to_json()}})));
  EXPECT_EQ(answer, Json::parse(R"({"truncated":false,"steps":[{"controller":"scripted",
      "object":{"apiVersion":"example.com/v1","kind":"Widget","namespace":"default","name":"w"},
      "description":"Create Part default/w-0","stage":1,"destructive":false}]})"));

  const std::vector<std::pair<std::string, const char*>> bad = {
      {R"({"objects":7})", "objects"},
      {R"({"objects":[7]})", "metadata.name"},
      {R"({"objects":[{"apiVersion":"v1","kind":"Secret","metadata":{"name":"s","labels":7}}]})",
       "labels"},
      {std::string(100'000, '['), "256"}};
  for (const auto& [body, cause] : bad) {
    const auto reply = must(as_admin()->http().send(
        {.method = "POST", .target = std::string(preview_path), .body = body}));
    EXPECT_THAT(reply.status, testing::AnyOf(400, 413)) << cause;
    EXPECT_THAT(reply.body, HasSubstr(cause));
  }
}

TEST_F(ControlPlaneTest, a_rewind_brings_back_a_family_and_has_everything_reconciled_and_swept) {
  const auto plane = must(open("data", ""));
  const TypedClient<Secret> secrets(plane->client());
  const TypedClient<ConfigMap> maps(plane->client());
  Resource<ConfigMap> dependent("dependent");
  dependent.metadata.owners = {
      {"v1", "Secret", "owner", must(secrets.create(Resource<Secret>("owner"))).metadata.uid}};
  must(maps.create(dependent));
  const Revision before = plane->store().head();
  must(secrets.remove("owner"));
  ASSERT_TRUE(eventually(
      [&] { return !must(maps.get("dependent")) && stats_of(plane->runtime()).sweeps == 1; }));

  must(must(recovery::Client::open(scratch / "data")).rewind({.to = before}, [](const auto&) {
    return Result<>();
  }));
  // None of that controller's objects changed, so only the end of a pause can have made it sweep.
  EXPECT_TRUE(
      eventually([&] { return stats_of(plane->runtime()).sweeps == 2; }, std::chrono::seconds(30)));
  ASSERT_TRUE(eventually([&] {
    const ControllerStats stats = stats_of(plane->runtime(), "garbage-collector");
    return stats.queued + stats.running == 0;
  }));
  EXPECT_TRUE(must(maps.get("dependent")));
}

}  // namespace
}  // namespace keelson::controllers
