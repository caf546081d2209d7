// What a real hub shows and refuses: to admins, to viewers and to sites.
#include <absl/strings/escaping.h>

#include "api/access/join.h"
#include "controllers/placement/protocol.h"
#include "tests/tools/edge/fixture.h"

namespace keelson::test::fleet {
namespace {

net::Response ask(net::HttpClient& http, std::string_view method, std::string_view target,
                  std::string body = {}) {
  return must(http.send(
      {.method = std::string(method), .target = std::string(target), .body = std::move(body)}));
}

class RealHub : public RealFleet {
 protected:
  std::unique_ptr<net::HttpClient> as_site(const std::string& name) {
    std::filesystem::create_directory(hub.scratch() / name);
    return hub.http(
        must(access::join(
                 {hub.scratch() / name, resource::Role::site, {hub.url()}, token_for(name)}))
            .secret);
  }

  static std::string whole_mailbox(net::HttpClient& site, const std::string& query = {}) {
    const auto stream = must(site.open(
        {.method = "POST", .target = std::string(placement::mailbox_path) + query, .body = "{}"}));
    std::string text;
    while (text.find("\nend ") == std::string::npos) {
      text += must(stream->read(std::chrono::seconds(60))).value();
    }
    return text;
  }

  Finished try_apply(const Json& object) {
    return run(hub.keelson({"apply", "-f", "-"}, object.dump()));
  }
};

TEST_F(RealHub, a_sites_credential_reaches_only_its_own_mailbox) {
  apply({location("a", {{"name", "a"}}), location("b"), name_space("shop"),
         secret("shop", "db", "hunter2"), placement_of("one", "shop", {{"name", "a"}})});
  const auto a = as_site("a");
  const auto b = as_site("b");
  EXPECT_THAT(whole_mailbox(*a), HasSubstr(absl::Base64Escape("hunter2")));
  EXPECT_THAT(whole_mailbox(*b, "?location=a"), HasSubstr("\nend 0 0\n"));
  for (const char* path : {"/api/v1/namespaces/shop/secrets/db", "/apis/keelson.dev/v1/mailboxes/a",
                           "/apis/keelson.dev/v1/mailboxes", "/apis/keelson.dev/v1/locations",
                           "/apis/keelson.dev/v1/statussummaries", "/keelson/v1/tokens"}) {
    EXPECT_EQ(ask(*b, "GET", path).status, 403) << path;
  }
  EXPECT_EQ(ask(*hub.http(hub.token()), "POST", placement::mailbox_path, "{}").status, 403);
  EXPECT_EQ(ask(*hub.http(""), "POST", placement::mailbox_path, "{}").status, 401);
}

TEST_F(RealHub, bad_requests_of_a_site_are_refused) {
  apply({location("a")});
  const auto site = as_site("a");
  for (const std::string& body : {std::string("nonsense"), std::string(100'000, '['),
                                  std::string(R"({"changed": 7, "held": 7})")}) {
    EXPECT_EQ(ask(*site, "POST", placement::reports_path, body).status, 400);
    EXPECT_EQ(ask(*site, "POST", placement::mailbox_path, body).status, 400);
  }
  EXPECT_EQ(ask(*site, "GET", placement::reports_path).status, 405);
  EXPECT_EQ(ask(*site, "POST", placement::reports_path, R"({"session": 5})").status, 409);
  EXPECT_EQ(ask(*site, "POST", placement::reports_path, R"({"session": 5, "first": true})").status,
            200);
}

TEST_F(RealHub, a_secret_that_travels_is_shown_to_no_viewer) {
  EdgeSite& site = add_site("a");
  Json password = secret("shop", "db", "hunter2");
  password["metadata"]["annotations"] = {{"note", "hunter2"}};
  apply({name_space("shop"), password, placement_of("all", "shop"),
         keelson_object("StatusSummary", "prying", Json::parse(R"json({
           "objects": {"resource": "secrets"},
           "groupBy": [{"name": "data", "expression": "object.?data.password"},
                       {"name": "note", "expression": "object.metadata.?annotations.note"}],
           "aggregates": [{"name": "applied", "function": "Count", "expression": "report.upToDate"}]})json"))});
  ASSERT_TRUE(eventually([&] {
    const Json rows = member(status("statussummaries", "prying"), "rows");
    return rows.size() == 1 && rows[0][2] == 1;
  })) << status("statussummaries", "prying");
  const std::string encoded = absl::Base64Escape("hunter2");
  EXPECT_EQ(
      find_object(*site.client(), {resource::types::secrets(), "shop", "db"})["data"]["password"],
      encoded);

  const auto viewer = hub.http(lines_of(on_hub({"token", "create", "viewer"})).at(0));
  std::string seen = run_ok(site.keelson({"get", "uplinks", "-o", "json"}));
  for (const char* plural : {"mailboxes", "statussummaries", "placements", "locations"}) {
    const net::Response reply = ask(*viewer, "GET", fmt::format("/apis/keelson.dev/v1/{}", plural));
    EXPECT_EQ(reply.status, 200);
    seen += reply.body;
  }
  EXPECT_THAT(seen, HasSubstr(R"("resource":"secrets")"));
  EXPECT_THAT(seen, Not(HasSubstr("hunter2")));
  EXPECT_THAT(seen, Not(HasSubstr(encoded)));
  EXPECT_EQ(ask(*viewer, "POST", placement::mailbox_path, "{}").status, 403);
}

TEST_F(RealHub, mistakes_are_refused_when_they_are_applied) {
  Json summary = health();
  summary["spec"]["filter"] = "report.redy";
  EXPECT_THAT(try_apply(summary).err, testing::AllOf(HasSubstr("spec.filter"), HasSubstr("redy")));
  EXPECT_THAT(try_apply(placement_of("p", "shop", {{"region", "far north"}})).err,
              HasSubstr("spec.locationSelectors[0].matchLabels"));
  Json placement = placement_of("p", "shop");
  placement["spec"]["clusterObjects"] = {{{"resource", "widgets"}}};
  EXPECT_THAT(try_apply(placement).err, HasSubstr("give names or labelSelectors"));
  EXPECT_THAT(try_apply(keelson_object("Mailbox", "a", Json::object())).err,
              HasSubstr("read-only"));
  EXPECT_EQ(on_hub({"get", "placements,statussummaries,mailboxes", "-o", "name"}), "");

  apply({health()});
  const auto patched = hub.client()->patch({own_type("statussummaries"), {}, "health"},
                                           {{"spec", {{"filter", "1 +"}}}});
  ASSERT_FALSE(patched);
  EXPECT_EQ(patched.error().reason, resource::Reason::invalid);
  EXPECT_THAT(run(hub.keelson({"location", "token", "nowhere"})).err, HasSubstr("no Location"));
}

TEST_F(RealHub, a_placement_of_what_the_hub_runs_is_reported_and_sends_nothing) {
  apply({location("a"), secret("default", "own", "hunter2"), placement_of("all", "default")});
  ASSERT_TRUE(becomes("placements", "all", "RunsOnHub"));
  EXPECT_THAT(status("placements", "all").dump(), HasSubstr("namespace default is not sent"));
  EXPECT_THAT(whole_mailbox(*as_site("a")), HasSubstr("\nend 0 0\n"));
}

TEST_F(RealHub, plan_shows_the_sites_that_a_change_would_reach) {
  const auto plan = [&](const std::vector<Json>& objects) {
    const Finished done = run(hub.keelson({"plan", "-f", "-", "-o", "json"}, documents(objects)));
    std::vector<std::string> steps;
    const Json report = Json::parse(done.out);
    for (const Json& step : report.at("steps")) {
      steps.push_back(fmt::format("{}: {}", step["object"]["name"].get<std::string>(),
                                  step["description"].get<std::string>()));
    }
    return steps;
  };
  const std::vector<Json> all{location("a", {{"region", "north"}}),
                              location("b", {{"region", "north"}}),
                              location("c"),
                              name_space("shop"),
                              process("shop", "till"),
                              placement_of("north", "shop", {{"region", "north"}})};
  using testing::ElementsAre;
  EXPECT_THAT(plan(all), ElementsAre("a: Send namespaces shop, processes shop/till",
                                     "b: Send namespaces shop, processes shop/till"));
  apply(all);
  EXPECT_THAT(plan(all), ElementsAre());
  EXPECT_THAT(plan({process("shop", "till", 2)}),
              ElementsAre("a: Update processes shop/till", "b: Update processes shop/till"));
  EXPECT_THAT(plan({location("b", {{"region", "south"}})}),
              ElementsAre("b: Remove namespaces shop, processes shop/till"));
  const std::string defined =
      ": Send customresourcedefinitions widgets.example.com, widgets shop/w";
  EXPECT_THAT(plan({widget_definition(), widget("shop", "w")}),
              ElementsAre("a" + defined, "b" + defined));
  EXPECT_EQ(status("mailboxes", "a")["objects"], 2);
}

TEST_F(RealHub, a_body_is_stored_and_written_once_however_many_sites_there_are) {
  constexpr int count = 200;
  std::vector<Json> objects{name_space("shop"), placement_of("all", "shop")};
  objects.reserve(objects.size() + count);
  for (int i = 0; i < count; ++i)
    objects.push_back(location(fmt::format("s{}", i), Json::object(), 600));
  apply(objects);
  const auto settled = [&](int held) {
    return eventually([&] {
      const Json now = status("placements", "all");
      return member(now, "objects") == held && member(now, "matchingLocations") == count;
    });
  };
  const auto backup_bytes = [&](const std::string& name) {
    on_hub({"backup", hub.scratch() / name});
    return std::filesystem::file_size(hub.scratch() / name);
  };
  const auto head = [&] {
    return must<resource::List>(hub.client()->list(own_type("placements"))).version.value;
  };
  ASSERT_TRUE(settled(1));
  const auto bytes_before = backup_bytes("before");
  const int64_t head_before = head();

  constexpr size_t body_bytes = 100'000;
  apply({config_map("shop", "big", std::string(body_bytes, 'x'))});
  ASSERT_TRUE(settled(2));
  EXPECT_EQ(status("mailboxes", "s199")["objects"], 2);
  EXPECT_EQ(head() - head_before, 2);  // The body, and the Placement's status.
  EXPECT_LT(backup_bytes("after") - bytes_before, 2 * body_bytes);
  EXPECT_EQ(must<resource::List>(hub.client()->list(own_type("mailboxes"))).items.size(), count);
}

TEST_F(RealHub, mailboxes_can_be_watched) {
  apply({location("a", {{"seen", "yes"}}), location("b")});
  const auto client = hub.client();
  const resource::Selection seen{.labels = "seen=yes"};
  const auto listed = must<resource::List>(client->list(own_type("mailboxes"), seen));
  ASSERT_EQ(listed.items.size(), 1);
  const auto watch = must<std::unique_ptr<resource::Watch>>(
      client->watch(own_type("mailboxes"), seen, {.after = listed.version}));
  const auto next_is = [&](resource::EventType type, std::string_view name) {
    return eventually([&] {
      const auto events =
          must<std::vector<resource::Event>>(watch->next(std::chrono::milliseconds(10)));
      return std::ranges::any_of(events, [&](const resource::Event& event) {
        return event.type == type && resource::name_of(event.object) == name;
      });
    });
  };
  apply({name_space("shop"), placement_of("all", "shop")});
  EXPECT_TRUE(next_is(resource::EventType::modified, "a"));
  apply({location("b", {{"seen", "yes"}})});
  EXPECT_TRUE(next_is(resource::EventType::added, "b"));
  on_hub({"delete", "location", "a"});
  EXPECT_TRUE(next_is(resource::EventType::deleted, "a"));

  const auto old = must<std::unique_ptr<resource::Watch>>(
      client->watch(own_type("mailboxes"), {}, {.after = Revision{5}}));
  const auto ended = old->next(std::chrono::seconds(60));
  ASSERT_FALSE(ended);
  EXPECT_EQ(ended.error().reason, resource::Reason::expired);
}

TEST_F(RealHub, a_site_that_cannot_join_says_why_and_a_revoked_one_keeps_what_it_has) {
  const auto start_with = [&](std::vector<std::string> flags) {
    flags.insert(flags.begin(), {keelson_binary(), "edge", "--data-dir", hub.scratch() / "lost",
                                 "--hub", hub.url()});
    return run({.words = std::move(flags)});
  };
  EXPECT_THAT(start_with({}).err, HasSubstr("token"));
  EXPECT_THAT(start_with({"--token", "nonsense"}).err, HasSubstr("token"));
  EXPECT_THAT(start_with({"--token-file", hub.scratch() / "none"}).err, HasSubstr("cannot read"));

  EdgeSite& site = add_site("a");
  apply({name_space("shop"), process("shop", "till"), health(), placement_of("all", "shop")});
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));
  on_hub({"token", "revoke", "a@site"});
  ASSERT_TRUE(eventually([&] { return site.standing() == "Refused"; }));
  ASSERT_TRUE(settles({"a till:1"}, "[]", 1));
}

}  // namespace
}  // namespace keelson::test::fleet
