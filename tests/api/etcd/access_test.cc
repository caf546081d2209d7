#include <gmock/gmock.h>

#include "store/faults/fault_files.h"
#include "tests/support/etcd/served.h"
#include "tests/support/fake_clock.h"

namespace keelson::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* denied = "7 etcdserver: permission denied";
constexpr const char* invalid_token = "16 etcdserver: invalid auth token";

struct WithSessionClock {
  std::shared_ptr<FakeClock> clock = std::make_shared<FakeClock>();
};

// `wire` is root. `ann` may read and write under app/, only read ro, and only write wo.
class Users : protected WithSessionClock, public OverBoth {
 protected:
  Users() : OverBoth({.store = {.clock = clock}}) {
    wire.ok(rpc::grant, "ID: 1 TTL: 6000");
    wire.put("secret", "s", 1);
    wire.ok(rpc::user_add, "name: 'root' password: 'r'");
    wire.ok(rpc::grant_role, "user: 'root' role: 'root'");
    wire.ok(rpc::user_add, "name: 'ann' password: 'a'");
    wire.ok(rpc::role_add, "name: 'app'");
    wire.ok(rpc::grant_role, "user: 'ann' role: 'app'");
    for (const std::string permission : {"permType: READWRITE key: 'app/' range_end: 'app0'",
                                         "permType: READ key: 'ro'", "permType: WRITE key: 'wo'"}) {
      wire.ok(rpc::grant_permission, "name: 'app' perm {" + permission + "}");
    }
    wire.ok(rpc::auth_enable);
    wire.log_in("root", "r");
    ann.log_in("ann", "a");
  }

  Wire ann{server.url(), GetParam()};
};
KEELSON_OVER_BOTH(Users);

// The errors of every call that reaches for the key `secret`, its lease or the whole store.
std::vector<std::string> trespass(Wire& wire) {
  const std::string leader = "leader { name: 'x' key: 'secret' rev: 2 lease: 1 }";
  std::vector<std::string> errors = {
      wire.error(rpc::range, "key: 'secret'"),
      wire.error(rpc::range, "key: 'app/' range_end: '\\0' count_only: true"),
      wire.error(rpc::range, "key: 'app/' range_end: 'app1'"),
      wire.error(rpc::range, "key: 'wo'"),
      wire.error(rpc::put, "key: 'secret'"),
      wire.error(rpc::put, "key: 'ro'"),
      wire.error(rpc::put, "key: 'wo' prev_kv: true"),
      wire.error(rpc::put, "key: 'app/a' lease: 1"),
      wire.error(rpc::erase, "key: 'app/' range_end: 'z'"),
      wire.error(rpc::erase, "key: 'wo' prev_kv: true"),
      wire.error(rpc::revoke, "ID: 1"),
      wire.error(rpc::time_to_live, "ID: 1 keys: true"),
      wire.error(rpc::leases),
      wire.open(rpc::keep_alive, "ID: 1").first_error(),
      wire.error(rpc::lock, "name: 'secret'"),
      wire.error(rpc::lock, "name: 'app/l' lease: 1"),
      wire.error(rpc::unlock, "key: 'secret'"),
      wire.error(rpc::campaign, "name: 'secret'"),
      wire.error(rpc::proclaim, leader),
      wire.error(rpc::resign, leader),
      wire.error(rpc::leader, "name: 'secret'"),
      wire.open(rpc::observe, "name: 'secret'").ending(),
      wire.open(rpc::snapshot, "").ending(),
      wire.error(rpc::compact, "revision: 2"),
      wire.error(rpc::defragment),
      wire.error(rpc::hash),
      wire.error(rpc::hash_kv),
      wire.error(rpc::alarm, "action: ACTIVATE alarm: NOSPACE"),
      wire.error(rpc::member_remove, "ID: 1"),
      wire.error(rpc::auth_disable),
      wire.error(rpc::auth_status),
      wire.error(rpc::user_list),
      wire.error(rpc::role_list),
      wire.error(rpc::user_get, "name: 'root'"),
      wire.error(rpc::role_get, "role: 'root'"),
      wire.error(rpc::user_add, "name: 'eve'"),
      wire.error(rpc::change_password, "name: 'root' password: 'x'"),
      wire.error(rpc::grant_role, "user: 'ann' role: 'root'"),
      wire.error(rpc::grant_permission, "name: 'app' perm { key: 'secret' }")};
  for (const std::string part :
       {"compare { key: 'secret' target: VALUE value: 's' }",
        "success { request_range { key: 'secret' } }", "failure { request_put { key: 'secret' } }",
        "failure { request_delete_range { key: 'secret' } }",
        "success { request_put { key: 'wo' prev_kv: true } }",
        "success { request_put { key: 'app/a' lease: 1 } }"}) {
    errors.push_back(wire.error(rpc::txn, part));
    errors.push_back(wire.error(rpc::txn, "failure { request_txn {" + part + "} }"));
  }
  return errors;
}

