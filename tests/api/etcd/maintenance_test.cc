#include <gmock/gmock.h>

#include "api/proto/health.pb.h"
#include "store/backup/snapshot.h"
#include "tests/support/etcd/served.h"

namespace keelson::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* no_space = "8 etcdserver: mvcc: database space exceeded";

class Upkeep : public OverBoth {
 protected:
  Upkeep()
      : OverBoth({.store = {.quota_bytes = 100'000},
                  .service = {.name = "one", .client_urls = {"http://a:1"}, .time_calls = true}}) {}
};
KEELSON_OVER_BOTH(Upkeep);

TEST_P(Upkeep, status_names_a_version_that_kubernetes_trusts_and_a_stable_leader) {
  const auto status = wire.ok(rpc::status);
  EXPECT_THAT(status.version(), testing::MatchesRegex(R"(3\.5\.(1[3-9]|[2-9][0-9]))"));
  EXPECT_NE(status.leader(), 0);
  EXPECT_EQ(status.leader(), status.header().member_id());
  const pb::Member member = wire.ok(rpc::members).members(0);
  EXPECT_EQ(member.id(), status.leader());
  EXPECT_EQ(member.name(), "one");
  EXPECT_THAT(member.clienturls(), ElementsAre("http://a:1"));

  server.restart();
  const auto later = Wire(server.url()).ok(rpc::status);
  EXPECT_EQ(later.leader(), status.leader());
  EXPECT_EQ(later.header().cluster_id(), status.header().cluster_id());
  EXPECT_GT(later.header().raft_term(), status.header().raft_term());
}

TEST_P(Upkeep, adding_a_member_points_to_the_store_flag) {
  EXPECT_THAT(wire.error(rpc::member_add, "peerURLs: 'http://b:2380'"), HasSubstr("--store"));
  EXPECT_EQ(wire.error(rpc::member_remove, "ID: 5"), "5 etcdserver: member not found");
}

TEST_P(Upkeep, the_quota_raises_an_alarm_that_stays_until_it_is_disarmed) {
  const std::string fill = fmt::format("key: 'a' value: '{}'", std::string(30'000, 'v'));
  for (int i = 0; i < 3; ++i) wire.ok(rpc::put, fill);
  EXPECT_EQ(wire.error(rpc::put, fill), no_space);
  EXPECT_EQ(wire.page("/health").status, 503);
  EXPECT_EQ(wire.page("/health").body, R"({"health":"false","reason":"ALARM NOSPACE"})"
                                       "\n");
  EXPECT_EQ(wire.page("/health?exclude=NOSPACE").status, 200);
  EXPECT_EQ(wire.page("/readyz").status, 200);

  const int64_t head = wire.ok(rpc::erase, "key: 'a'").header().revision();
  wire.ok(rpc::compact, fmt::format("revision: {} physical: true", head));
  wire.ok(rpc::defragment);
  server.restart();
  Wire again(server.url(), GetParam());
  EXPECT_LT(again.ok(rpc::status).dbsize(), 40'000);
  EXPECT_EQ(again.error(rpc::put, "key: 'b'"), no_space);
  EXPECT_EQ(again.error(rpc::grant, "TTL: 5"), no_space);
  const pb::AlarmMember alarm = again.ok(rpc::alarm).alarms(0);
  again.ok(rpc::alarm,
           fmt::format("action: DEACTIVATE alarm: NOSPACE memberID: {}", alarm.memberid()));
  EXPECT_EQ(again.error(rpc::put, fill), "");
  EXPECT_EQ(again.page("/health").body, R"({"health":"true","reason":""})");
}

TEST_P(Upkeep, a_hash_names_the_keys_at_a_revision) {
  const int64_t revision = wire.put("a", "1");
  const uint32_t before = wire.ok(rpc::hash).hash();
  wire.put("a", "2");
  EXPECT_NE(wire.ok(rpc::hash_kv).hash(), before);
  EXPECT_EQ(wire.ok(rpc::hash_kv, fmt::format("revision: {}", revision)).hash(), before);
  EXPECT_THAT(wire.error(rpc::hash_kv, "revision: 99"), StartsWith("11 "));
}

TEST_P(Upkeep, a_snapshot_is_a_file_that_restore_accepts) {
  const int64_t revision = wire.put("a", "1");
  auto stream = wire.open(rpc::snapshot, "");
  std::string bytes;
  Answer<pb::SnapshotResponse> piece;
  while ((piece = stream.read())) bytes += piece->blob();
  EXPECT_EQ(piece.error(), "0 ");
  const ScratchDir dir;
  EXPECT_EQ(must(open_snapshot(write_file(dir / "db", bytes)))->info().revision.value, revision);
}

TEST_P(Upkeep, metrics_count_under_etcds_names) {
  wire.put("a", "1");
  wire.error(rpc::put, "");
  const WatchStream stream = wire.watch("key: 'a'");
  const std::string page = wire.page("/metrics").body;
  const std::string put = R"(grpc_method="Put",grpc_service="etcdserverpb.KV",grpc_type="unary")";
  for (const std::string& line : std::vector<std::string>{
           "etcd_server_has_leader 1", "etcd_server_quota_backend_bytes 100000",
           "etcd_debugging_mvcc_keys_total 1", "etcd_debugging_mvcc_watcher_total 1",
           "grpc_server_started_total{" + put + "} 2",
           R"(grpc_server_handled_total{grpc_code="OK",)" + put + "} 1",
           R"(grpc_server_handled_total{grpc_code="InvalidArgument",)" + put + "} 1",
           "grpc_server_handling_seconds_bucket{" + put + R"(,le="+Inf"} 2)"}) {
    EXPECT_THAT(page, HasSubstr("\n" + line + "\n"));
  }
  EXPECT_THAT(page, testing::ContainsRegex("\netcd_disk_wal_fsync_duration_seconds_count [1-9]"));
  EXPECT_THAT(page, testing::ContainsRegex("\netcd_mvcc_db_total_size_in_bytes [1-9]"));
}

TEST(Probes, answer_as_etcds_do_and_show_a_failing_archive) {
  Served server(
      {.service = {.archive_health = []() -> Result<> { return fail(Code::io, "\"gone\""); }}});
  Wire wire(server.url());
  EXPECT_EQ(wire.page("/version").body, R"({"etcdserver":"3.5.30","etcdcluster":"3.5.0"})");
  EXPECT_EQ(wire.page("/livez").body, "ok\n");
  EXPECT_EQ(wire.page("/livez?verbose").body, "[+]serializable_read ok\nok\n");
  EXPECT_EQ(wire.page("/readyz/linearizable_read").body, "ok\n");
  EXPECT_EQ(wire.page("/readyz/nothing").status, 404);
  EXPECT_EQ(wire.page("/health").body, R"({"health":"true","reason":"archive: \"gone\""})");
  EXPECT_THAT(wire.ok(rpc::status).errors(), ElementsAre("\"gone\""));

  using Health = grpc::health::v1::HealthCheckResponse;
  using HealthRpc = Rpc<grpc::health::v1::HealthCheckRequest, Health>;
  EXPECT_EQ(wire.ok(HealthRpc{"/grpc.health.v1.Health/Check"}).status(), Health::SERVING);
  EXPECT_EQ(wire.open(HealthRpc{"/grpc.health.v1.Health/Watch"}, "").next().status(),
            Health::SERVING);

  wire.ok(rpc::alarm, "action: ACTIVATE alarm: CORRUPT");
  EXPECT_EQ(wire.page("/readyz").status, 503);
  EXPECT_EQ(wire.error(rpc::range, "key: 'a'"), "15 etcdserver: corrupt cluster");
}

TEST(Snapshots, clients_that_stop_reading_do_not_keep_others_out) {
  Served server({.service = {.snapshot_stall = std::chrono::milliseconds(200)}});
  for (int i = 0; i < 24; ++i) {
    must(server.store().commit(Txn{}.put(std::to_string(i), std::string(size_t{1} << 20, 'v'))));
  }
  Wire wire(server.url());
  auto stalled = wire.open(rpc::snapshot, "");
  stalled.next();
  // More than there are threads, so the last starts only after the first has been given up.
  std::vector<decltype(stalled)> others;
  others.reserve(8);
  for (int i = 0; i < 8; ++i) others.push_back(wire.open(rpc::snapshot, ""));
  others.back().next();
  EXPECT_EQ(stalled.ending(), "4 the client stopped reading the snapshot");
}

}  // namespace
}  // namespace keelson::test
