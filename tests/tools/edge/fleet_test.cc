// A hub and real sites, judged by which programs are alive and by what the hub says of them.
#include "tests/tools/edge/fixture.h"

namespace keelson::test::fleet {
namespace {

const resource::Type widgets{"example.com", "v1", "widgets"};

TEST_F(RealFleet, three_sites_follow_the_hub_through_every_kind_of_change) {
  EdgeSite& a = add_site("a", {{"region", "north"}, {"kiosk", "yes"}});
  EdgeSite& b = add_site("b", {{"region", "north"}});
  EdgeSite& c = add_site("c", {{"region", "south"}});
  apply({name_space("shop"), process("shop", "till"), health()});
  apply({placement_of("north", "shop", {{"region", "north"}})});
  ASSERT_TRUE(settles({"a till:1", "b till:1"}, R"([["till",2,2]])"));
  ASSERT_TRUE(becomes("placements", "north", "UpToDate"));
  EXPECT_EQ(status("placements", "north")["matchingLocations"], 2);
  EXPECT_EQ(status("placements", "north")["upToDateLocations"], 2);
  EXPECT_EQ(status("placements", "north")["observedGeneration"], 1);

  {
    SCOPED_TRACE("relabelling");
    apply({location("b", {{"region", "south"}}, short_silence),
           location("c", {{"region", "north"}}, short_silence)});
    ASSERT_TRUE(settles({"a till:1", "c till:1"}, R"([["till",2,2]])"));
  }
  {
    SCOPED_TRACE("overlapping Placements");
    apply({placement_of("kiosks", "shop", {{"kiosk", "yes"}})});
    ASSERT_TRUE(becomes("placements", "kiosks", "UpToDate"));
    const size_t before = starts();
    on_hub({"delete", "placement", "north"});
    ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));
    EXPECT_EQ(starts(), before);
    apply({placement_of("all", "shop")});
    ASSERT_TRUE(settles({"a till:1", "b till:1", "c till:1"}, R"([["till",3,3]])"));
  }
  {
    SCOPED_TRACE("a kind that is defined later");
    apply({widget_definition(), widget("shop", "scale", 7),
           keelson_object("StatusSummary", "weights", Json::parse(R"({
             "objects": {"resource": "widgets.example.com"},
             "aggregates": [{"name": "grams", "function": "Sum", "expression": "status.?grams"}]})"))});
    const resource::Ref ref{widgets, "shop", "scale"};
    for (auto& entry : sites) {
      const auto client = entry.second.client();
      ASSERT_TRUE(
          eventually([&] { return member(find_object(*client, ref), "spec", "size") == 7; }));
      must<Json>(client->patch(ref, {{"status", {{"grams", 5}}}}, resource::Subresource::status));
    }
    EXPECT_TRUE(eventually([&] {
      return member(status("statussummaries", "weights"), "rows") == Json::parse("[[15]]");
    }));
    apply({process("shop", "sign")});
    ASSERT_TRUE(settles({"a sign:1", "a till:1", "b sign:1", "b till:1", "c sign:1", "c till:1"},
                        R"([["sign",3,3],["till",3,3]])"));
  }
  const std::string hub_backup = hub.scratch() / "hub.db";
  const std::string site_backup = hub.scratch() / "b.db";
  on_hub({"backup", hub_backup});
  {
    SCOPED_TRACE("a change and a deletion while a site is offline");
    cut("c");
    apply({process("shop", "till", 2)});
    on_hub({"delete", "process", "sign", "-n", "shop"});
    const Programs apart{"a till:2", "b till:2", "c sign:1", "c till:1"};
    ASSERT_TRUE(settles(apart, R"([["till",2,2]])", 1));
    ASSERT_TRUE(becomes("locations", "c", "Silent"));
    ASSERT_TRUE(becomes("placements", "all", "Stale"));

    c.stop(SIGKILL);
    c.start();
    const size_t before = starts();
    must<Json>(c.client()->remove({own_type("processes"), "shop", "sign"}));
    ASSERT_TRUE(eventually([&] { return starts() > before; }));
    ASSERT_TRUE(settles(apart, R"([["till",2,2]])", 1));
    EXPECT_EQ(starts(), before + 1);
    EXPECT_EQ(c.standing(), "Offline");

    mend("c");
    ASSERT_TRUE(settles({"a till:2", "b till:2", "c till:2"}, R"([["till",3,3]])"));
  }
  {
    SCOPED_TRACE("a restore of the hub");
    apply({process("shop", "late")});
    ASSERT_TRUE(settles({"a late:1", "a till:2", "b late:1", "b till:2", "c late:1", "c till:2"},
                        R"([["late",3,3],["till",3,3]])"));
    run_ok(b.keelson({"backup", site_backup}));
    const std::string widget_uid(
        resource::uid_of(find_object(*a.client(), {widgets, "shop", "scale"})));
    hub.stop(SIGKILL);
    on_hub({"restore", hub_backup, "--replace"});
    hub.start();
    ASSERT_TRUE(settles({"a sign:1", "a till:1", "b sign:1", "b till:1", "c sign:1", "c till:1"},
                        R"([["sign",3,3],["till",3,3]])"));
    EXPECT_EQ(resource::uid_of(find_object(*a.client(), {widgets, "shop", "scale"})), widget_uid);
  }
  {
    SCOPED_TRACE("a restore of a site");
    b.stop(SIGKILL);
    ASSERT_TRUE(becomes("locations", "b", "Silent"));
    run_ok(b.keelson({"restore", site_backup, "--replace"}));
    b.start();
    ASSERT_TRUE(settles({"a sign:1", "a till:1", "b sign:1", "b till:1", "c sign:1", "c till:1"},
                        R"([["sign",3,3],["till",3,3]])"));
  }
  on_hub({"delete", "placements", "--all"});
  ASSERT_TRUE(settles({}, "[]"));
  EXPECT_TRUE(eventually([&] {
    return find_object(*a.client(), {resource::types::namespaces(), {}, "shop"}).is_null() &&
           find_object(*a.client(), {resource::types::definitions(), {}, "widgets.example.com"})
               .is_null();
  }));
  EXPECT_FALSE(
      find_object(*hub.client(), {own_type("processes"), "shop", "till"}).contains("status"));
}

TEST_F(RealFleet, a_deselected_site_loses_its_copy_and_its_returned_status) {
  add_site("a", {{"wanted", "yes"}});
  apply({name_space("shop"), process("shop", "till"), health(),
         placement_of("some", "shop", {{"wanted", "yes"}})});
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));
  EXPECT_THAT(status("mailboxes", "a").dump(), HasSubstr(R"("phase":"Running")"));

