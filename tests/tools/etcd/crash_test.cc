#include <future>
#include <random>
#include <set>

#include "tests/support/etcd/wire.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

// What a client was told: by key, the value and its revision.
using Promises = std::map<std::string, std::pair<std::string, int64_t>>;

Promises write_until_refused(Wire& wire, const std::string& prefix, std::atomic<int>& written) {
  Promises promises;
  for (size_t i = 0;; ++i) {
    pb::PutRequest put;
    put.set_key(prefix + std::to_string(i));
    put.set_value(put.key() + std::string(i * 331 % 5000, '.'));
    const Answer<pb::PutResponse> reply = wire.call(rpc::put, put);
    if (!reply) return promises;
    promises[put.key()] = {put.value(), reply->header().revision()};
    ++written;
  }
}

Promises watch_until_cut_off(WatchStream stream) {
  Promises promises;
  while (const Answer<pb::WatchResponse> reply = stream.read()) {
    for (const mvccpb::Event& event : reply->events()) {
      promises[event.kv().key()] = {event.kv().value(), event.kv().mod_revision()};
    }
  }
  return promises;
}

void expect_kept(Wire& wire, const std::string& keys, const Promises& promises) {
  Promises stored;
  const pb::RangeResponse range = wire.ok(rpc::range, keys);
  for (const mvccpb::KeyValue& kv : range.kvs()) stored[kv.key()] = {kv.value(), kv.mod_revision()};
  for (const auto& [key, promise] : promises) {
    ASSERT_EQ(stored[key].second, promise.second) << key;
    ASSERT_TRUE(stored[key].first == promise.first) << key;
  }
}

TEST(Crashes, every_write_that_a_writer_or_watcher_saw_survives_kill_9_at_its_revision) {
  constexpr int rounds = 50;
  constexpr int writers = 8;
  std::mt19937_64 random(seed());
  const ScratchDir dir;
  EtcdServer server({keelson_binary(), "etcd"}, dir / "data");
  Promises all;
  for (int round = 0; round < rounds; ++round) {
    SCOPED_TRACE(round);
    const std::string keys = fmt::format("key: '{0}/' range_end: '{0}0'", round);
    Wire wire(server.url());
    std::atomic<int> written = 0;
    std::vector<std::future<Promises>> clients;
    clients.push_back(std::async(std::launch::async, watch_until_cut_off, wire.watch(keys)));
    for (int writer = 0; writer < writers; ++writer) {
      clients.push_back(std::async(std::launch::async, write_until_refused, std::ref(wire),
                                   fmt::format("{}/{}/", round, writer), std::ref(written)));
    }
    const int enough = 1 + static_cast<int>(random() % 300);
    EXPECT_TRUE(eventually([&] { return written >= enough; }));
    EXPECT_EQ(server.stop(SIGKILL), 128 + SIGKILL);
    std::vector<Promises> seen;
    seen.reserve(clients.size());
    for (auto& client : clients) seen.push_back(client.get());

    server.start();
    Wire again(server.url());
    for (Promises& promises : seen) {
      ASSERT_NO_FATAL_FAILURE(expect_kept(again, keys, promises));
      all.merge(promises);
    }
  }
  Wire wire(server.url());
  expect_kept(wire, "key: '0' range_end: '\\0'", all);
  std::set<int64_t> revisions;
  for (const auto& [key, promise] : all) revisions.insert(promise.second);
  EXPECT_EQ(revisions.size(), all.size());
}

}  // namespace
}  // namespace keelson::test
