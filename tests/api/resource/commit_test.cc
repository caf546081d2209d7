// Commits of several objects, writers that race, namespaces and definitions.
#include <future>
#include <latch>
#include <thread>

#include "api/resource/keys.h"
#include "api/resource/wire.h"
#include "tests/support/resource/fixture.h"

namespace keelson::resource {
namespace {

using test::from_yaml;
using test::must;
using test::named;
using test::refused;
using test::verdict;
using test::widget_definition;
using test::widgets;

// Lets a test write between a commit's reads and its transaction.
class InterruptedKv final : public Kv {
 public:
  explicit InterruptedKv(Kv& real) : real_(real) {}

  std::function<void()> before_next_commit;
  std::atomic<bool> wakes_watchers = true;

  void commit(Txn txn, Done<Outcome> done) override {
    if (const auto interruption = std::exchange(before_next_commit, nullptr)) interruption();
    real_.commit(std::move(txn), std::move(done));
  }
  Result<RangeOutcome> range(const Range& range) override { return real_.range(range); }
  Result<Outcome> commit(Txn txn) override { return real_.commit(std::move(txn)); }
  Result<> compact(Revision revision) override { return real_.compact(revision); }
  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    return real_.grant(id, ttl);
  }
  Result<Revision> revoke(LeaseId id) override { return real_.revoke(id); }
  Result<Lease> renew(LeaseId id) override { return real_.renew(id); }
  Result<Lease> lease(LeaseId id, bool with_keys) override { return real_.lease(id, with_keys); }
  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    return real_.watch(std::move(spec), [this, wake = std::move(wake)] {
      if (wakes_watchers && wake) wake();
    });
  }

 private:
  Kv& real_;
};

using Commits = test::ResourceTest;

// A second server on the same store.
class TwoServers : public test::ResourceTest {
 protected:
  InterruptedKv other_kv{*kv};
  std::unique_ptr<Registry> other_registry = must(Registry::open(other_kv));
  std::unique_ptr<Client> other = other_registry->client();
};

Ref map_ref(std::string name) { return {types::config_maps(), "default", std::move(name)}; }
Ref definition_ref() { return {types::definitions(), "", "widgets.example.com"}; }
Json& spec_properties(Json& definition, std::size_t version = 0) {
  return definition["spec"]["versions"][version]["schema"]["openAPIV3Schema"]["properties"]["spec"]
                   ["properties"];
}

TEST_F(Commits, a_namespace_a_definition_and_their_object_come_at_one_revision) {
  const Revision before = head();
  const auto results = must(client->commit(
      {{Write::create(types::namespaces(), named("shop")),
        Write::create(types::definitions(), widget_definition()),
        Write::create(widgets(), named("w", "{metadata: {namespace: shop}, spec: {}}"))}}));
  EXPECT_EQ(head(), before.next());
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(results[2].revision, before.next());
  EXPECT_EQ(must(client->get({widgets(), "shop", "w"})), results[2].object);
}

TEST_F(Commits, one_bad_write_leaves_all_undone) {
  const Revision before = head();
  const auto outcome = client->commit({{Write::create(types::config_maps(), named("good")),
                                        Write::create(types::config_maps(), named("Bad!"))}});
  ASSERT_THAT(verdict(outcome), refused(422));
  EXPECT_EQ(outcome.error().write_index, 1);
  EXPECT_EQ(head(), before);
}

TEST_F(Commits, two_writes_to_one_object_give_its_final_state) {
  define_widgets();
  const Json made = must(client->create(widgets(), named("w", "spec: {}")));
  const Ref w = ref_to(widgets(), made);
  Commit commit{{Write::patch(w, from_yaml("spec: {replicas: 2}")),
                 Write::patch(w, from_yaml("status: {replicas: 1}"), Subresource::status)}};
  for (Write& write : commit.writes) write.if_version = resource_version_of(made);
  const auto results = must(client->commit(commit));
  const Json stored = must(client->get(w));
  EXPECT_EQ(stored["spec"]["replicas"], 2);
  EXPECT_EQ(stored["status"]["replicas"], 1);
  EXPECT_EQ(results[0].object, stored);
  EXPECT_EQ(results[1].object, stored);
}

