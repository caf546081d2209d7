#include "controllers/hub/verdicts.h"
#include "tests/controllers/placement/scene.h"

namespace keelson::placement {
namespace {

TEST(Selector, has_the_meaning_that_kubernetes_gives_it) {
  const auto matches = [](const char* text, const Labels& labels) {
    return must(controllers::decode_fields<Selector>(Json::parse(text))).matches(labels);
  };
  const Labels labels{{"a", "1"}, {"b", "2"}};
  EXPECT_TRUE(matches("{}", labels));
  EXPECT_TRUE(matches(R"({"matchLabels": {"b": "2"}})", labels));
  EXPECT_FALSE(matches(R"({"matchLabels": {"a": "1", "b": "1"}})", labels));
  const auto tests = [&](const char* key, const char* test, const char* values) {
    const auto text = fmt::format(
        R"({{"matchExpressions": [{{"key": "{}", "operator": "{}", "values": [{}]}}]}})", key, test,
        values);
    return matches(text.c_str(), labels);
  };
  EXPECT_TRUE(tests("a", "In", R"("0", "1")"));
  EXPECT_FALSE(tests("c", "In", R"("")"));
  EXPECT_FALSE(tests("a", "NotIn", R"("1")"));
  EXPECT_TRUE(tests("c", "NotIn", R"("1")"));
  EXPECT_TRUE(tests("a", "Exists", ""));
  EXPECT_FALSE(tests("a", "DoesNotExist", ""));
  EXPECT_FALSE(any_matches({}, labels));
}

TEST(Fleet, sites_with_the_same_placements_share_one_bundle_and_overlaps_count_once) {
  Scene scene;
  scene.apply({make::location("a", {{"x", "1"}}), make::location("b"), make::location("c"),
               make::name_space("shop"), make::name_space("other"), make::config_map("shop", "m"),
               make::config_map("other", "m"), make::placement_of("all", "shop"),
               make::placement_of("some", "shop", {{"x", "1"}})});
  EXPECT_THAT(scene.keys_at("a"), ElementsAre("configmaps/shop/m", "namespaces//shop"));
  EXPECT_EQ(scene.site("b").bundle, scene.site("c").bundle);
  EXPECT_EQ(scene.site("a").bundle->items, scene.site("b").bundle->items);

  const BundlePtr before = scene.site("b").bundle;
  scene.apply({make::config_map("other", "m", "2")});
  EXPECT_EQ(scene.site("b").bundle, before);
}

TEST(Fleet, cluster_objects_are_chosen_by_name_or_label_and_bring_their_definition) {
  Scene scene;
  Json labelled = make::widget("", "labelled");
  labelled["metadata"]["labels"] = {{"go", "yes"}};
  Json placement = make::placement_of("p", "none");
  placement["spec"]["clusterObjects"] = Json::parse(R"([
    {"group": "example.com", "resource": "widgets", "names": ["named"],
     "labelSelectors": [{"matchLabels": {"go": "yes"}}]},
    {"group": "keelson.dev", "resource": "locations", "labelSelectors": [{}]},
    {"group": "example.com", "resource": "gadgets", "names": ["named"]}])");
  scene.apply({make::location("a"), make::widget_definition("Cluster"), make::widget("", "named"),
               make::widget("", "neither"), labelled, placement});
  EXPECT_THAT(scene.keys_at("a"),
              ElementsAre("customresourcedefinitions.apiextensions.k8s.io//widgets.example.com",
                          "widgets.example.com//labelled", "widgets.example.com//named"));
  const Load& load = *scene.fleet.placements().at("p").load;
  EXPECT_THAT(load.run_by_hub, ElementsAre(HasSubstr("locations.keelson.dev are not sent")));
  EXPECT_THAT(load.unknown, ElementsAre("gadgets.example.com"));
}

TEST(Fleet, only_the_body_travels) {
  Json stored = make::name_space("shop");
  stored["status"] = {{"phase", "Active"}};
  stored["metadata"].update(Json::parse(R"({"uid": "u", "generation": 3, "resourceVersion": "9",
    "finalizers": ["a/b"], "ownerReferences": [{"uid": "o"}], "managedFields": [{}],
    "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}",
                    "keelson.dev/last-applied": "{}", "mine": "x"}})"));
  const Envelope envelope = must(Parcel::pack("k", Envelope::around(stored)).open());
  Json expected = make::name_space("shop", false);
  expected["metadata"]["annotations"] = {{"mine", "x"}};
  EXPECT_EQ(envelope.object, expected);
  EXPECT_EQ(envelope.generation, 3);
}

