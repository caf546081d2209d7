#include <gmock/gmock.h>

#include <thread>

#include "tests/support/certificates/certificates.h"
#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

using testing::ElementsAre;

constexpr const char* ask_progress = "progress_request {}";

class Watching : public testing::Test {
 protected:
  explicit Watching(ServedOptions options = {}) : server(std::move(options)) {}

  void put_many(const std::string& prefix, int count, size_t value_bytes) {
    for (int first = 0; first < count; first += 10) {
      Txn txn;
      for (int i = first; i < first + 10; ++i) {
        txn.success.emplace_back(
            Put{fmt::format("{}{:05}", prefix, i), std::string(value_bytes, 'v')});
      }
      must(server.store().commit(std::move(txn)));
    }
  }

  Served server;
  Wire wire{server.url()};
};

TEST_F(Watching, creates_are_answered_in_order_and_cancels_end_only_their_watcher) {
  WatchStream stream = wire.watch("key: 'a'");
  stream.send("create_request { key: 'a' watch_id: 1 filters: NOPUT }");
  stream.send("create_request { key: 'b' prev_kv: true }");
  stream.send("cancel_request { watch_id: 77 }");
  stream.send("cancel_request { watch_id: 0 }");
  EXPECT_EQ(stream.next().watch_id(), 1);
  EXPECT_EQ(stream.next().watch_id(), 2);
  const pb::WatchResponse cancelled = stream.next();
  EXPECT_TRUE(cancelled.canceled() && cancelled.watch_id() == 0);

  wire.put("a", "1");
  wire.ok(rpc::erase, "key: 'a'");
  EXPECT_THAT(next_events(stream, 1), ElementsAre("DELETE a"));
  wire.put("b", "1");
  EXPECT_FALSE(stream.next().events(0).has_prev_kv());
  wire.put("b", "2");
  EXPECT_EQ(stream.next().events(0).prev_kv().value(), "1");
}

TEST_F(Watching, a_refused_create_leaves_the_other_watchers_alone) {
  WatchStream stream = wire.watch("key: 'a'");
  stream.send("create_request { key: 'c' watch_id: 5 }");
  stream.next();
  for (const auto& [fields, reason] : std::map<std::string, std::string>{
           {"key: 'b' range_end: 'a'", "mvcc: watcher range is empty"},
           {"key: 'b' watch_id: 5", "mvcc: duplicate watch ID provided on the WatchStream"},
           {"key: 'b' start_revision: -1",
            "etcdserver: mvcc: required revision has been compacted"}}) {
    stream.send("create_request {" + fields + "}");
    const pb::WatchResponse refusal = stream.next();
    EXPECT_TRUE(refusal.created() && refusal.canceled());
    EXPECT_EQ(refusal.watch_id(), -1);
    EXPECT_EQ(refusal.cancel_reason(), reason);
  }
  stream.send("create_request { key: 'b' }");
  EXPECT_EQ(stream.next().watch_id(), 1);
  wire.put("a", "1");
  EXPECT_EQ(stream.next().watch_id(), 0);
}

TEST_F(Watching, a_compacted_or_lost_cursor_is_told_to_list_again) {
  for (int i = 0; i < 4; ++i) wire.put("a", "v");
  wire.ok(rpc::compact, "revision: 4");
  const pb::WatchResponse compacted = wire.watch("key: 'a' start_revision: 3").next();
  EXPECT_TRUE(compacted.canceled());
  EXPECT_EQ(compacted.compact_revision(), 4);
  EXPECT_EQ(compacted.header().revision(), 0);
  EXPECT_EQ(wire.watch("key: 'a' start_revision: 4").next().events(0).kv().mod_revision(), 4);

  const pb::WatchResponse lost = wire.watch("key: 'a' start_revision: 1000").next();
  EXPECT_TRUE(lost.canceled());
  EXPECT_GT(lost.compact_revision(), 0);
  EXPECT_GT(wire.put("a", "v"), 1000);
}

