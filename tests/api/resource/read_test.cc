// Lists, selectors and watches.
#include <filesystem>
#include <thread>

#include "api/resource/columns.h"
#include "api/resource/engine.h"
#include "api/resource/selector.h"
#include "tests/support/resource/fixture.h"

namespace keelson::resource {
namespace {

using test::from_yaml;
using test::must;
using test::named;
using test::refused;
using test::verdict;
using test::widgets;
using testing::ElementsAre;

constexpr std::chrono::seconds long_wait{60};

class Reads : public test::ResourceTest {
 protected:
  explicit Reads(Needs needs = Needs::any_store) : ResourceTest(needs) { define_widgets(); }

  Json create(std::string_view name, std::string_view rest = "spec: {}") {
    return must(client->create(widgets(), named(name, rest)));
  }
  Json patch(std::string name, std::string_view text) {
    return must(client->patch({widgets(), "default", std::move(name)}, from_yaml(text)));
  }
  void create_many(int count, const Json& pattern) {
    Commit commit;
    for (int index = 0; index < count; ++index) {
      Json object = pattern;
      object["metadata"]["name"] = fmt::format("w{:04}", index);
      object["metadata"]["labels"]["n"] = std::to_string(index);
      commit.writes.push_back(Write::create(widgets(), std::move(object)));
    }
    must(client->commit(std::move(commit)));
  }

  static std::string names_in(const List& list) {
    std::string names;
    for (const Json& item : list.items) names += name_of(item);
    return names;
  }

  // Also checks that a Matcher agrees.
  std::string select(const Selection& selection) {
    const std::string names = names_in(must(client->list(widgets(), selection)));
    List all = must(client->list(widgets()));
    const Matcher matcher = must(Matcher::parse(selection));
    std::erase_if(all.items, [&](const Json& object) { return !matcher.matches(object); });
    EXPECT_EQ(names_in(all), names);
    return names;
  }

  // The next events, as "+added", "~modified", "-deleted" and "|" for a bookmark.
  std::string take(Watch& watch, std::size_t count) {
    events.clear();
    while (events.size() < count) {
      const std::vector<Event> batch = must(watch.next(long_wait));
      if (batch.empty()) break;
      events.insert(events.end(), batch.begin(), batch.end());
    }
    std::string text;
    for (const Event& event : events) {
      text.append(1, "+~-|"[static_cast<int>(event.type)]).append(name_of(event.object));
    }
    return text;
  }

