// What a site does to its store, and above all what it never deletes.
#include "controllers/edge/applier.h"

#include <thread>

#include "tests/controllers/placement/scene.h"

namespace keelson::edge {
namespace {

namespace make = test::fleet;
using placement::ref_for;
using placement::State;
using resource::member;
using test::must;
using testing::HasSubstr;

// Runs `before_removal` once, just before the next commit whose first write is a removal.
class MeddlingClient final : public controllers::ForwardingClient {
 public:
  using ForwardingClient::ForwardingClient;

  void commit_async(resource::Commit commit, Done done) override {
    if (before_removal && commit.writes.front().verb == resource::Verb::remove) {
      std::exchange(before_removal, nullptr)();
    }
    if (commit.writes.front().ref.type == slow) {
      delayed_ = std::jthread([this, commit = std::move(commit), done = std::move(done)]() mutable {
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        ForwardingClient::commit_async(std::move(commit), std::move(done));
      });
      return;
    }
    ForwardingClient::commit_async(std::move(commit), std::move(done));
  }
  resource::Reply<resource::List> list(const resource::Type& type,
                                       const resource::Selection& selection,
                                       const resource::ListOptions& options) override {
    if (type == unreadable)
      return resource::refuse(resource::Reason::unavailable, "the disk is ill");
    return ForwardingClient::list(type, selection, options);
  }

  std::function<void()> before_removal;
  resource::Type unreadable;
  resource::Type slow;  // Later commits overtake those of this kind.