std::string watch_refusal(Wire& wire, const std::string& fields) {
  return wire.open(rpc::watch, "create_request {" + fields + "}").next().cancel_reason();
}

TEST_P(Users, a_user_is_refused_outside_its_ranges_by_every_route) {
  EXPECT_THAT(trespass(ann), testing::Each(denied));
  for (const char* fields : {"key: 'secret'", "key: 'app/' range_end: '\\0'", "range_end: '\\0'"}) {
    EXPECT_EQ(watch_refusal(ann, fields),
              "rpc error: code = PermissionDenied desc = etcdserver: permission denied");
  }
  EXPECT_EQ(wire.get("secret"), "s");
  EXPECT_EQ(server.store().head().value, 2);
}

TEST_P(Users, a_user_does_everything_inside_its_ranges) {
  WatchStream stream = ann.watch("key: 'app/' range_end: 'app0'");
  const int64_t lease = ann.ok(rpc::grant, "TTL: 60").id();
  ann.put("app/a", "1", lease);
  ann.put("wo", "1");
  EXPECT_EQ(ann.get("ro"), std::nullopt);
  EXPECT_EQ(ann.open(rpc::keep_alive, fmt::format("ID: {}", lease)).next().ttl(), 60);
  ann.ok(rpc::revoke, fmt::format("ID: {}", lease));
  EXPECT_THAT(next_events(stream, 2), ElementsAre("PUT app/a=1", "DELETE app/a"));
  EXPECT_EQ(ann.error(rpc::lock, "name: 'app/l'"), "");
  EXPECT_THAT(ann.ok(rpc::user_get, "name: 'ann'").roles(), ElementsAre("app"));
  EXPECT_EQ(ann.ok(rpc::role_get, "role: 'app'").perm_size(), 3);
}

TEST_P(Users, without_a_good_token_nothing_is_served) {
  ann.token = "";
  EXPECT_THAT(trespass(ann), testing::Each("3 etcdserver: user name is empty"));
  EXPECT_EQ(ann.error(rpc::grant, "TTL: 5"), "3 etcdserver: user name is empty");
  EXPECT_EQ(ann.error(rpc::status), "3 etcdserver: user name is empty");
  ann.token = "guess";
  EXPECT_THAT(trespass(ann), testing::Each(invalid_token));
  EXPECT_EQ(watch_refusal(ann, "key: 'app/a'"),
            "rpc error: code = Unauthenticated desc = etcdserver: invalid auth token");
  for (const char* login : {"name: 'ann' password: 'b'", "name: 'ann' password: 'a\\0b'",
                            "name: 'ann'", "name: 'nobody'"}) {
    EXPECT_THAT(ann.error(rpc::authenticate, login), HasSubstr("authentication failed"));
  }
  EXPECT_EQ(ann.page("/health").status, 200);
}

TEST_P(Users, taking_a_right_away_ends_the_streams_that_used_it) {
  WatchStream stream = ann.watch("key: 'app/a'");
  auto observer = ann.open(rpc::observe, "name: 'app/e'");
  wire.put("app/e/1", "allowed");
  EXPECT_EQ(observer.next().kv().value(), "allowed");
  wire.ok(rpc::revoke_role, "name: 'ann' role: 'app'");
  wire.put("app/a", "no longer hers");
  wire.put("app/e/1", "no longer hers");
  const pb::WatchResponse last = stream.next();
  EXPECT_TRUE(last.canceled());
  EXPECT_EQ(last.events_size(), 0);
  EXPECT_EQ(observer.first_error(), denied);
}

