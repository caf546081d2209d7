#include "controllers/deletion/deletion.h"

#include "controllers/testkit/scratch_store.h"
#include "tests/controllers/support/widgets.h"

namespace keelson::controllers {
namespace {

using resource::Propagation;
using test::must;
using testing::ElementsAre;
using testing::IsEmpty;
namespace types = resource::types;

Json reference(const Json& owner, bool blocks = true) {
  return {{"apiVersion", owner["apiVersion"]},
          {"kind", owner["kind"]},
          {"name", resource::name_of(owner)},
          {"uid", resource::uid_of(owner)},
          {"blockOwnerDeletion", blocks}};
}

Json named(const std::string& name, const std::vector<Json>& owners = {},
           const std::string& ns = "default") {
  Json object{{"metadata", {{"name", name}, {"ownerReferences", owners}}}};
  if (!ns.empty()) object["metadata"]["namespace"] = ns;
  return object;
}

Json held(Json object) {
  object["metadata"]["finalizers"] = {"example.com/hold"};
  return object;
}

class Scene {
 public:
  explicit Scene(Mishap* mishap = nullptr) : bed(testbed({}, mishap)) {}

  Json map(Json object) { return granted(client.create(types::config_maps(), std::move(object))); }
  void patch(const std::string& name, const Json& metadata, const std::string& ns = "default") {
    granted(client.patch({types::config_maps(), ns, name}, {{"metadata", metadata}}));
  }
  void let_go(const std::string& name, const std::string& ns = "default") {
    patch(name, {{"finalizers", nullptr}}, ns);
  }
  void remove(const std::string& name, Propagation propagation) {
    granted(client.remove({types::config_maps(), "default", name}, propagation));
  }
  size_t owners_of(const std::string& name) {
    return must(bed->objects<ConfigMap>().get(name)).value().metadata.owners.size();
  }
  // Once the controllers are at rest.
  std::vector<std::string> left(const resource::Type& type = types::config_maps()) {
    must(bed->run_to_rest());
    for (const ControllerStats& stats : bed->runtime().stats()) EXPECT_EQ(stats.last_failure, "");
    return names_of(client, type);
  }

  void define_toys() {
    Json definition = definition_of<Widget>();
    definition["metadata"]["name"] = "toys.example.com";
    definition["spec"]["names"] = {{"kind", "Toy"}, {"plural", "toys"}};
    granted(client.create(types::definitions(), definition));
  }

  void serve_toys(bool served) {
    Json definition = granted(client.get(toy_definition));
    definition["spec"]["versions"][0]["served"] = served;
    granted(client.update(types::definitions(), definition));
  }

