// The resource Client over HTTPS keeps the promises of the one in process.
#include <atomic>
#include <future>
#include <latch>

#include "tests/tools/client/scene.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;
using resource::EventType;
using resource::Reason;
using resource::Write;

class RemoteClient : public Scene {
 protected:
  static Json named(const std::string& name, const std::string& text = "") {
    return {{"metadata", {{"name", name}, {"namespace", "default"}}}, {"data", {{"text", text}}}};
  }
  std::unique_ptr<resource::Watch> watch(resource::WatchOptions options = {}) {
    return must<std::unique_ptr<resource::Watch>>(client_->watch(maps_, {}, std::move(options)));
  }
  // The next batch that is more than a bookmark.
  static std::vector<resource::Event> changes(resource::Watch& stream) {
    std::vector<resource::Event> events;
    EXPECT_TRUE(eventually([&] {
      events = must<std::vector<resource::Event>>(stream.next(1s));
      std::erase_if(events, [](const auto& event) { return event.type == EventType::bookmark; });
      return !events.empty();
    }));
    return events;
  }

  const resource::Type& maps_ = resource::types::config_maps();
  std::unique_ptr<resource::Client> client_ = plane_.client();
};

TEST_F(RemoteClient, refusals_keep_their_reason_and_their_write) {
  const Json first = must<Json>(client_->create(maps_, named("a")));
  must<Json>(client_->patch({maps_, "default", "a"}, named("a", "changed")));
  EXPECT_EQ(client_->update(maps_, first).error().reason, Reason::conflict);
  const auto refused = client_->commit(
      {.writes = {Write::create(maps_, named("b")), Write::create(maps_, named("a"))}});
  EXPECT_EQ(refused.error().reason, Reason::already_exists);
  EXPECT_EQ(refused.error().write_index, 1);
  for (const char* name : {"b", "", "a?x=y", "a/status", "../configmaps/a"}) {
    EXPECT_FALSE(client_->get({maps_, "default", name})) << name;
  }
  const auto then = must<resource::List>(
      client_->list(maps_, {}, {.version = resource::resource_version_of(first), .exact = true}));
  EXPECT_EQ(then.items, std::vector<Json>(1, first));
}

TEST_F(RemoteClient, a_watch_gives_what_exists_and_then_whole_commits) {
  must<Json>(client_->create(maps_, named("old")));
  std::atomic<int> wakes = 0;
  const auto stream = watch({.on_ready = [&] { ++wakes; }});
  EXPECT_EQ(resource::name_of(changes(*stream).at(0).object), "old");

  resource::Commit commit;
  for (int i = 0; i < 30; ++i)
    commit.writes.push_back(
        Write::create(maps_, named(fmt::format("c{}", i), std::string(50'000, 'x'))));
  auto first_batch = std::async(std::launch::async, [&] { return changes(*stream); });
  const Revision revision =
      must<std::vector<resource::Written>>(client_->commit(commit)).at(0).revision;
  EXPECT_EQ(first_batch.get().size(), 30U);
  EXPECT_GE(stream->progress(), revision);
  EXPECT_GT(wakes, 0);

  plane_.apply(namespace_named("unwatched"));
  const Revision later = resource::resource_version_of(get("ns/unwatched"));
  EXPECT_TRUE(eventually([&] { return stream->next(100ms) && stream->progress() >= later; }));
  stream->cancel();
  EXPECT_FALSE(stream->next(1h));
}

TEST_F(RemoteClient, a_watch_ends_with_the_server_and_can_be_resumed) {
  must<Json>(client_->create(maps_, named("before")));
  const auto broken = watch();
  ASSERT_TRUE(eventually([&] { return broken->next(100ms) && broken->progress(); }));
  plane_.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] {
    return code_of<std::vector<resource::Event>>(broken->next(1s)) == Code::unavailable;
  }));
  EXPECT_EQ(client_->create(maps_, named("lost")).error().reason, Reason::unavailable);

  plane_.start();
  must<Json>(client_->create(maps_, named("after")));
  EXPECT_EQ(resource::name_of(changes(*watch({.after = broken->progress()})).at(0).object),
            "after");
  EXPECT_EQ(watch({.after = Revision{1}})->next(60s).error().reason, Reason::expired);
}

TEST_F(RemoteClient, many_commits_can_be_in_flight) {
  constexpr int commits = 200;
  std::latch finished(commits);
  for (int i = 0; i < commits; ++i) {
    client_->commit_async({.writes = {Write::create(maps_, named(fmt::format("c{}", i)))}},
                          [&](const auto& reply) {
                            EXPECT_TRUE(reply);
                            finished.count_down();
                          });
  }
  finished.wait();
  EXPECT_EQ(get("cm")["items"].size(), commits);
}

}  // namespace
}  // namespace keelson::test