  std::vector<Event> events;
};

TEST_F(Reads, selectors_follow_the_grammar) {
  create("a", "{metadata: {labels: {app: web, rank: '1'}}, spec: {color: blue}}");
  create("b", R"({metadata: {labels: {app: db, rank: '12', in: ''}}, spec: {}})");
  create("c", R"({metadata: {annotations: {app: web}}, spec: {extra: {labels: {app: web}}}})");
  for (const auto& [labels, names] :
       std::vector<std::pair<std::string, std::string>>{{"", "abc"},
                                                        {"app=web", "a"},
                                                        {" app == web ", "a"},
                                                        {"app!=web", "bc"},
                                                        {"app", "ab"},
                                                        {"!app", "c"},
                                                        {"app in (web, db)", "ab"},
                                                        {"app notin (web)", "bc"},
                                                        {"rank>1", "b"},
                                                        {"rank<12", "a"},
                                                        {"app>0", ""},
                                                        {"app,rank=12", "b"},
                                                        {"in=", "b"},
                                                        {"in in ()", "b"}}) {
    EXPECT_EQ(select({.labels = labels}), names) << labels;
  }
  EXPECT_EQ(select({.fields = "metadata.name=b"}), "b");
  EXPECT_EQ(select({.ns = "default", .fields = "metadata.name==b"}), "b");
  EXPECT_EQ(select({.fields = "metadata.name!=b,spec.color=red"}), "c");
  EXPECT_EQ(select({.ns = "default", .fields = "metadata.namespace=other"}), "");
  EXPECT_EQ(select({.ns = "def"}), "");

  for (const char* bad : {"a=b,", ",a", "a b", "a in b", "a in (b", "a>x", "!a=b", "a=b=c", "-a"}) {
    EXPECT_THAT(verdict(client->list(widgets(), {.labels = bad})), refused(400, "labelSelector"))
        << bad;
  }
  for (const char* bad : {"spec.serial=1", "metadata.name", R"(metadata.name=a\b)", "a=b=c"}) {
    EXPECT_THAT(verdict(client->list(widgets(), {.fields = bad})), refused(400)) << bad;
  }
}

TEST_F(Reads, all_pages_show_one_revision) {
  for (const char* name : {"a", "b", "c", "d"}) create(name);
  const List first = must(client->list(widgets(), {}, {.limit = 2}));
  EXPECT_EQ(names_in(first), "ab");
  create("bb");
  must(client->remove({widgets(), "default", "c"}));
  const List second =
      must(client->list(widgets(), {}, {.limit = 2, .continue_token = first.continue_token}));
  EXPECT_EQ(names_in(second), "cd");
  EXPECT_EQ(second.version, first.version);
  EXPECT_EQ(second.continue_token, "");
  EXPECT_EQ(names_in(must(client->list(widgets(), {}, {.version = first.version, .exact = true}))),
            "abcd");
  EXPECT_EQ(names_in(must(client->list(widgets(), {}, {.version = first.version}))), "abbbd");

  EXPECT_THAT(verdict(client->list(widgets(), {}, {.continue_token = "nonsense"})), refused(400));
  must(kv->compact(head()));
  EXPECT_THAT(verdict(client->list(widgets(), {}, {.continue_token = first.continue_token})),
              refused(410));
}

TEST_F(Reads, a_selective_page_is_filled_from_many_parts) {
  create_many(520, named(""));
  const Selection few{.labels = "n in (3,499,500,519)"};
  const List first = must(client->list(widgets(), few, {.limit = 3}));
  EXPECT_EQ(names_in(first), "w0003w0499w0500");
  EXPECT_EQ(names_in(must(client->list(widgets(), few, {3, first.continue_token}))), "w0519");
}

TEST_F(Reads, a_repeated_list_by_label_follows_changes_and_keeps_its_revision) {
  create_many(40, named(""));
  const Selection few{.labels = "n in (3,20,39)"};
  const List before = must(client->list(widgets(), few));
  EXPECT_EQ(must(client->list(widgets(), few)).items, before.items);

  const auto relabel = [&](const char* name, const char* value) {
    must(client->patch({widgets(), "default", name}, {{"metadata", {{"labels", {{"n", value}}}}}}));
  };
  relabel("w0003", "other");
  relabel("w0010", "3");
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(names_in(must(client->list(widgets(), few))), "w0010w0020w0039");
    EXPECT_EQ(must(client->list(widgets(), few, {.version = before.version, .exact = true})).items,
              before.items);
  }
  const List first = must(client->list(widgets(), few, {.limit = 1}));
  relabel("w0020", "other");
  EXPECT_EQ(names_in(must(client->list(widgets(), few, {5, first.continue_token}))), "w0020w0039");
}

TEST_F(Reads, large_objects_are_listed_in_smaller_parts) {
  Json large = named("");
  large["spec"]["extra"]["text"] = std::string(1 << 20, 'x');
  create_many(9, large);
  EXPECT_EQ(must(client->list(widgets(), {}, {.metadata_only = true})).items.size(), 9);
}

TEST_F(Reads, metadata_only_leaves_out_the_rest) {
  Json expected =
      create("a", R"({metadata: {labels: {a: b}, annotations: {x: '"},{[\'}}, spec: {}})");
  expected["metadata"].erase("managedFields");
  const Json listed = must(client->list(widgets(), {}, {.metadata_only = true})).items.at(0);
  EXPECT_EQ(listed["metadata"], expected["metadata"]);
  EXPECT_FALSE(listed.contains("spec"));
}

TEST_F(Reads, a_watch_gives_the_state_then_a_bookmark_then_changes) {
  create("a");
  create("b");
  const auto watch = must(client->watch(widgets()));
  EXPECT_EQ(take(*watch, 3), "+a+b|");
  EXPECT_EQ(watch->progress(), head());
  const Json changed = patch("a", "spec: {color: blue}");
  must(client->remove(ref_to(widgets(), changed)));
  ASSERT_EQ(take(*watch, 2), "~a-a");
  EXPECT_EQ(events[0].object, changed);
  EXPECT_EQ(events[1].object["spec"]["color"], "blue");
  EXPECT_EQ(resource_version_of(events[1].object), head());

  must(client->create(types::config_maps(), named("unrelated")));
  EXPECT_THAT(must(watch->next({})), testing::IsEmpty());
  if (!store) {
    EXPECT_TRUE(test::eventually(
        [&] { return must(watch->next({})).empty() && watch->progress() == head(); }));
  }
  EXPECT_EQ(watch->progress(), head());
}

TEST_F(Reads, objects_enter_and_leave_a_selector) {
  const Revision start = resource_version_of(create("a"));
  patch("a", "metadata: {labels: {pick: me}}");
  patch("a", "spec: {color: blue}");
  const Json left = patch("a", "metadata: {labels: {pick: other}}");
  patch("a", "spec: {color: green}");
  create("z", "metadata: {labels: {pick: me}}");

  ASSERT_EQ(take(*must(client->watch(widgets(), {.labels = "pick=me"}, {start})), 4), "+a~a-a+z");
  EXPECT_EQ(events[2].object["metadata"]["labels"]["pick"], "me");
  EXPECT_EQ(resource_version_of(events[2].object), resource_version_of(left));
  EXPECT_EQ(take(*must(client->watch(widgets(), {.fields = "spec.color=blue"}, {start})), 3),
            "+a~a-a");
}

TEST_F(Reads, a_watch_rings_when_ready_and_can_be_cancelled) {
  std::atomic<int> rings = 0;
  const auto watch = must(client->watch(widgets(), {}, {head(), [&] { ++rings; }}));
  EXPECT_THAT(must(watch->next({})), testing::IsEmpty());
  create("a");
  EXPECT_TRUE(test::eventually([&] { return rings > 0; }));
  EXPECT_EQ(take(*watch, 1), "+a");
  const std::jthread canceller([&] { watch->cancel(); });
  EXPECT_THAT(verdict(watch->next(long_wait)), refused(503, "cancelled"));
}

TEST_F(Reads, a_change_of_schema_ends_a_watch_but_a_label_does_not) {
  const Ref definition{types::definitions(), "", "widgets.example.com"};
  const auto watch = must(client->watch(widgets(), {}, {head()}));
  must(client->patch(definition, from_yaml("metadata: {labels: {a: b}}")));
  create("a");
  EXPECT_EQ(take(*watch, 1), "+a");

  must(client->write({Verb::json_patch, definition, from_yaml(R"([{op: add, value: {type: string},
      path: /spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/shape}])")}));
  patch("a", "spec: {shape: round}");
  EXPECT_THAT(verdict(watch->next(long_wait)), refused(503, "has changed"));
  ASSERT_EQ(take(*must(client->watch(widgets(), {}, {watch->progress()})), 1), "~a");
  EXPECT_EQ(events[0].object["spec"]["shape"], "round");
}

// Runs, and batches that watchers share, are the embedded store's own.
class EmbeddedReads : public Reads {
 protected:
  EmbeddedReads() : Reads(Needs::embedded_store) {}
};

TEST_F(EmbeddedReads, a_version_from_a_lost_future_is_expired) {
  namespace fs = std::filesystem;
  const Revision kept = resource_version_of(create("kept"));
  reopen([&](const Path& data) { fs::copy(data, scratch / "copy", fs::copy_options::recursive); });
  const Revision lost = resource_version_of(create("lost"));
  reopen([&](const Path& data) {
    fs::remove_all(data);
    fs::rename(scratch / "copy", data);
  });
  create("new");

  EXPECT_THAT(verdict(must(client->watch(widgets(), {}, {lost}))->next(long_wait)), refused(410));
  EXPECT_THAT(verdict(client->list(widgets(), {}, {.version = lost})), refused(410));
  EXPECT_EQ(take(*must(client->watch(widgets(), {}, {kept})), 1), "+new");
}

TEST_F(EmbeddedReads, a_watch_that_may_repeat_starts_at_the_first_revision_of_a_run) {
  const Revision last = resource_version_of(create("old"));
  reopen([](const Path&) {});
  const Revision first = store->runs().back().first;
  create("new");
  const auto first_event_from = [&](Revision version) {
    Engine& engine = registry->engine();
    const auto stream =
        must(engine.watch({"", Role::view}, must(engine.catalog().find(widgets())), {},
                          {.version = version, .repeat_shared_version = true, .wake = [] {}}));
    std::string seen;
    EXPECT_TRUE(test::eventually([&] {
      const auto more = stream->poll([&](EventType, std::string_view text, Revision) {
        if (seen.empty()) seen = name_of(Json::parse(text));
      });
      if (!more) seen = verdict(more);
      return !seen.empty();
    }));
    return seen;
  };
  EXPECT_EQ(first_event_from(first), "new");
  EXPECT_EQ(first_event_from(last), "new");
  EXPECT_THAT(first_event_from(last.next()), refused(410));
}

TEST_F(EmbeddedReads, watchers_share_one_encoding_of_an_event) {
  Engine& engine = registry->engine();
  const auto open_stream = [&] {
    auto stream = must(engine.watch({"", Role::view}, must(engine.catalog().find(widgets())), {},
                                    {.wake = [] {}}));
    must(stream->poll([](EventType, std::string_view, Revision) {}));
    return stream;
  };
  const auto first = open_stream();
  const auto second = open_stream();
  create("a");
  std::vector<const void*> texts;
  // One poll is inside the other, so that equal addresses cannot come from reused memory.
  must(first->poll([&](EventType, std::string_view outer, Revision) {
    texts.push_back(outer.data());
    must(second->poll(
        [&](EventType, std::string_view inner, Revision) { texts.push_back(inner.data()); }));
  }));
  ASSERT_EQ(texts.size(), 2);
  EXPECT_EQ(texts[0], texts[1]);
}

TEST(Ages, are_written_as_kubectl_writes_them) {
  std::vector<std::string> ages;
  for (const int seconds :
       {0, 119, 120, 599, 600, 10'860, 100'000, 180'000, 900'000, 70'000'000, -5}) {
    ages.push_back(
        age_of("2027-01-01T00:00:00Z", test::FakeClock::start + std::chrono::seconds(seconds)));
  }
  EXPECT_THAT(ages, ElementsAre("0s", "119s", "2m", "9m59s", "10m", "3h1m", "27h", "2d2h", "10d",
                                "2y80d", "<invalid>"));
}

}  // namespace
}  // namespace keelson::resource