TEST_F(Commits, racing_patches_of_one_object_all_take_effect) {
  constexpr int writers = 100;
  must(client->create(types::config_maps(), named("c")));
  std::latch pending(writers);
  std::atomic<int> failures = 0;
  for (int writer = 0; writer < writers; ++writer) {
    client->commit_async(
        {{Write::patch(map_ref("c"), {{"data", {{std::to_string(writer), "x"}}}})}},
        [&](const Reply<std::vector<Written>>& results) {
          failures += results ? 0 : 1;
          pending.count_down();
        });
  }
  pending.wait();
  EXPECT_EQ(failures, 0);
  EXPECT_EQ(must(client->get(map_ref("c")))["data"].size(), writers);
}

TEST_F(Commits, closing_waits_for_commits_in_flight) {
  std::atomic<int> acknowledged = 0;
  // Holds up the thread that commits, so that closing finds them in flight.
  kv->commit(Txn{}.put("slow", ""), [](const Result<Outcome>&) {
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
  });
  for (int index = 0; index < 50; ++index) {
    client->commit_async(
        {{Write::create(types::config_maps(), named(fmt::format("c{}", index)))}},
        [&](const Reply<std::vector<Written>>& results) { acknowledged += results ? 1 : 0; });
  }
  client.reset();
  registry.reset();
  EXPECT_EQ(acknowledged, 50);
}

TEST_F(Commits, the_wire_form_keeps_every_field_and_refuses_unknown_ones) {
  const Write write{
      Verb::apply, map_ref("c"),          named("c"),          Subresource::status, "m",
      true,        UnknownFields::refuse, Propagation::orphan, Revision{7},         "uid",
      true};
  const Json sent = wire::encode(Commit{{write}, {Guard::absent(map_ref("d"))}, true});
  const Commit read = must(wire::decode_commit(sent));
  EXPECT_EQ(wire::encode(read), sent);
  EXPECT_EQ(read.writes.at(0).if_version, Revision{7});
  EXPECT_EQ(read.guards.at(0).version, Revision{});
  EXPECT_THAT(verdict(wire::decode_commit(from_yaml("writes: [{verb: delete, UID: x}]"))),
              refused(400, "writes[0].UID"));
  EXPECT_THAT(verdict(wire::decode_commit(from_yaml("dryRun: All"))), refused(400, "dryRun"));
  const auto kinds = must(client->discover());
  EXPECT_EQ(must(wire::decode_kinds(wire::encode(kinds))), kinds);
}

TEST_F(TwoServers, a_guard_holds_until_the_transaction) {
  const Json seen = must(client->create(types::config_maps(), named("seen")));
  const Commit guarded{
      {Write::create(types::config_maps(), named("made"))},
      {Guard::unchanged(types::config_maps(), seen), Guard::absent(map_ref("no"))}};
  EXPECT_EQ(verdict(other->commit({guarded.writes, guarded.guards, true})), "ok");
  other_kv.before_next_commit = [&] {
    must(client->patch(map_ref("seen"), from_yaml("data: {a: b}")));
  };
  EXPECT_THAT(verdict(other->commit(guarded)),
              refused(409, R"("seen": the object has been modified)"));
  EXPECT_EQ(must(client->find(map_ref("made"))), std::nullopt);
  EXPECT_THAT(verdict(other->commit({.guards = {Guard::absent(map_ref("seen"))}})), refused(409));
  EXPECT_THAT(verdict(other->commit({.guards = {{map_ref("seen"), {}, "other"}}})), refused(409));
}

TEST_F(TwoServers, no_object_slips_into_a_namespace_that_is_being_deleted) {
  const Ref shop =
      ref_to(types::namespaces(), must(client->create(types::namespaces(), named("shop"))));
  const auto apply = [&](std::string_view name) {
    return other->apply(types::config_maps(), named(name, "metadata: {namespace: shop}"), "m");
  };
  must(apply("early"));
  other_kv.before_next_commit = [&] { must(client->remove(shop)); };
  const auto late = apply("late");
  ASSERT_THAT(verdict(late), refused(403, "being terminated"));
  EXPECT_TRUE(late.error().has_cause(cause_namespace_terminating));
  EXPECT_EQ(verdict(apply("early")), "ok");
  EXPECT_EQ(must(client->get(shop))["status"]["phase"], "Terminating");

  must(client->remove({types::config_maps(), "shop", "early"}));
  must(client->patch(shop, from_yaml("spec: {finalizers: []}")));
  EXPECT_EQ(verdict(client->get(shop)), "ok");
  must(client->patch(shop, from_yaml("spec: {finalizers: []}"), Subresource::finalize));
  EXPECT_THAT(verdict(apply("late")), refused(404, R"(namespaces "shop" not found)"));
  EXPECT_THAT(must(client->list(types::config_maps())).items, testing::IsEmpty());
}