TEST_F(Watching, progress_follows_every_event_up_to_it_and_none_beyond) {
  WatchStream stream = wire.watch("key: 'k'");
  const int64_t first = server.store().head().value + 1;
  // A backlog of large events makes each answer take several turns, with commits in between.
  std::atomic<int64_t> read_through = first;
  const std::jthread writer([&](const std::stop_token& stop) {
    const std::string value(40'000, 'v');
    while (!stop.stop_requested()) {
      if (server.store().head().value > read_through + 60) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      } else {
        must(server.store().commit(Txn{}.put("k", value)));
      }
    }
  });
  ASSERT_TRUE(eventually([&] { return server.store().head().value > first + 50; }));
  stream.send(fmt::format("create_request {{ key: 'k' start_revision: {} }}", first));
  std::map<int64_t, int64_t> seen = {{0, first - 1}, {1, first - 1}};
  for (int answers = 0; answers < 50 || seen[0] < first + 600; ++answers) {
    stream.send(ask_progress);
    pb::WatchResponse reply;
    while ((reply = stream.next()).watch_id() != -1) {
      for (const auto& event : reply.events()) {
        ASSERT_EQ(event.kv().mod_revision(), ++seen[reply.watch_id()]);
      }
      read_through = std::min(seen[0], seen[1]);
    }
    ASSERT_EQ(reply.header().revision(), seen[0]);
    ASSERT_EQ(reply.header().revision(), seen[1]);
  }
}

TEST_F(Watching, progress_is_answered_for_a_key_that_never_changes) {
  const int64_t revision = wire.put("bar", "v");
  for (const int64_t start : {revision, revision + 1}) {
    WatchStream stream = wire.watch(fmt::format("key: 'foo' start_revision: {}", start));
    stream.send(ask_progress);
    const pb::WatchResponse reply = stream.next();
    EXPECT_EQ(reply.watch_id(), -1);
    EXPECT_EQ(reply.header().revision(), revision);
  }
}

TEST_F(Watching, mass_cancellation_frees_every_watcher) {
  {
    Wire doomed(server.url());
    std::vector<WatchStream> streams;
    streams.reserve(1200);
    for (int i = 0; i < 1200; ++i)
      streams.push_back(doomed.open(rpc::watch, "create_request { key: 'k' }"));
    ASSERT_TRUE(eventually([&] { return server.hub().status().watchers == 1200; }));
    wire.put("k", "before");
  }
  EXPECT_TRUE(eventually([&] { return server.hub().status().watchers == 0; }));
  WatchStream remote = wire.watch("key: 'k'");
  const auto local = must(server.hub().watch({.keys = {"k"}}, [] {}));
  wire.put("k", "after");
  EXPECT_THAT(next_events(remote, 1), ElementsAre("PUT k=after"));
  EXPECT_EQ(must(local->poll()).batches.size(), 1);
}

class WatchingWithSmallLimits : public Watching {
 protected:
  WatchingWithSmallLimits()
      : Watching({.hub = {.buffer_bytes = 256 << 10},
                  .service = {.max_request_bytes = 3500,
                              .max_watchers_per_stream = 2,
                              .progress_interval = std::chrono::milliseconds(20)}}) {}
};

TEST_F(WatchingWithSmallLimits, only_a_watcher_that_asked_gets_fragments) {
  WatchStream whole = wire.watch("key: 'k' range_end: 'l'");
  WatchStream split = wire.watch("key: 'k' range_end: 'l' fragment: true");
  put_many("k", 10, 1000);
  EXPECT_EQ(whole.next().events_size(), 10);
  for (const auto& [events, is_fragment] : {std::pair{3, true}, {3, true}, {3, true}, {1, false}}) {
    const pb::WatchResponse part = split.next();
    EXPECT_EQ(part.events_size(), events);
    EXPECT_EQ(part.fragment(), is_fragment);
  }
}

