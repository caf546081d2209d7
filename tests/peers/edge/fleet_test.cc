// A fleet with real kubectl, and with a hub of three instances on a real etcd.
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/cluster/etcd_cluster.h"
#include "tests/support/cluster/instances.h"
#include "tests/support/fleet/edge_site.h"

namespace keelson::test::fleet {
namespace {

using resource::member;
using testing::ContainsRegex;
using testing::HasSubstr;

Json applied_count() {
  return keelson_object("StatusSummary", "applied", Json::parse(R"({
    "objects": {"resource": "configmaps"},
    "groupBy": [{"name": "value", "expression": "object.data.value"}],
    "aggregates": [{"name": "sites", "function": "Count", "expression": "report.upToDate"}]})"));
}

TEST(FleetWithKubectl, mailboxes_are_read_like_any_other_kind) {
  Plane hub;
  const auto kubectl = [&](const std::vector<std::string>& words, std::string input = {}) {
    return run_ok(hub.kubectl(words, std::move(input)));
  };
  kubectl({"apply", "-f", "-"}, documents({location("a", {{"region", "north"}}), location("b"),
                                           name_space("shop"), config_map("shop", "m"),
                                           placement_of("north", "shop", {{"region", "north"}})}));
  Child watching(hub.kubectl({"get", "mailboxes", "--watch"}));
  ASSERT_TRUE(watching.prints("Silent"));
  const EdgeSite site(hub.url(), run_ok(hub.keelson({"location", "token", "a"})));
  kubectl({"wait", "--for=condition=Ready", "placement/north", "location/a", "--timeout=60s"});
  kubectl({"wait", "--for=jsonpath={.status.upToDate}=2", "mailbox/a", "--timeout=60s"});
  EXPECT_TRUE(watching.prints("Online"));

  EXPECT_THAT(kubectl({"get", "mailboxes", "-l", "region=north", "--no-headers"}),
              ContainsRegex("^a +Online +2 +2 +.\"north\".\n$"));
  EXPECT_EQ(kubectl({"get", "mailbox", "a", "-o",
                     "jsonpath={.spec.objects[*].name} {.status.reports[*].state}"}),
            "m shop Applied Applied");
  EXPECT_THAT(kubectl({"describe", "mailbox", "a"}), HasSubstr("configmaps"));
  EXPECT_THAT(kubectl({"explain", "mailbox.status.reports"}), HasSubstr("upToDate"));
  EXPECT_THAT(run(hub.kubectl({"delete", "mailbox", "a"})).err, HasSubstr("read-only"));
  Json bad = applied_count();
  bad["spec"]["filter"] = "report.";
  EXPECT_THAT(run(hub.kubectl({"apply", "-f", "-"}, bad.dump())).err, HasSubstr("spec.filter"));
}

TEST(FleetOnEtcd, sites_follow_any_instance_and_ride_out_a_failover) {
  EtcdCluster etcd(patient_etcd_flags());
  Instances hubs(etcd.url(), 3);
  const size_t leader = hubs.await_leader();
  Plane& other = hubs[(leader + 1) % 3];
  other.apply(documents({location("a", Json::object(), 3), location("b", Json::object(), 3),
                         name_space("shop"), config_map("shop", "m"), placement_of("all", "shop"),
                         applied_count()}));
  const auto token = [&](const char* name) {
    return run_ok(other.keelson({"location", "token", name}));
  };
  // The first knows only an instance that does not lead, and the second begins with the leader.
  const EdgeSite a(other.url(), token("a"));
  const EdgeSite b(hubs[leader].url() + "," + hubs[(leader + 2) % 3].url(), token("b"));
  const auto client = other.client();
  const auto both_have = [&](const std::string& value) {
    return eventually([&] {
      return member(status_of(*client, "statussummaries", "applied"), "rows") ==
                 Json::array({Json::array({value, 2})}) &&
             member(status_of(*client, "placements", "all"), "upToDateLocations") == 2;
    });
  };
  const resource::Ref map{resource::types::config_maps(), "shop", "m"};
  ASSERT_TRUE(both_have("1"));
  EXPECT_EQ(status_of(*client, "mailboxes", "a")["upToDate"], 2);
  const Json uid = find_object(*b.client(), map)["metadata"]["uid"];

  hubs[leader].stop(SIGKILL);
  other.apply(config_map("shop", "m", "2").dump());
  ASSERT_TRUE(both_have("2"));
  EXPECT_EQ(find_object(*a.client(), map)["data"]["value"], "2");
  EXPECT_EQ(find_object(*b.client(), map)["metadata"]["uid"], uid);

  hubs[leader].start();
  other.apply(documents({widget_definition(), widget("shop", "w")}));
  const resource::Ref made{{"example.com", "v1", "widgets"}, "shop", "w"};
  EXPECT_TRUE(eventually([&] { return !find_object(*b.client(), made).is_null(); }));
  run_ok(other.keelson({"delete", "placement", "all"}));
  EXPECT_TRUE(eventually([&] {
    return find_object(*a.client(), map).is_null() && find_object(*b.client(), map).is_null();
  }));
}

}  // namespace
}  // namespace keelson::test::fleet