Contents two_parcels() {
  Contents contents{.hub = "h"};
  for (const char* name : {"a", "b"}) {
    const Parcel parcel =
        Parcel::pack(name, Envelope::around(make::config_map("shop", name, "1\n2")));
    contents.parcels[name] = std::make_shared<const Parcel>(parcel);
    contents.sum ^= parcel.digest;
  }
  return contents;
}

TEST(Receiver, no_part_of_a_mailbox_passes_for_the_whole) {
  const std::string text = two_parcels().text();
  for (size_t cut = 0; cut < text.size(); ++cut) {
    Receiver receiver({});
    EXPECT_FALSE(must(receiver.take(text.substr(0, cut)))) << cut;
    EXPECT_EQ(must(receiver.take(text.substr(cut))).value().parcels.size(), 2) << cut;
  }
  std::string short_of_one = text;
  const size_t line = text.find("put b");
  short_of_one.erase(line, text.find('\n', line) + 1 - line);
  EXPECT_FALSE(Contents::parse(short_of_one));
  std::string altered = text;
  altered[text.find("shop")] = 'S';
  EXPECT_FALSE(Contents::parse(altered));
  EXPECT_FALSE(Receiver(two_parcels()).take("hub h 5\nend 0 0\n"));
  EXPECT_FALSE(Receiver(two_parcels()).take("<html>\n"));
}

TEST(Sites, a_site_is_online_from_its_whole_report_until_it_falls_silent) {
  Scene scene;
  scene.apply({make::location("a"), make::name_space("shop"), make::placement_of("all", "shop")});
  must(scene.sites.hear("a", {.session = 7, .first = true}, scene.now));
  EXPECT_FALSE(scene.site("a").is_online());
  must(scene.sites.hear("a", {.session = 7, .complete = true},
                        scene.now + std::chrono::seconds(10)));
  EXPECT_EQ(
      test::code_of(scene.sites.hear("a", {.session = 8}, scene.now + std::chrono::seconds(20))),
      Code::conflict);
  EXPECT_EQ(scene.sites.expire(scene.now + std::chrono::seconds(24)),
            scene.now + std::chrono::seconds(25));
  EXPECT_TRUE(scene.site("a").is_online());
  EXPECT_EQ(scene.sites.expire(scene.now + std::chrono::seconds(25)), never);
  EXPECT_EQ(scene.site("a").contact, Contact::silent);
}

TEST(Sites, a_site_that_beats_but_never_reports_on_everything_falls_silent) {
  Scene scene;
  scene.apply({make::location("a")});
  scene.report("a", {});
  must(scene.sites.hear("a", {.session = 7, .first = true}, scene.now + default_silence / 2));
  scene.sites.expire(scene.now + default_silence);
  EXPECT_EQ(scene.site("a").contact, Contact::silent);
}

TEST(Sites, a_mailbox_that_is_too_large_is_named_though_its_site_has_never_had_one) {
  Site site{.bundle = std::make_shared<const Bundle>(Bundle{.is_too_large = true})};
  for (const Contact contact : {Contact::awaited, Contact::silent, Contact::online}) {
    site.contact = contact;
    EXPECT_EQ(hub::judge_location(site).value().conditions.at(0).reason, "TooLarge");
  }
}

TEST(Sites, a_report_counts_only_for_the_body_that_it_is_about) {
  Scene scene;
  const std::string key = "configmaps/shop/m";
  scene.apply({make::location("a"), make::name_space("shop"), make::config_map("shop", "m"),
               make::placement_of("all", "shop")});
  scene.report("a", {{key, scene.applied("a", key, {{"n", 1}})}});
  EXPECT_FALSE(scene.site("a").behind.contains(key));
  scene.apply({make::config_map("shop", "m", "2")});
  EXPECT_TRUE(scene.site("a").behind.contains(key));
}

