// Writes to one object.
#include "api/resource/keys.h"
#include "tests/support/resource/fixture.h"

namespace keelson::resource {
namespace {

using test::from_yaml;
using test::must;
using test::named;
using test::refused;
using test::verdict;
using test::widgets;

class Writes : public test::ResourceTest {
 protected:
  Writes() { define_widgets(); }

  Json create(std::string_view rest = "spec: {}") {
    return must(client->create(widgets(), named("w", rest)));
  }
  Reply<Json> patch(std::string_view text, Subresource part = Subresource::none) {
    return client->patch(w, from_yaml(text), part);
  }
  Reply<Json> apply(std::string_view rest, std::string manager, bool force = false) {
    return client->apply(widgets(), named("w", rest), std::move(manager), force);
  }
  std::string create_core(const Type& type, std::string_view rest) {
    return verdict(client->create(type, named("c", rest)));
  }

  const Ref w{widgets(), "default", "w"};
};

TEST_F(Writes, create_fills_in_defaults_and_what_the_server_owns) {
  const Json made =
      create("{spec: {}, status: {replicas: 9}, metadata: {uid: mine, generation: 7}}");
  EXPECT_EQ(made["spec"], from_yaml("color: red"));
  EXPECT_FALSE(made.contains("status"));
  EXPECT_EQ(made["kind"], "Widget");
  EXPECT_EQ(made["metadata"]["generation"], 1);
  EXPECT_EQ(made["metadata"]["creationTimestamp"], "2027-01-01T00:00:00Z");
  EXPECT_THAT(std::string(uid_of(made)), testing::MatchesRegex(".{8}-.{4}-4.{3}-[89ab].{3}-.{12}"));
  EXPECT_EQ(resource_version_of(made), head());
  EXPECT_EQ(must(client->get(w)), made);
  EXPECT_EQ(must(kv->get(keys::of(w)))->value.find("resourceVersion"), std::string::npos);
}

TEST_F(Writes, refusals_name_the_cause) {
  create();
  EXPECT_THAT(verdict(client->create(widgets(), named("w"))),
              refused(409, R"(widgets.example.com "w" already exists)"));
  EXPECT_THAT(verdict(client->create(widgets(), named("x", "spec: {color: pink}"))),
              refused(422, R"(spec.color: Unsupported value: "pink")"));
  EXPECT_THAT(verdict(client->create(widgets(), named("a/b"))), refused(422, "metadata.name"));
  EXPECT_THAT(verdict(client->create(widgets(), named(""))), refused(422, "name or generateName"));
  EXPECT_THAT(verdict(client->create(widgets(), named("x", "metadata: {namespace: nowhere}"))),
              refused(404, R"(namespaces "nowhere" not found)"));
  EXPECT_THAT(verdict(client->create(widgets(), named("x", "metadata: {labels: {a: 1}}"))),
              refused(400, "metadata.labels"));
  EXPECT_THAT(verdict(client->create(widgets(), named("x", "apiVersion: v2"))),
              refused(400, "API version"));
  EXPECT_THAT(verdict(client->create(widgets(), named("x", "kind: Gadget"))), refused(422, "kind"));
  EXPECT_THAT(verdict(client->update(widgets(), named("x"))), refused(404, R"("x" not found)"));
  EXPECT_THAT(verdict(client->create({"example.com", "v1", "gadgets"}, named("x"))), refused(404));
  EXPECT_THAT(verdict(patch("metadata: {name: other}")), refused(400, "name"));
  EXPECT_THAT(verdict(patch("metadata: {uid: other}")), refused(422, "metadata.uid"));
}

TEST_F(Writes, generated_names_differ_and_fit_a_label) {
  const Json wanted =
      named("", fmt::format("metadata: {{generateName: {}}}", std::string(70, 'g')));
  const Json first = must(client->create(widgets(), wanted));
  EXPECT_EQ(name_of(first).size(), 63);
  EXPECT_NE(name_of(must(client->create(widgets(), wanted))), name_of(first));
}

TEST_F(Writes, unknown_fields_are_dropped_with_a_warning_or_refused) {
  Write write = Write::create(widgets(), named("w", "spec: {colour: red}"));
  write.unknown_fields = UnknownFields::refuse;
  EXPECT_THAT(verdict(client->write(write)), refused(400, R"(unknown field "spec.colour")"));
  write.unknown_fields = UnknownFields::warn;
  const Written written = must(client->write(write));
  EXPECT_THAT(written.warnings, testing::ElementsAre(R"(unknown field "spec.colour")"));
  EXPECT_FALSE(written.object["spec"].contains("colour"));

  write = Write::patch(w, from_yaml("spec: {colour: red}"));
  write.unknown_fields = UnknownFields::refuse;
  EXPECT_THAT(verdict(client->write(write)), refused(422, "spec.colour"));
}

TEST_F(Writes, a_stale_version_or_uid_conflicts) {
  const Json first = create();
  must(patch("spec: {color: blue}"));
  EXPECT_THAT(verdict(client->update(widgets(), first)), refused(409, "has been modified"));
  EXPECT_THAT(verdict(client->apply(widgets(),
                                    named("w", fmt::format("metadata: {{resourceVersion: '{}'}}",
                                                           resource_version_of(first))),
                                    "a")),
              refused(409, "has been modified"));
  Write remove = Write::remove(w);
  remove.if_version = resource_version_of(first);
  EXPECT_THAT(verdict(client->write(remove)), refused(409));
  remove = Write::remove(w);
  remove.if_uid = "another";
  EXPECT_THAT(verdict(client->write(remove)), refused(409, "UID in precondition"));
  remove.if_uid = uid_of(first);
  EXPECT_EQ(must(client->write(remove)).effect, Effect::deleted);
}

TEST_F(Writes, a_write_that_changes_nothing_makes_no_revision) {
  const Json made = must(apply("spec: {color: blue}", "a"));
  const Revision before = head();
  seconds_passed = 100;
  EXPECT_EQ(must(client->update(widgets(), made)), made);
  EXPECT_EQ(must(patch("spec: {color: blue}")), made);
  EXPECT_EQ(must(apply("spec: {color: blue}", "a")), made);
  EXPECT_EQ(head(), before);
}

TEST_F(Writes, generation_counts_changes_outside_metadata_and_status) {
  create();
  EXPECT_EQ(must(patch("metadata: {labels: {a: b}}"))["metadata"]["generation"], 1);
  EXPECT_EQ(must(patch("status: {replicas: 1}", Subresource::status))["metadata"]["generation"], 1);
  EXPECT_EQ(must(patch("spec: {replicas: 1}"))["metadata"]["generation"], 2);
  EXPECT_EQ(must(patch("spec: null"))["metadata"]["generation"], 3);
}

TEST_F(Writes, a_status_write_changes_only_status) {
  Json changed = create();
  changed.merge_patch(from_yaml(R"({metadata: {labels: {a: b}, annotations: {c: d}},
                                    spec: {color: blue}, status: {replicas: 2}})"));
  const Json stored = must(client->update_status(widgets(), changed));
  EXPECT_EQ(stored["status"]["replicas"], 2);
  EXPECT_EQ(stored["spec"]["color"], "red");
  EXPECT_FALSE(stored["metadata"].contains("labels"));
  EXPECT_FALSE(stored["metadata"].contains("annotations"));
  EXPECT_EQ(must(patch("status: {replicas: 3}"))["status"]["replicas"], 2);
}

TEST_F(Writes, a_status_write_cannot_round_a_number_in_the_spec) {
  Json changed = create("spec: {extra: {count: 1000000000000000001}}");
  changed["spec"]["extra"]["count"] = 1e18;
  changed["status"]["replicas"] = 2;
  EXPECT_EQ(must(client->update_status(widgets(), changed))["spec"]["extra"].dump(),
            R"({"count":1000000000000000001})");
}

TEST_F(Writes, transition_rules_see_the_old_object) {
  create("spec: {serial: 5}");
  EXPECT_THAT(verdict(patch("spec: {serial: 4}")), refused(422, "may not fall"));
  EXPECT_EQ(verdict(patch("spec: {serial: 6}")), "ok");
}

TEST_F(Writes, integers_stay_exact_through_apply_and_patch) {
  const auto spec_text = [&] { return must(client->get(w))["spec"].dump(); };
  must(apply("spec: {replicas: 3, serial: 1000000009}", "a"));
  EXPECT_EQ(spec_text(), R"({"color":"red","replicas":3,"serial":1000000009})");
  must(apply("spec: {serial: 9007199254740993}", "a"));
  EXPECT_EQ(spec_text(), R"({"color":"red","serial":9007199254740993})");
  must(client->patch(w, Json::parse(R"({"spec": {"replicas": 4.0, "extra": {"n": 1e3}}})")));
  EXPECT_EQ(spec_text(),
            R"({"color":"red","extra":{"n":1000},"replicas":4,"serial":9007199254740993})");
}

TEST_F(Writes, apply_shares_takes_and_gives_up_fields) {
  must(apply("spec: {color: blue, replicas: 1}", "a"));
  const auto clash = apply("spec: {color: green}", "b");
  ASSERT_THAT(verdict(clash), refused(409, R"(conflict with "a")"));
  EXPECT_TRUE(clash.error().has_cause(cause_field_conflict));
  must(apply("spec: {color: green}", "b", true));
  EXPECT_EQ(must(apply("{}", "a"))["spec"], from_yaml("color: green"));
  EXPECT_THAT(verdict(apply("{}", "")), refused(422, "fieldManager"));

  Write status = Write::apply(widgets(), named("absent", "status: {replicas: 1}"), "a");
  status.subresource = Subresource::status;
  EXPECT_THAT(verdict(client->write(status)), refused(404));
}

TEST_F(Writes, scale_reads_and_writes_the_replica_count) {
  create("spec: {replicas: 2}");
  must(patch("status: {replicas: 1}", Subresource::status));
  const Json before = must(client->get(w, Subresource::scale));
  EXPECT_EQ(before["kind"], "Scale");
  EXPECT_EQ(before["spec"]["replicas"], 2);
  EXPECT_EQ(before["status"]["replicas"], 1);

  EXPECT_EQ(must(patch("spec: {replicas: 5}", Subresource::scale))["spec"]["replicas"], 5);
  EXPECT_EQ(must(client->get(w))["spec"], from_yaml("{color: red, replicas: 5}"));
  EXPECT_THAT(verdict(client->write({Verb::update, w, before, Subresource::scale})), refused(409));
  EXPECT_THAT(verdict(patch("spec: {replicas: -1}", Subresource::scale)), refused(422));
  must(client->write(
      {Verb::apply, w, from_yaml("spec: {replicas: 7}"), Subresource::scale, "a", true}));
  EXPECT_EQ(must(client->get(w))["spec"], from_yaml("{color: red, replicas: 7}"));
}

TEST_F(Writes, finalizers_hold_a_deleted_object) {
  create("metadata: {finalizers: [example.com/a]}");
  EXPECT_THAT(verdict(patch("metadata: {deletionTimestamp: '2027-01-01T00:00:00Z'}")),
              refused(422, "deletionTimestamp"));
  const Written marked = must(client->write(Write::remove(w)));
  EXPECT_EQ(marked.effect, Effect::updated);
  EXPECT_TRUE(is_being_deleted(marked.object));
  EXPECT_EQ(marked.object["metadata"]["generation"], 2);
  EXPECT_EQ(must(client->write(Write::remove(w))).effect, Effect::unchanged);
  EXPECT_THAT(verdict(patch("metadata: {finalizers: [example.com/a, example.com/b]}")),
              refused(422, "no new finalizers"));
  EXPECT_TRUE(is_being_deleted(must(patch("metadata: {deletionTimestamp: null}"))));

  const Write release = Write::patch(w, from_yaml("metadata: {finalizers: null}"));
  EXPECT_EQ(must(client->write(release)).effect, Effect::deleted);
  EXPECT_EQ(must(client->find(w)), std::nullopt);
}

TEST_F(Writes, propagation_sets_the_garbage_collectors_finalizer) {
  create();
  EXPECT_EQ(must(client->remove(w, Propagation::foreground))["metadata"]["finalizers"],
            from_yaml("[foregroundDeletion]"));
  EXPECT_EQ(must(client->remove(w, Propagation::orphan))["metadata"]["finalizers"],
            from_yaml("[orphan]"));
  EXPECT_EQ(must(client->write(Write::remove(w))).effect, Effect::unchanged);
  EXPECT_EQ(must(client->write(Write::remove(w, Propagation::background))).effect, Effect::deleted);
}

TEST_F(Writes, a_dry_run_checks_everything_and_stores_nothing) {
  create();
  const Revision before = head();
  const Written made = must(client->write(Write::create(widgets(), named("x", "spec: {}")), true));
  EXPECT_EQ(made.object["spec"]["color"], "red");
  EXPECT_FALSE(resource_version_of(made.object));
  EXPECT_THAT(verdict(client->write(Write::create(widgets(), named("w")), true)), refused(409));
  EXPECT_EQ(must(client->write(Write::remove(w), true)).effect, Effect::deleted);
  EXPECT_EQ(head(), before);
}

TEST_F(Writes, size_and_nesting_have_limits) {
  Json large = named("w");
  large["spec"]["extra"]["text"] = std::string(std::size_t{1600} * 1024, 'x');
  EXPECT_THAT(verdict(client->create(widgets(), large)), refused(413, "the limit is"));
  Json deep = named("w");
  Json* level = &deep["spec"]["extra"];
  for (int depth = 0; depth < 300; ++depth) level = &(*level)["a"];
  EXPECT_THAT(verdict(client->create(widgets(), deep)), refused(400, "nests more than 256"));
}

TEST_F(Writes, a_secret_key_renamed_by_apply_goes_away) {
  must(client->apply(types::secrets(), named("s", "stringData: {username: a}"), "helm"));
  const Json secret =
      must(client->apply(types::secrets(), named("s", "stringData: {username1: a}"), "helm"));
  EXPECT_EQ(secret["data"], from_yaml("username1: YQ=="));
  EXPECT_EQ(secret["type"], "Opaque");
  EXPECT_FALSE(secret.contains("stringData"));
}

TEST_F(Writes, no_refusal_shows_a_secrets_value) {
  must(client->create(types::secrets(), named("s", "{immutable: true, data: {a: aHVudGVy}}")));
  const Ref secret{types::secrets(), "default", "s"};
  for (const std::string& message :
       {create_core(types::secrets(), "data: {a: 'hunter!'}"),
        create_core(types::secrets(), "data: hunter"),
        create_core(types::secrets(), "stringData: {a: [hunter]}"),
        create_core(types::secrets(), "stringData: {'bad key': hunter}"),
        create_core(types::secrets(), "stringData: {'password:hunter': null}"),
        create_core(types::secrets(), "stringData: {'password:hunter': 7}"),
        create_core(types::secrets(), "data: {'password:hunter': '!'}"),
        verdict(client->apply(types::secrets(), named("t", "data: {'a:hunter': null}"), "m")),
        verdict(client->patch(secret, from_yaml("stringData: {a: hunter2}"))),
        verdict(client->apply(types::secrets(), named("s", "stringData: {a: hunter2}"), "m")),
        verdict(client->write({Verb::json_patch, secret,
                               from_yaml("[{op: test, path: /data/a, value: hunter}]")}))}) {
    EXPECT_THAT(message, testing::StartsWith("4"));
    EXPECT_THAT(message, testing::Not(testing::ContainsRegex("hunter|aHVudGVy")));
  }
}

TEST_F(Writes, core_kinds_have_their_own_rules) {
  const auto mistyped = client->create(types::config_maps(), named("c", "data: {port: 80}"));
  ASSERT_THAT(verdict(mistyped), refused(400, "must be a string"));
  EXPECT_EQ(mistyped.error().causes.at(0).field, "data[port]");
  EXPECT_THAT(create_core(types::config_maps(), "data: {'..a': b}"), refused(422, "data[..a]"));
  EXPECT_THAT(create_core(types::config_maps(), "{data: {a: b}, binaryData: {a: YQ==}}"),
              refused(422, "duplicate"));
  EXPECT_THAT(create_core(types::config_maps(),
                          fmt::format("data: {{a: {}}}", std::string((1 << 20) + 1, 'x'))),
              refused(422, "Too long"));
  EXPECT_THAT(create_core(types::secrets(), "type: kubernetes.io/tls"), refused(422, "tls.crt"));
  EXPECT_THAT(create_core(types::leases(), "spec: {renewTime: '2027-01-01T00:00:00Z'}"),
              refused(422, "spec.renewTime"));
  EXPECT_THAT(create_core(types::leases(), "spec: {leaseTransitions: many}"), refused(400));
  EXPECT_THAT(create_core(types::leases(), "spec: {leaseDurationSeconds: 0}"),
              refused(422, "must be greater than 0"));

  const Json map = must(client->create(types::config_maps(), named("c", "data: {a: null}")));
  EXPECT_EQ(map["data"]["a"], "");
  EXPECT_FALSE(map["metadata"].contains("generation"));
  must(client->create(types::secrets(), named("s")));
  EXPECT_THAT(verdict(client->patch({types::secrets(), "default", "s"}, from_yaml("type: other"))),
              refused(422, "immutable"));
  EXPECT_EQ(must(client->write(Write::update(types::leases(), named("l")))).effect,
            Effect::created);
}

TEST_F(Writes, a_strategic_patch_merges_lists_of_built_in_kinds_only) {
  create();
  must(client->create(types::config_maps(), named("c", "metadata: {finalizers: [a.b/one]}")));
  const Json more = from_yaml("metadata: {finalizers: [a.b/two]}");
  const Written merged =
      must(client->write({Verb::strategic_patch, {types::config_maps(), "default", "c"}, more}));
  EXPECT_EQ(merged.object["metadata"]["finalizers"].size(), 2);
  EXPECT_THAT(verdict(client->write({Verb::strategic_patch, w, more})), refused(415));
}

TEST_F(Writes, an_event_expires) {
  must(client->create(types::events(), named("e", "reason: Started")));
  const Ref event{types::events(), "default", "e"};
  const LeaseId lease = must(kv->get(keys::of(event)))->lease;
  EXPECT_LT(lease.value, 0);
  EXPECT_EQ(must(kv->lease(lease, false)).ttl, std::chrono::minutes(61));
  store_clock->advance(std::chrono::minutes(62));
  if (!store) must(kv->revoke(lease));  // Another store's clock is not ours to set.
  EXPECT_TRUE(test::eventually([&] {
    must(kv->commit(Txn{}.put("wake the store", "")));
    return !must(client->find(event));
  }));
  // The lease that they would share is gone.
  EXPECT_EQ(verdict(client->create(types::events(), named("e"))), "ok");
}

TEST_F(Writes, view_reads_all_but_secrets_and_writes_nothing) {
  create();
  const Json secret = must(client->create(types::secrets(), named("s")));
  const auto viewer = registry->client({"ann", Role::view});
  EXPECT_EQ(verdict(viewer->get(w)), "ok");
  EXPECT_THAT(verdict(viewer->remove(w)), refused(403, R"(User "ann" cannot delete)"));
  EXPECT_THAT(verdict(viewer->write(Write::patch(w, Json::object()), true)), refused(403));
  EXPECT_THAT(verdict(viewer->get(ref_to(types::secrets(), secret))), refused(403));
  EXPECT_THAT(verdict(viewer->list(types::secrets())), refused(403));
  EXPECT_THAT(verdict(viewer->watch(types::secrets())), refused(403));
  EXPECT_THAT(verdict(viewer->commit({.guards = {Guard::unchanged(types::secrets(), secret)}})),
              refused(403));
}

}  // namespace
}  // namespace keelson::resource
