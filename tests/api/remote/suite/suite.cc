#include "tests/api/remote/suite/suite.h"

#include <gmock/gmock.h>

#include <future>

namespace keelson::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Served {
  explicit Served(const ServerCommand& command) : server(command(), scratch / "data") {}

  Revision put(const std::string& key, const std::string& value = "v") const {
    return must(kv->commit(Txn{}.put(key, value))).revision;
  }

  // Returns once the client has found the new server, so that the next write's outcome is known.
  void start_again() {
    server.start();
    must(kv->get("any"));
  }

  ScratchDir scratch;
  EtcdServer server;
  std::unique_ptr<Kv> kv = connect_kv({server.url()});
};

}  // namespace

std::unique_ptr<Kv> connect_kv(const std::vector<std::string>& urls, remote::Options options) {
  for (const std::string& url : urls) options.endpoints.push_back(must(net::Endpoint::parse(url)));
  return must(remote::make_kv(options));
}

KvFactory kv_through(const ServerCommand& command) {
  return [command] {
    const auto served = std::make_shared<Served>(command);
    return std::shared_ptr<Kv>(served, served->kv.get());
  };
}

WatchReader::WatchReader(Kv& kv, const WatchSpec& spec)
    : watcher_(must(kv.watch(spec, [this] { ready_ = true; }))) {}

std::vector<std::string> WatchReader::keys_through(Revision through) {
  std::vector<std::string> keys;
  ready_ = true;
  EXPECT_TRUE(eventually([&] {
    if (!ready_.exchange(false)) return false;
    const WatchUpdate update = must(watcher_->poll());
    for (const auto& batch : update.batches) {
      for (const Event* event : batch->events) keys.push_back(event->entry.key);
    }
    if (update.more) ready_ = true;
    compacted_ = update.compacted;
    return compacted_ || update.through >= through;
  }));
  return keys;
}

TEST_P(RemoteSuite, a_watch_resumes_over_a_kill_with_no_gap_or_repeat) {
  Served served(GetParam());
  WatchReader reader(*served.kv, {.keys = KeyRange::prefix("w/")});
  EXPECT_THAT(reader.keys_through(served.put("w/before")), ElementsAre("w/before"));
  served.put("w/unpolled");
  served.server.stop(SIGKILL);
  served.start_again();
  EXPECT_THAT(reader.keys_through(served.put("w/after")), ElementsAre("w/unpolled", "w/after"));
  EXPECT_THAT(reader.keys_through(served.put("elsewhere")), IsEmpty());
  EXPECT_FALSE(reader.compacted());
}

TEST_P(RemoteSuite, a_watch_ends_when_the_server_comes_back_from_an_older_copy) {
  Served served(GetParam());
  const auto data = served.scratch / "data";
  served.put("kept");
  served.server.stop();
  std::filesystem::copy(data, served.scratch / "copy", std::filesystem::copy_options::recursive);
  served.start_again();
  WatchReader reader(*served.kv, {.keys = KeyRange::all()});
  ASSERT_THAT(reader.keys_through(served.put("lost")), ElementsAre("lost"));

  served.server.stop(SIGKILL);
  std::filesystem::remove_all(data);
  std::filesystem::rename(served.scratch / "copy", data);
  served.start_again();
  EXPECT_THAT(reader.keys_through({INT64_MAX}), IsEmpty());
  ASSERT_TRUE(reader.compacted());
  WatchReader next(*served.kv, {.keys = {"new"}, .start = reader.compacted()});
  EXPECT_THAT(next.keys_through(served.put("new")), ElementsAre("new"));
}

TEST_P(RemoteSuite, a_reader_far_behind_gets_everything_and_delays_no_other) {
  const Served served(GetParam());
  WatchReader slow(*served.kv, {.keys = KeyRange::prefix("big/")});
  std::vector<std::string> keys;
  for (int i = 0; i < 24; ++i) {
    served.put(keys.emplace_back(fmt::format("big/{}", i)), std::string(500'000, 'x'));
  }
  WatchReader prompt(*served.kv, {.keys = {"small"}});
  const Revision head = served.put("small");
  EXPECT_THAT(prompt.keys_through(head), ElementsAre("small"));
  EXPECT_EQ(slow.keys_through(head), keys);
  EXPECT_EQ(code_of(served.kv->commit(Txn{}.put("k", std::string(3'000'000, 'x')))),
            Code::too_large);
}

TEST_P(RemoteSuite, a_write_passes_over_a_dead_endpoint_and_its_completion_may_read) {
  const Served served(GetParam());
  std::promise<std::string> read;
  const auto kv =
      connect_kv({fmt::format("http://127.0.0.1:{}", free_port()), served.server.url()});
  kv->commit(Txn{}.put("k", "v"), [&](const Result<Outcome>& outcome) {
    read.set_value(outcome ? must(kv->get("k"))->value : outcome.error().message);
  });
  EXPECT_EQ(read.get_future().get(), "v");
}

}  // namespace keelson::test