 private:
  std::jthread delayed_;
};

Json autoscaler_definition() {
  return Json::parse(R"({
    "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
    "metadata": {"name": "autoscalers.keelson.dev"},
    "spec": {"group": "keelson.dev", "scope": "Namespaced",
      "names": {"kind": "Autoscaler", "plural": "autoscalers"},
      "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema":
        {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
}

class Applying : public testing::Test {
 protected:
  static std::string key_of(const Json& object) {
    return placement::ObjectKey::of(ref_for(object).type, object).text();
  }

  void deliver(const std::vector<Json>& objects, Applier::Source source = Applier::Source::hub) {
    placement::Contents contents{.hub = "h"};
    for (const Json& object : objects) {
      contents.parcels[key_of(object)] = std::make_shared<const placement::Parcel>(
          placement::Parcel::pack(key_of(object), placement::Envelope::around(object)));
    }
    applier->want(std::move(contents), source);
    settle();
  }

  void settle() {
    for (int quiet = 0, turns = 0; quiet < 3; ++turns) {
      ASSERT_LT(turns, 100);
      const Revision before = must(placement::read_head(client));
      quiet = must(applier->work()).value().empty() && must(placement::read_head(client)) == before
                  ? quiet + 1
                  : 0;
    }
  }
  // For what the applier must learn from a watch.
  bool settles(const std::function<bool()>& holds) {
    return test::eventually(
        [&] {
          settle();
          return holds();
        },
        std::chrono::seconds(20));
  }

  void restart() {
    applier.emplace(client, [] {});
  }
  void write(const Json& object) {
    must<resource::Written>(store->client().write(placement::put(object)));
  }
  Json live(const Json& object) {
    return must<std::optional<Json>>(client.find(ref_for(object))).value_or(Json());
  }
  bool is_intact(const Json& object) {
    return !live(object).is_null() && !resource::is_being_deleted(live(object));
  }
  const placement::Report& report(const Json& object) {
    return applier->reports().at(key_of(object));
  }

  const Json shop = make::name_space("shop");
  const Json map = make::config_map("shop", "m");
  const Json definition = make::widget_definition();
  const Json widget = make::widget("shop", "w");
  const std::unique_ptr<controllers::ScratchStore> store =
      must(controllers::ScratchStore::open({.builtin_definitions = {autoscaler_definition()}}));
  MeddlingClient client{&store->client()};
  std::optional<Applier> applier{std::in_place, client, [] {}};
};

TEST_F(Applying, containers_arrive_first_and_live_and_go_last) {
  deliver({widget, map, definition, shop});
  EXPECT_FALSE(resource::is_inert(live(shop)));
  for (const Json& object : {widget, map, definition, shop})
    EXPECT_EQ(report(object).state, State::applied);
  EXPECT_TRUE(report(map).ready);
  EXPECT_FALSE(report(widget).ready);

  deliver({});
  for (const Json& object : {map, definition, shop}) EXPECT_EQ(live(object), nullptr);
  EXPECT_TRUE(applier->reports().empty());
}

TEST_F(Applying, a_restart_writes_nothing) {
  deliver({widget, map, definition, shop});
  const Revision before = must(placement::read_head(client));
  restart();
  deliver({widget, map, definition, shop}, Applier::Source::disk);
  EXPECT_EQ(must(placement::read_head(client)), before);
}

TEST_F(Applying, drift_is_corrected_but_a_sites_own_labels_stay) {
  Json labelled = map;
  labelled["metadata"]["labels"] = {{"from", "hub"}, {"soon", "gone"}};
  deliver({shop, labelled});
  must<Json>(client.patch(ref_for(map), Json::parse(R"({"data": {"value": "9", "more": "x"},
    "metadata": {"labels": {"from": "me", "mine": "yes"}}})")));
  EXPECT_TRUE(settles([&] { return live(map)["data"] == map["data"]; }));
  labelled["metadata"]["labels"].erase("soon");
  deliver({shop, labelled});
  EXPECT_EQ(live(map)["metadata"]["labels"], Json::parse(R"({"from": "hub", "mine": "yes"})"));

  // As `kubectl replace` does, which takes the mark away.
  must<Json>(client.update(ref_for(map).type, make::config_map("shop", "m", "7")));
  EXPECT_TRUE(settles([&] { return live(map)["data"] == map["data"]; }));
  must<Json>(client.remove(ref_for(map)));
  EXPECT_TRUE(settles([&] { return is_intact(map); }));
}

TEST_F(Applying, local_objects_are_neither_changed_nor_removed) {
  write(make::name_space("shop", false));
  write(make::config_map("shop", "m", "local"));
  const Json sent = make::config_map("shop", "sent");
  deliver({shop, map, sent});
  EXPECT_EQ(report(shop).state, State::applied);
  EXPECT_EQ(report(map).state, State::clash);
  Json copied = make::config_map("shop", "copied");
  copied["metadata"]["annotations"] = live(sent)["metadata"]["annotations"];
  write(copied);

  restart();
  deliver({});
  EXPECT_EQ(live(sent), nullptr);
  EXPECT_TRUE(is_intact(shop));
  EXPECT_TRUE(is_intact(copied));
  EXPECT_EQ(live(map)["data"]["value"], "local");
}

TEST_F(Applying, nothing_goes_into_a_namespace_that_is_inert_at_the_site) {
  write(shop);
  deliver({shop, map});
  EXPECT_EQ(report(shop).state, State::clash);
  EXPECT_EQ(report(map).state, State::failed);
  EXPECT_EQ(live(map), nullptr);
}

TEST_F(Applying, a_namespace_or_definition_stays_while_it_holds_a_local_object) {
  deliver({shop, definition, widget});
  const Json own = make::widget("shop", "own");
  write(own);
  deliver({});
  EXPECT_EQ(live(widget), nullptr);
  for (const Json& container : {shop, definition}) {
    EXPECT_TRUE(is_intact(container));
    EXPECT_EQ(report(container).state, State::kept);
    EXPECT_THAT(report(container).message, HasSubstr("widgets shop/own"));
  }
  must<Json>(client.remove(ref_for(own)));
  EXPECT_TRUE(settles([&] { return live(shop).is_null() && live(definition).is_null(); }));
}

TEST_F(Applying, a_local_object_that_comes_at_the_last_moment_survives) {
  deliver({shop, definition});
  client.before_removal = [&] { write(map); };
  deliver({definition});
  EXPECT_TRUE(is_intact(shop));
  EXPECT_TRUE(is_intact(map));

  client.before_removal = [&] { write(widget); };
  deliver({});
  EXPECT_FALSE(resource::is_being_deleted(live(definition)));
  write(definition);
  EXPECT_TRUE(is_intact(widget));
}

TEST_F(Applying, a_namespace_that_cannot_be_read_is_not_taken_for_empty) {
  deliver({shop});
  client.unreadable = resource::types::secrets();
  deliver({});
  EXPECT_TRUE(is_intact(shop));
  client.unreadable = {};
  EXPECT_TRUE(settles([&] { return live(shop).is_null(); }));
}

TEST_F(Applying, only_the_hubs_own_word_removes_anything) {
  deliver({shop, map});
  restart();
  EXPECT_FALSE(must(applier->work()));
  EXPECT_EQ(must(hub_of_copies(client)), "h");
  // A saved mailbox that is older than the store.
  deliver({shop}, Applier::Source::disk);
  EXPECT_TRUE(is_intact(map));
  deliver({shop});
  EXPECT_EQ(live(map), nullptr);
}

TEST_F(Applying, a_body_that_the_site_refuses_leaves_the_old_one) {
  Json first = widget;
  first["metadata"]["uid"] = "one";
  deliver({shop, definition, first});
  const Json before = live(widget);
  Json too_big = make::widget("shop", "w", 101);
  too_big["metadata"]["uid"] = "two";
  Json unknown = first;
  unknown["spec"]["colour"] = "red";
  Json changed = first;
  changed["spec"]["model"] = "b";
  for (const Json& refused : {too_big, unknown, changed}) {
    deliver({shop, definition, refused});
    EXPECT_EQ(report(widget).state, State::failed);
    EXPECT_EQ(live(widget), before);
  }

  // The hub's object was deleted and made again while the site was away.
  changed["metadata"]["uid"] = "two";
  deliver({shop, definition, changed});
  EXPECT_EQ(live(widget)["spec"]["model"], "b");
}

TEST_F(Applying, a_refusal_quotes_nothing_of_a_secret) {
  Json secret = make::secret("shop", "s", "x");
  secret["metadata"]["labels"] = {{"hint", "hunter2 is no label"}};
  deliver({shop, secret});
  EXPECT_EQ(report(secret).state, State::failed);
  EXPECT_THAT(report(secret).message, testing::Not(HasSubstr("hunter2")));
}

TEST_F(Applying, ready_means_ready_for_the_present_generation) {
  deliver({shop, definition, widget});
  must<Json>(client.patch(ref_for(widget), Json::parse(R"({"status": {"observedGeneration": 1,
    "conditions": [{"type": "Ready", "status": "True"}]}})"),
                          resource::Subresource::status));
  EXPECT_TRUE(settles([&] { return report(widget).ready; }));
  deliver({shop, definition, make::widget("shop", "w", 2)});
  EXPECT_FALSE(report(widget).ready);
  EXPECT_THAT(report(widget).status, HasSubstr("Ready"));
}

TEST_F(Applying, putting_an_autoscaler_back_does_not_scale_its_target_down) {
  Json autoscaler = make::keelson_object("Autoscaler", "a",
                                         {{"scaleTargetRef", {{"kind", "Widget"}, {"name", "w"}}}});
  autoscaler["metadata"]["namespace"] = "shop";
  deliver({shop, definition, widget, autoscaler});
  must<Json>(client.patch(ref_for(widget), {{"spec", {{"size", 5}}}}));
  client.slow = ref_for(autoscaler).type;
  must<Json>(client.remove(ref_for(autoscaler)));
  EXPECT_TRUE(settles([&] { return is_intact(autoscaler); }));
  EXPECT_EQ(live(widget)["spec"]["size"], 5);
}

TEST_F(Applying, a_site_that_cannot_read_its_store_vouches_for_nothing) {
  deliver({shop, map});
  client.unreadable = resource::types::secrets();
  write(definition);  // So that every kind is read again.
  ASSERT_TRUE(test::eventually([&] { return !applier->work(); }));
  EXPECT_EQ(report(map).state, State::pending);
  EXPECT_FALSE(report(map).ready);

  client.unreadable = {};
  EXPECT_TRUE(settles([&] { return report(map).ready; }));
}

TEST(Copy, of_a_volume_keeps_the_node_that_the_site_gave_it) {
  const std::string key = "volumes.keelson.dev/shop/v";
  const auto envelope =
      placement::Envelope::around(make::keelson_object("Volume", "v", Json::object()));
  Json live = wanted_copy(key, "h", envelope, {});
  live["spec"]["node"] = "appliance";
  EXPECT_EQ(wanted_copy(key, "h", envelope, live), live);
}

}  // namespace
}  // namespace keelson::edge