TEST_P(Users, a_token_ends_with_disuse_a_new_password_or_its_user) {
  for (int i = 0; i < 3; ++i) {
    clock->advance(std::chrono::seconds(200));
    EXPECT_EQ(ann.error(rpc::status), "");
  }
  EXPECT_EQ(wire.error(rpc::status), invalid_token);
  wire.log_in("root", "r");
  wire.ok(rpc::change_password, "name: 'ann' password: 'b'");
  EXPECT_EQ(ann.error(rpc::status), invalid_token);
  ann.log_in("ann", "b");
  wire.ok(rpc::user_delete, "name: 'ann'");
  wire.ok(rpc::user_add, "name: 'ann' password: 'someone else'");
  EXPECT_EQ(ann.error(rpc::status), invalid_token);
}

TEST_P(Users, accounts_survive_a_restart) {
  server.restart();
  Wire again(server.url(), GetParam());
  again.token = ann.token;
  EXPECT_EQ(again.error(rpc::status), invalid_token);
  again.log_in("ann", "a");
  EXPECT_EQ(again.error(rpc::put, "key: 'app/a'"), "");
  EXPECT_EQ(again.error(rpc::put, "key: 'secret'"), denied);
}

TEST(AccountEdits, one_whose_sync_failed_does_not_come_back_after_a_later_one) {
  const ScratchDir root;
  const auto faults = make_fault_files(root.path(), seed());
  Served server({.store = {.directory = root / "data", .files = faults->files()}});
  Wire wire(server.url());
  wire.ok(rpc::user_add, "name: 'ann'");
  faults->fail_syncs(1, ".log");
  EXPECT_NE(wire.error(rpc::grant_role, "user: 'ann' role: 'root'"), "");
  ASSERT_TRUE(eventually([&] {
    return wire.error(rpc::revoke_role, "name: 'ann' role: 'root'") ==
               "9 etcdserver: role is not granted to the user" &&
           wire.page("/health").status == 200;
  }));
  server.restart();
  EXPECT_EQ(Wire(server.url()).ok(rpc::user_get, "name: 'ann'").roles_size(), 0);
}

TEST(GuardPolicy, keeps_raw_writes_off_guarded_keys_and_viewers_off_hidden_ones) {
  const auto policy = auth::make_guard_policy(
      {.identify = [](const net::Request& request) -> std::optional<auth::Caller> {
         const std::string token(request.headers.get("token"));
         if (token.empty()) return std::nullopt;
         return auth::Caller{token, token == "admin"};
       },
       .read_only = {KeyRange::prefix("r/")},
       .admin_only = {KeyRange::prefix("r/secret/")}});
  Served server({.policy = policy.get()});
  const LeaseId lease = must(server.store().grant({5}, std::chrono::hours(1))).id;
  must(server.store().commit(Txn{}.put("r/leased", "v", lease)));
  Wire wire(server.url());
  EXPECT_EQ(wire.error(rpc::range, "key: 'a'"), invalid_token);

  wire.token = "admin";
  EXPECT_EQ(wire.error(rpc::put, "key: 'r0'"), "");
  EXPECT_EQ(wire.error(rpc::range, "key: 'r/secret/a'"), "");
  EXPECT_EQ(wire.error(rpc::put, "key: 'r/a'"), denied);
  EXPECT_EQ(wire.error(rpc::erase, "key: 'a' range_end: '\\0'"), denied);
  EXPECT_EQ(wire.error(rpc::lock, "name: 'r'"), denied);
  EXPECT_EQ(wire.error(rpc::revoke, "ID: 5"), denied);
  EXPECT_THAT(wire.error(rpc::auth_enable), HasSubstr("keelson token"));

  wire.token = "viewer";
  EXPECT_EQ(wire.error(rpc::range, "key: 'r/' range_end: 'r/secret/'"), "");
  EXPECT_EQ(wire.error(rpc::range, "key: 'r/' range_end: 'r0'"), denied);
  EXPECT_EQ(wire.error(rpc::put, "key: 'a'"), denied);
  EXPECT_EQ(wire.error(rpc::grant, "TTL: 5"), denied);
  EXPECT_EQ(wire.open(rpc::snapshot, "").ending(), denied);
}

}  // namespace
}  // namespace keelson::test