  apply({location("a", {{"wanted", "no"}}, short_silence)});
  ASSERT_TRUE(settles({}, "[]"));
  EXPECT_EQ(status("statussummaries", "health")["locations"], 0);
  EXPECT_TRUE(eventually([&] { return !status("mailboxes", "a").contains("reports"); }));
  EXPECT_TRUE(becomes("placements", "some", "NoLocations"));
}

TEST_F(RealFleet, a_site_keeps_what_it_has_when_the_hub_has_another_store) {
  EdgeSite& site = add_site("a");
  apply({name_space("shop"), process("shop", "till"), health(), placement_of("all", "shop")});
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));

  hub.stop();
  std::filesystem::remove_all(hub.data_dir() / "store");
  hub.start();
  ASSERT_TRUE(eventually([&] { return site.standing() == "OtherHub"; }));
  apply({location("a", Json::object(), short_silence), name_space("shop"), process("shop", "sign"),
         health(), placement_of("all", "shop")});
  ASSERT_TRUE(becomes("locations", "a", "OtherHub"));
  ASSERT_TRUE(settles({"a till:1"}, "[]", 1));

  // As after a restore into a new directory: only the copies themselves say whose they are.
  site.stop();
  std::filesystem::remove(site.data_dir() / "edge/mailbox");
  site.start();
  ASSERT_TRUE(eventually([&] { return site.standing() == "OtherHub"; }));
  ASSERT_TRUE(settles({"a till:1"}, "[]", 1));

  const std::string id(
      resource::uid_of(find_object(*hub.client(), {resource::types::namespaces(), {}, "default"})));
  EXPECT_TRUE(site.child().prints("--accept-hub " + id));
  site.stop();
  site.start({"--accept-hub", id});
  ASSERT_TRUE(settles({"a sign:1"}, R"([["sign",1,1]])"));
}