TEST_F(TwoServers, a_write_is_checked_against_the_definition_that_it_commits_under) {
  define_widgets();
  other_kv.before_next_commit = [&] {
    Json stricter = widget_definition();
    spec_properties(stricter)["replicas"]["maximum"] = 1;
    must(client->update(types::definitions(), stricter));
  };
  EXPECT_THAT(verdict(other->create(widgets(), named("w", "spec: {replicas: 2}"))),
              refused(422, "spec.replicas"));
  other_kv.before_next_commit = [&] { must(client->remove(definition_ref())); };
  EXPECT_THAT(verdict(other->create(widgets(), named("w"))), refused(403, "is terminating"));
  EXPECT_TRUE(has_finalizer(must(client->get(definition_ref())), finalizers::definition));
}

TEST_F(TwoServers, a_create_does_not_wait_behind_the_retry_of_another) {
  define_widgets();
  int round = 0;
  const auto check = [&](const Json& first, const Json& second) {
    // As in a POST, the name is only in the body.
    const auto post = [](const Json& body) {
      return Commit{{Write{.ref = {widgets(), "default", ""}, .body = body}}};
    };
    const auto passed = std::make_shared<std::promise<void>>();
    std::future_status waited = std::future_status::deferred;
    const auto during_retry = [&] {
      other->commit_async(post(second), [passed](const auto&) { passed->set_value(); });
      waited = passed->get_future().wait_for(std::chrono::seconds(30));
    };
    other_kv.before_next_commit = [&] {
      Json changed = widget_definition();
      spec_properties(changed)["replicas"]["maximum"] = 100 + ++round;
      must(client->update(types::definitions(), changed));
      other_kv.before_next_commit = during_retry;
    };
    must(other->commit(post(first)));
    EXPECT_EQ(waited, std::future_status::ready) << first;
  };
  check(named("a"), named("b"));
  const Json unnamed = from_yaml("metadata: {generateName: w-}");
  check(unnamed, unnamed);
}

TEST_F(TwoServers, a_watch_does_not_prune_by_a_schema_that_is_outdated) {
  must(other->create(types::definitions(), widget_definition()));
  const auto watch = must(other->watch(widgets(), {}, {head()}));
  other_kv.wakes_watchers = false;
  Json wider = widget_definition();
  spec_properties(wider)["shape"] = {{"type", "string"}};
  must(client->update(types::definitions(), wider));
  must(client->create(widgets(), named("w", "spec: {shape: round}")));
  EXPECT_TRUE(test::eventually([&] { return !watch->next({}); }));
  EXPECT_LT(watch->progress(), head());
}

TEST_F(TwoServers, a_definition_counts_on_one_as_soon_as_the_other_has_stored_it) {
  other_kv.wakes_watchers = false;
  must(other->create(types::definitions(), widget_definition()));
  Json changed = widget_definition();
  spec_properties(changed)["color"]["enum"].push_back("pink");
  must(client->update(types::definitions(), changed));
  EXPECT_EQ(verdict(other->create(widgets(), named("pink", "spec: {color: pink}"))), "ok");

  spec_properties(changed)["shape"] = {{"type", "string"}};
  must(client->update(types::definitions(), changed));
  const Json made = must(client->create(widgets(), named("w", "spec: {shape: round}")));
  EXPECT_EQ(must(other->get(ref_to(widgets(), made))), made);

  Json rival = widget_definition();
  rival.merge_patch(
      from_yaml("{metadata: {name: as.b.com}, spec: {group: b.com, names: {plural: as}}}"));
  must(client->create(types::definitions(), rival));
  rival.merge_patch(from_yaml("{metadata: {name: cs.b.com}, spec: {names: {plural: cs}}}"));
  EXPECT_THAT(verdict(other->create(types::definitions(), rival)), refused(422, "already in use"));
}