TEST_F(WatchingWithSmallLimits, a_quiet_watcher_hears_of_progress_if_it_asked) {
  WatchStream stream = wire.watch("key: 'silent'");
  stream.send("create_request { key: 'quiet' progress_notify: true }");
  stream.next();
  const int64_t head = wire.put("other", "v");
  pb::WatchResponse notice;
  do {
    notice = stream.next();
    ASSERT_EQ(notice.watch_id(), 1);
    ASSERT_GT(notice.header().revision(), 0);
  } while (notice.header().revision() < head);
  EXPECT_EQ(notice.header().revision(), head);
}

TEST_F(WatchingWithSmallLimits, a_stream_refuses_watchers_past_its_limit) {
  WatchStream stream = wire.watch("key: 'a'");
  stream.send("create_request { key: 'b' }");
  stream.send("create_request { key: 'c' }");
  EXPECT_FALSE(stream.next().canceled());
  EXPECT_EQ(stream.next().cancel_reason(), "mvcc: a stream holds at most 2 watchers");
}

TEST_F(WatchingWithSmallLimits, a_client_that_stops_reading_harms_nobody_and_loses_nothing) {
  constexpr int events = 4000;
  Wire stalled(server.url());
  WatchStream unread = stalled.watch("key: 'k' range_end: 'l'");
  put_many("k", events, 8000);
  EXPECT_LE(server.hub().status().buffered_bytes, 512 << 10);
  WatchStream other = wire.watch("key: 'other'");
  wire.put("other", "v");
  EXPECT_THAT(next_events(other, 1), ElementsAre("PUT other=v"));

  for (int seen = 0; seen < events;) {
    const pb::WatchResponse reply = unread.next();
    ASSERT_EQ(reply.events_size() % 10, 0) << "a revision was split";
    for (const auto& event : reply.events())
      ASSERT_EQ(event.kv().key(), fmt::format("k{:05}", seen++));
  }
}

TEST(WatchingWithDenseRevisions, a_future_start_waits_and_holds_back_progress) {
  Served server({.store = {.dense = true}});
  Wire wire(server.url());
  WatchStream stream = wire.watch("key: 'a' start_revision: 4");
  stream.send(ask_progress);
  stream.send("create_request { key: 'b' }");
  EXPECT_TRUE(stream.next().created());
  for (const char* value : {"2", "3", "4"}) wire.put("a", value);
  EXPECT_EQ(stream.next().events(0).kv().value(), "4");
}

TEST(WatchingOverTls, an_event_does_not_wait_behind_large_replies_on_its_connection) {
  Authority authority;
  const CertificateFiles files = authority.issue("/CN=server");
  Served server({.tls = {{files.cert, files.key}}});
  must(server.store().commit(Txn{}.put("large", std::string(size_t{1} << 20, 'v'))));
  std::atomic<int> answered = 0;
  std::atomic<int> answered_before_event = -1;
  std::atomic<bool> armed = false;
  Wire wire(server.url(), Via::grpc, {read_file(authority.cert())});
  // Both counts are taken on the client's loop, in the order of arrival.
  const auto stream = wire.channel().open(rpc::watch.path, {}, [&] {
    if (armed.exchange(false)) answered_before_event = answered.load();
  });
  stream->send(Given<pb::WatchRequest>("create_request { key: 'k' }").message.SerializeAsString());
  ASSERT_TRUE(stream->read(std::chrono::minutes(1)));
  wire.get("k");

  constexpr int ranges = 200;
  const std::string range = Given<pb::RangeRequest>("key: 'large'").message.SerializeAsString();
  armed = true;
  for (int i = 0; i < ranges; ++i) {
    wire.channel().start(rpc::range.path, range, {}, [&](const net::GrpcReply&) { ++answered; });
  }
  ASSERT_TRUE(eventually([&] { return answered > 0; }));
  must(server.store().commit(Txn{}.put("k", "v")));
  const int answered_before_put = answered;
  ASSERT_TRUE(eventually([&] { return answered == ranges && answered_before_event >= 0; }));
  EXPECT_LT(answered_before_event - answered_before_put, ranges / 2);
}

}  // namespace
}  // namespace keelson::test