TEST_F(RealFleet, a_site_follows_a_rewind_of_the_hub) {
  add_site("a");
  apply({name_space("shop"), process("shop", "till"), health(), placement_of("all", "shop")});
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));
  const Revision good = must<resource::List>(hub.client()->list(own_type("placements"))).version;
  on_hub({"delete", "namespace", "shop"});
  ASSERT_TRUE(settles({}, "[]"));
  on_hub({"rewind", "--to", std::to_string(good.value)});
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));
}

TEST_F(RealFleet, a_clash_of_names_is_reported_and_the_local_object_is_left_alone) {
  EdgeSite& site = add_site("a");
  run_ok(site.keelson({"apply", "-f", "-"},
                      documents({name_space("shop", false), process("shop", "till", 9)})));
  apply({name_space("shop"), process("shop", "till"), health(), placement_of("all", "shop")});
  ASSERT_TRUE(becomes("placements", "all", "NotApplied"));
  EXPECT_THAT(status("placements", "all").dump(), HasSubstr("processes shop/till at a"));
  ASSERT_TRUE(settles({"a till:9"}, R"([["till",1,0]])"));

  must<Json>(site.client()->remove({own_type("processes"), "shop", "till"}));
  ASSERT_TRUE(settles({"a till:1"}, R"([["till",1,1]])"));

  on_hub({"delete", "location", "a"});
  ASSERT_TRUE(settles({}, "[]"));
  EXPECT_TRUE(eventually([&] { return site.standing() == "NoLocation"; }));
  EXPECT_EQ(
      find_object(*site.client(), {resource::types::namespaces(), {}, "shop"})["status"]["phase"],
      "Active");
}

TEST_F(RealFleet, sets_services_and_autoscalers_are_inert_on_the_hub_and_live_at_a_site) {
  EdgeSite& site = add_site("a");
  std::vector<Json> objects{
      keelson_object("ProcessSet", "db",
                     {{"replicas", 1}, {"template", process("", "db")["spec"]}}),
      keelson_object("Volume", "spare", Json::object()),
      keelson_object("Service", "db", {{"selector", {{"keelson.dev/set", "db"}}}}),
      keelson_object(
          "Autoscaler", "db",
          {{"scaleTargetRef", {{"name", "db"}}}, {"minReplicas", 2}, {"maxReplicas", 2}})};
  objects.push_back(process("shop", "user"));
  objects.back()["spec"]["volume"] = "spare";
  for (Json& object : objects) object["metadata"]["namespace"] = "shop";
  objects.insert(objects.end(), {name_space("shop"), health(), placement_of("all", "shop")});
  apply(objects);
  ASSERT_TRUE(settles({"a db:1", "a db:1", "a user:1"}, R"([["user",1,1]])"));
  ASSERT_TRUE(becomes("placements", "all", "UpToDate"));
  // The site's Autoscaler has raised the count once, and that is not taken for drift.
  EXPECT_EQ(find_object(*site.client(),
                        {own_type("processsets"), "shop", "db"})["metadata"]["generation"],
            2);

  const auto client = hub.client();
  for (const char* plural : {"processes", "processsets", "volumes", "services", "autoscalers"}) {
    const auto held = must<resource::List>(client->list(own_type(plural))).items;
    ASSERT_EQ(held.size(), 1) << plural;
    EXPECT_FALSE(held[0].contains("status")) << held[0];
    EXPECT_FALSE(held[0]["metadata"].contains("finalizers")) << held[0];
    EXPECT_EQ(held[0]["metadata"]["generation"], 1) << held[0];
  }
}

TEST_F(RealFleet, the_example_runs_as_its_readme_says) {
  on_hub({"apply", "-f", source_dir() / "examples/fleet"});
  for (const char* shop : {"lisbon", "oslo", "tromso"}) {
    sites.try_emplace(shop, fmt::format("127.0.0.1:{}", hub.port()), token_for(shop));
  }
  EXPECT_TRUE(eventually([&] {
    return member(status("statussummaries", "health"), "rows") ==
           Json::parse(R"([["north",3,3,0],["south",2,2,0]])");
  })) << status("statussummaries", "health");
  EXPECT_THAT(on_hub({"get", "placements,mailboxes,statussummaries"}), HasSubstr("Online"));
  EXPECT_TRUE(eventually([&] {
    return run_ok(sites.at("oslo").keelson({"logs", "till", "-n", "till"}))
        .starts_with("coffee costs 2.50");
  }));
}

}  // namespace
}  // namespace keelson::test::fleet