TEST_F(TwoServers, a_term_guards_a_commit_until_the_transaction) {
  const auto begin_term = [&] {
    return must(kv->commit(Txn{}.put(std::string(keys::leader), "x"))).revision;
  };
  const auto create_in = [&](Revision term, std::string_view name) {
    const Commit commit{.writes = {Write::create(types::config_maps(), named(name))}, .term = term};
    return verdict(other->commit(must(wire::decode_commit(wire::encode(commit)))));
  };
  const Revision first = begin_term();
  EXPECT_EQ(create_in(first, "in-time"), "ok");
  other_kv.before_next_commit = begin_term;
  EXPECT_THAT(create_in(first, "late"), refused(409, "no longer the leader"));
  EXPECT_EQ(must(client->find(map_ref("late"))), std::nullopt);
}

TEST_F(Commits, old_bytes_at_a_new_revision_are_pruned) {
  define_widgets();
  const Ref w = ref_to(widgets(), must(client->create(widgets(), named("w", "spec: {serial: 1}"))));
  Json definition = widget_definition();
  spec_properties(definition).erase("serial");
  must(client->update(types::definitions(), definition));
  must(kv->commit(Txn{}.put(keys::of(w), must(kv->get(keys::of(w)))->value)));
  EXPECT_EQ(must(client->get(w))["spec"], from_yaml("color: red"));
}

TEST_F(Commits, namespace_default_stays_and_inertness_is_fixed) {
  const Ref standard{types::namespaces(), "", "default"};
  EXPECT_THAT(verdict(client->remove(standard)), refused(403, "may not be deleted"));
  const Json label = from_yaml("metadata: {labels: {keelson.dev/inert: 'true'}}");
  EXPECT_THAT(verdict(client->patch(standard, label)), refused(422, "fixed at creation"));
  const Json edge = must(client->create(types::namespaces(), named("edge", label.dump())));
  EXPECT_TRUE(is_inert(edge));
  EXPECT_EQ(edge["metadata"]["labels"]["kubernetes.io/metadata.name"], "edge");
  EXPECT_THAT(verdict(client->update(types::namespaces(), named("edge"))), refused(422));
  EXPECT_THAT(verdict(client->create(types::namespaces(),
                                     named("x", "metadata: {labels: {keelson.dev/inert: 'yes'}}"))),
              refused(422, "Unsupported value"));
}

TEST_F(Commits, the_catalog_follows_a_rewind) {
  define_widgets();
  const std::string key = keys::of(definition_ref());
  const std::string earlier = must(kv->get(key))->value;
  must(kv->commit(Txn{}.erase(key)));
  EXPECT_TRUE(test::eventually([&] { return !client->list(widgets()); }));
  must(kv->commit(Txn{}.put(key, earlier)));
  EXPECT_EQ(verdict(client->create(widgets(), named("w"))), "ok");
}

TEST_F(Commits, a_bad_definition_is_refused_by_name) {
  const auto with = [&](std::string_view change) {
    Json definition = widget_definition();
    definition.merge_patch(from_yaml(change));
    return verdict(client->create(types::definitions(), definition));
  };
  EXPECT_THAT(with("spec: {conversion: {strategy: Webhook}}"), refused(422, "conversion webhooks"));
  EXPECT_THAT(with("spec: {preserveUnknownFields: true}"), refused(422, "preserveUnknownFields"));
  EXPECT_THAT(with("metadata: {name: other.example.com}"), refused(422, "metadata.name"));
  EXPECT_THAT(with("{metadata: {name: widgets.core}, spec: {group: core}}"),
              refused(422, "one dot"));
  EXPECT_THAT(with("spec: {versions: []}"), refused(422, "storage version"));
  EXPECT_THAT(with("spec: {versions: [{name: v1, storage: true}]}"),
              refused(422, "schemas are required"));
  EXPECT_THAT(with("spec: {versions: [{name: v1, storage: true, schema: {openAPIV3Schema: "
                   "{type: object, properties: {spec: {}}}}}]}"),
              refused(422, "properties[spec].type"));
  EXPECT_THAT(with("spec: {names: 3}"), refused(400, "spec.names"));
  define_widgets();
  EXPECT_THAT(with("{metadata: {name: toys.example.com}, spec: {names: {plural: toys}}}"),
              refused(422, "already in use by widgets.example.com"));
  EXPECT_THAT(verdict(client->patch(definition_ref(), from_yaml("spec: {scope: Cluster}"))),
              refused(422, "immutable"));
}