TEST(Sites, a_site_that_is_deselected_while_away_shows_no_status_until_it_is_selected_again) {
  Scene scene;
  const std::string key = "configmaps/shop/m";
  const Json placement = make::placement_of("all", "shop");
  scene.apply(
      {make::location("a"), make::name_space("shop"), make::config_map("shop", "m"), placement});
  scene.report("a", {{key, scene.applied("a", key, {{"n", 1}})}});
  const auto shown = [&] {
    return hub::mailbox_of(scene.site("a"), hub::Extent::everything)["status"]["reports"][0];
  };
  scene.apply({placement}, true);
  EXPECT_EQ(shown()["state"], "Removing");
  EXPECT_FALSE(shown().contains("status"));

  // The site has seen neither change, so it has nothing new to say.
  scene.apply({placement});
  EXPECT_EQ(shown()["upToDate"], true);
}

TEST(Sites, a_status_that_is_too_large_or_deep_or_no_json_is_left_out) {
  Scene scene;
  scene.apply({make::location("a")});
  const std::string deep = R"({"a":)" + std::string(5000, '[') + std::string(5000, ']') + "}";
  for (const std::string& status : {deep, std::string("a: 1"), std::string("[]"),
                                    Json{{"a", std::string(max_status_bytes, 'x')}}.dump()}) {
    scene.report("a", {{"k", {.status = status}}});
    EXPECT_EQ(scene.site("a").report_on("k")->status, "");
  }
}

// Its watches of one kind say nothing while `is_stalled`.
class StallingClient final : public controllers::ForwardingClient {
 public:
  using ForwardingClient::ForwardingClient;

  resource::Reply<std::unique_ptr<resource::Watch>> watch(const resource::Type& type,
                                                          const resource::Selection& selection,
                                                          resource::WatchOptions options) override {
    KEELSON_LET(inner, ForwardingClient::watch(type, selection, std::move(options)));
    if (type != controllers::type_of<Location>()) return std::move(inner);
    return std::make_unique<Stalling>(std::move(inner), is_stalled);
  }

  bool is_stalled = false;

 private:
  struct Stalling final : resource::Watch {
    Stalling(std::unique_ptr<Watch> real, const bool& flag)
        : inner(std::move(real)), stalled(flag) {}
    resource::Reply<std::vector<resource::Event>> next(
        std::chrono::milliseconds patience) override {
      return stalled ? std::vector<resource::Event>() : inner->next(patience);
    }
    [[nodiscard]] Revision progress() const override { return inner->progress(); }
    void cancel() override { inner->cancel(); }
    std::unique_ptr<Watch> inner;
    const bool& stalled;
  };
};

TEST(Mirror, never_shows_half_of_a_commit) {
  const auto store = open_hub_store();
  StallingClient client(&store->client());
  const auto both_say = [&](const char* wave) {
    must<std::vector<resource::Written>>(
        client.commit({{put(make::name_space("shop")), put(make::location("a", {{"wave", wave}})),
                        put(make::placement_of("p", "shop", {{"wave", wave}}))}}));
  };
  both_say("1");
  Fleet fleet;
  const auto visit = [&](const KindPtr& kind, Json object, bool gone) {
    return fleet.apply(kind, std::move(object), gone);
  };
  Mirror mirror = must(Mirror::open(client, {concerns_fleet}, [] {}, visit));
  const auto advance = [&] {
    must(mirror.advance(visit));
    fleet.resolve(mirror.kinds());
    EXPECT_THAT(keys_of(fleet.locations().at("a").bundle->items), ElementsAre("namespaces//shop"));
  };

  client.is_stalled = true;
  both_say("2");
  EXPECT_TRUE(test::eventually([&] {
    advance();
    return mirror.is_behind();
  }));
  client.is_stalled = false;
  EXPECT_TRUE(test::eventually([&] {
    advance();
    return fleet.locations().at("a").metadata.labels.at("wave") == "2";
  }));
}

TEST(Mirror, a_kind_that_discovery_lacks_is_not_taken_for_an_empty_one) {
  struct Forgetful final : controllers::ForwardingClient {
    using ForwardingClient::ForwardingClient;
    resource::Reply<std::vector<resource::KindInfo>> discover() override {
      KEELSON_LET(kinds, ForwardingClient::discover());
      std::erase_if(kinds, [](const auto& kind) { return kind.kind == "Widget"; });
      return kinds;
    }
  };
  const auto store = open_hub_store();
  must<resource::Written>(store->client().write(put(make::widget_definition())));
  Forgetful client(&store->client());
  EXPECT_FALSE(read_snapshot(client, {concerns_fleet},
                             [](const KindPtr&, const Json&, bool) { return Result<>(); }));
}

}  // namespace
}  // namespace keelson::placement