  const resource::Type toys{"example.com", "v1", "toys"};
  const resource::Ref toy_definition{types::definitions(), "", "toys.example.com"};
  std::unique_ptr<Testbed> bed;
  resource::Client& client = bed->client();
};

class Deletion : public testing::Test, public Scene {};

TEST_F(Deletion, background_takes_a_whole_tree_across_kinds) {
  const Json root = map(named("root"));
  const Json secret = granted(client.create(types::secrets(), named("middle", {reference(root)})));
  map(named("leaf", {reference(secret)}));
  map(named("unrelated"));
  EXPECT_EQ(left().size(), 3U);
  remove("root", Propagation::background);
  EXPECT_THAT(left(), ElementsAre("unrelated"));
  EXPECT_THAT(left(types::secrets()), IsEmpty());
}

TEST_F(Deletion, a_dependent_goes_only_with_its_last_owner) {
  map(named("shared", {reference(map(named("a"))), reference(map(named("b")))}));
  remove("a", Propagation::foreground);
  EXPECT_THAT(left(), ElementsAre("b", "shared"));
  EXPECT_EQ(owners_of("shared"), 1U);
  remove("b", Propagation::background);
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, owners_are_matched_by_uid_and_namespace) {
  const Json first = map(named("owner"));
  map(named("of-first", {reference(first)}));
  left();
  remove("owner", Propagation::background);
  const Json second = map(named("owner"));
  map(named("of-second", {reference(second)}));
  make_namespace(client, "other");
  map(named("abroad", {reference(second)}, "other"));
  EXPECT_THAT(left(), ElementsAre("of-second", "owner"));
}

TEST_F(Deletion, foreground_waits_for_blocking_dependents_at_any_depth_and_for_no_others) {
  const Json root = map(named("root"));
  map(held(named("grandchild", {reference(map(named("child", {reference(root)})))})));
  map(held(named("loose", {reference(root, false)})));
  remove("root", Propagation::foreground);
  EXPECT_THAT(left(), ElementsAre("child", "grandchild", "loose", "root"));
  let_go("grandchild");
  EXPECT_THAT(left(), ElementsAre("loose"));
  let_go("loose");
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, foreground_gets_through_a_cycle) {
  const Json a = map(named("a"));
  const Json c = map(named("c", {reference(map(named("b", {reference(a)})))}));
  patch("a", {{"ownerReferences", {reference(c)}}});
  EXPECT_EQ(left().size(), 3U);
  remove("a", Propagation::foreground);
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, orphan_keeps_the_dependents_and_strips_their_references) {
  const Json owner = map(named("owner"));
  map(named("alone", {reference(owner)}));
  map(named("shared", {reference(owner), reference(map(named("other")))}));
  remove("owner", Propagation::orphan);
  EXPECT_THAT(left(), ElementsAre("alone", "other", "shared"));
  EXPECT_EQ(owners_of("alone"), 0U);
  EXPECT_EQ(owners_of("shared"), 1U);
}

// kubernetes/kubernetes#98040
TEST_F(Deletion, one_bad_owner_reference_blocks_no_other_collection) {
  const Json owner = granted(client.create(types::secrets(), named("p")));
  granted(client.remove({types::secrets(), "default", "p"}));
  granted(client.create(types::namespaces(), named("cluster-scoped", {reference(owner)}, "")));
  granted(client.create(types::secrets(), named("dependent", {reference(owner)})));
  must(bed->run_for({}));
  EXPECT_THAT(names_of(client, types::secrets()), IsEmpty());
  EXPECT_THAT(left(types::namespaces()), ElementsAre("cluster-scoped", "default"));
}

TEST_F(Deletion, a_reference_that_cannot_be_resolved_holds_up_no_owner) {
  granted(client.create(types::namespaces(),
                        named("cluster-scoped", {reference(map(named("p")))}, "")));
  remove("p", Propagation::foreground);
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, an_owner_of_an_unknown_kind_protects_its_dependent_until_the_kind_is_defined) {
  map(named("d",
            {{{"apiVersion", "example.com/v1"}, {"kind", "Toy"}, {"name", "t"}, {"uid", "1"}}}));
  EXPECT_THAT(left(), ElementsAre("d"));
  define_toys();
  must(bed->run_for(std::chrono::minutes(5)));
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, a_namespace_stays_until_its_content_is_gone_and_says_what_remains) {
  define_toys();
  make_namespace(client, "team");
  granted(client.create(toys, named("toy", {}, "team")));
  map(held(named("slow", {}, "team")));
  map(named("elsewhere"));
  granted(client.remove({types::namespaces(), "", "team"}));
  EXPECT_THAT(left(toys), IsEmpty());
  const Json status = granted(client.get({types::namespaces(), "", "team"}))["status"];
  EXPECT_EQ(status["conditions"][0]["message"], "configmaps has 1 resource instances");
  EXPECT_EQ(status["conditions"][1]["message"], "example.com/hold in 1 resource instances");

  let_go("slow", "team");
  EXPECT_THAT(left(types::namespaces()), ElementsAre("default"));
  EXPECT_THAT(left(), ElementsAre("elsewhere"));
}

TEST_F(Deletion, a_definition_takes_its_objects_and_their_dependents_with_it) {
  define_toys();
  map(named("of-toy", {reference(granted(client.create(toys, held(named("slow")))))}));
  granted(client.create(toys, named("quick")));
  left();
  granted(client.remove(toy_definition));
  EXPECT_THAT(left(toys), ElementsAre("slow"));

  granted(client.patch({toys, "default", "slow"}, {{"metadata", {{"finalizers", nullptr}}}}));
  EXPECT_THAT(left(types::definitions()), IsEmpty());
  EXPECT_THAT(left(), IsEmpty());

  define_toys();
  granted(client.create(toys, named("again", {reference(map(named("owner")))})));
  EXPECT_THAT(left(toys), ElementsAre("again"));
  remove("owner", Propagation::background);
  EXPECT_THAT(left(toys), IsEmpty());
}

TEST_F(Deletion, a_dependent_that_is_seen_only_after_its_owners_definition_has_gone_is_collected) {
  define_toys();
  const Json toy = granted(client.create(toys, named("toy")));
  map(named("early", {reference(toy)}));
  left();
  granted(client.remove(toy_definition));
  ASSERT_THAT(left(types::definitions()), IsEmpty());
  map(named("late", {reference(toy)}));
  EXPECT_THAT(left(), IsEmpty());
}

TEST_F(Deletion, objects_that_are_not_served_keep_their_dependents_and_go_with_their_definition) {
  define_toys();
  map(named("of-toy", {reference(granted(client.create(toys, named("hidden"))))}));
  left();
  serve_toys(false);
  EXPECT_THAT(left(), ElementsAre("of-toy"));

  granted(client.remove(toy_definition));
  EXPECT_THAT(left(types::definitions()), IsEmpty());
  define_toys();
  EXPECT_THAT(left(toys), IsEmpty());
}

TEST_F(Deletion, a_namespace_takes_with_it_even_the_objects_that_are_not_served) {
  define_toys();
  make_namespace(client, "team");
  granted(client.create(toys, named("hidden", {}, "team")));
  granted(client.create(toys, named("elsewhere")));
  serve_toys(false);
  granted(client.remove({types::namespaces(), "", "team"}));
  EXPECT_THAT(left(types::namespaces()), ElementsAre("default"));
  serve_toys(true);
  EXPECT_THAT(left(toys), ElementsAre("elsewhere"));
}

TEST(DeletionCrashes, every_mode_ends_alike_wherever_the_server_crashes) {
  const auto story = [](Mishap* mishap) -> Result<std::string> {
    Scene scene(mishap);
    for (const std::string root : {"foreground", "orphan"}) {
      const Json child = scene.map(named(root + "-child", {reference(scene.map(named(root)))}));
      scene.map(named(root + "-grandchild", {reference(child)}));
    }
    make_namespace(scene.client, "team");
    scene.map(named("inside", {}, "team"));
    scene.remove("foreground", Propagation::foreground);
    scene.remove("orphan", Propagation::orphan);
    granted(scene.client.remove({types::namespaces(), "", "team"}));
    EXPECT_THAT(scene.left(), ElementsAre("orphan-child", "orphan-grandchild"));
    return Json(scene.left(types::namespaces())).dump();
  };
  EXPECT_GE(must(check_every_moment(Mishap::Kind::crash, story)), 16);
}

// Counts what the collector reads, which is what a quadratic one would be seen by.
class CountingClient final : public ForwardingClient {
 public:
  using ForwardingClient::ForwardingClient;
  resource::Reply<resource::List> list(const resource::Type& type,
                                       const resource::Selection& selection,
                                       const resource::ListOptions& options) override {
    auto page = ForwardingClient::list(type, selection, options);
    if (page) listed += page->items.size();
    return page;
  }
  void commit_async(resource::Commit commit, Done done) override {
    guards += commit.guards.size();
    ForwardingClient::commit_async(std::move(commit), std::move(done));
  }
  std::atomic<size_t> listed = 0;
  std::atomic<size_t> guards = 0;
};

TEST(DeletionAtScale, work_grows_with_the_number_of_dependents) {
  constexpr size_t dependents = 1000;
  for (const auto propagation :
       {Propagation::background, Propagation::foreground, Propagation::orphan}) {
    const auto scratch = must(ScratchStore::open({}));
    resource::Client& client = scratch->client();
    const Json owner = granted(client.create(types::secrets(), named("owner")));
    resource::Commit family;
    for (size_t i = 0; i < dependents; ++i) {
      family.writes.push_back(resource::Write::create(
          types::config_maps(), named(fmt::format("d{}", i), {reference(owner)})));
    }
    granted(client.commit(std::move(family)));
    granted(client.remove({types::secrets(), "default", "owner"}, propagation));

    CountingClient counting(&client);
    const auto runtime = must(Runtime::create(deletion::all_controllers()));
    must(runtime->start(counting));
    ASSERT_TRUE(test::eventually([&] {
      return stats_of(*runtime, "garbage-collector").steps >= dependents &&
             names_of(client, types::secrets()).empty();
    }));
    EXPECT_EQ(names_of(client, types::config_maps()).size(),
              propagation == Propagation::orphan ? dependents : 0);
    EXPECT_LE(stats_of(*runtime, "garbage-collector").passes, 5 * dependents);
    EXPECT_LE(counting.listed, 2 * dependents);
    EXPECT_LE(counting.guards, 3 * dependents);
  }
}

}  // namespace
}  // namespace keelson::controllers