TEST_F(Commits, a_new_default_shows_on_objects_stored_before_it) {
  define_widgets();
  const Json made = must(client->create(widgets(), named("w", "spec: {serial: 1}")));
  Json definition = widget_definition();
  spec_properties(definition)["replicas"]["default"] = 4;
  spec_properties(definition).erase("serial");
  must(client->update(types::definitions(), definition));
  const Json expected = from_yaml("{color: red, replicas: 4}");
  EXPECT_EQ(must(client->get(ref_to(widgets(), made)))["spec"], expected);
  EXPECT_EQ(must(client->list(widgets())).items.at(0)["spec"], expected);
}

TEST_F(Commits, a_new_object_has_the_default_status) {
  Json definition = widget_definition();
  definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
            ["default"] = from_yaml("replicas: 0");
  must(client->create(types::definitions(), definition));
  const Json made = must(client->create(widgets(), named("w", "status: {replicas: 9}")));
  EXPECT_EQ(member(made, "status"), from_yaml("replicas: 0"));
  EXPECT_EQ(must(client->get(ref_to(widgets(), made))), made);
}

TEST_F(Commits, every_version_serves_the_same_objects) {
  Json definition = widget_definition();
  Json& versions = definition["spec"]["versions"];
  versions.push_back(versions[0]);
  versions[1].update(from_yaml("{name: v1beta1, storage: false, deprecated: true}"));
  spec_properties(definition, 1).erase("serial");
  must(client->create(types::definitions(), definition));
  const Type beta{"example.com", "v1beta1", "widgets"};

  must(client->create(widgets(), named("w", "spec: {serial: 1}")));
  const Json old_form = must(client->get({beta, "default", "w"}));
  EXPECT_EQ(old_form["apiVersion"], "example.com/v1beta1");
  EXPECT_EQ(old_form["spec"], from_yaml("color: red"));
  EXPECT_THAT(must(client->write(Write::create(beta, named("x")))).warnings,
              testing::ElementsAre("example.com/v1beta1 Widget is deprecated"));
  EXPECT_EQ(must(client->get({widgets(), "default", "x"}))["apiVersion"], "example.com/v1");

  versions[0]["storage"] = false;
  versions[1]["storage"] = true;
  EXPECT_EQ(must(client->update(types::definitions(), definition))["status"]["storedVersions"],
            from_yaml("[v1, v1beta1]"));
  const Write touch = Write::patch({beta, "default", "x"}, Json::object());
  EXPECT_EQ(must(client->write(touch)).effect, Effect::updated);
  EXPECT_EQ(must(client->write(touch)).effect, Effect::unchanged);
  versions.erase(0);
  EXPECT_THAT(verdict(client->update(types::definitions(), definition)),
              refused(422, "storedVersions[0]"));
}

TEST_F(Commits, a_built_in_kind_is_served_but_not_stored) {
  open({.builtin_definitions = {widget_definition()}});
  EXPECT_EQ(must(client->create(widgets(), named("w", "spec: {}")))["spec"]["color"], "red");
  EXPECT_THAT(must(client->list(types::definitions())).items, testing::IsEmpty());
  EXPECT_THAT(verdict(client->create(types::definitions(), widget_definition())),
              refused(422, "built in"));

  Json broken = widget_definition();
  broken["spec"]["scope"] = "Galaxy";
  EXPECT_EQ(test::code_of(Registry::open(*kv, {.builtin_definitions = {broken}})),
            Code::invalid_object);
}

TEST_F(Commits, a_damaged_value_is_an_error_and_no_more) {
  must(kv->commit(Txn{}.put(keys::of(map_ref("c")), "[1").put(keys::of(definition_ref()), "{}")));
  EXPECT_THAT(verdict(client->get(map_ref("c"))), refused(500, "damaged"));
  EXPECT_THAT(verdict(client->list(types::config_maps())), refused(500, "damaged"));
  EXPECT_EQ(must(client->discover()).size(), 6);
}

}  // namespace
}  // namespace keelson::resource
