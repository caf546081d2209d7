// The same requests go to Keelson and to etcd, and the answers must be equal.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/peers/etcd/requests.h"
#include "tests/support/etcd/served.h"
#include "tests/support/peers.h"

namespace keelson::test {
namespace {

// Takes out what rightly differs between two servers.
template <typename Reply>
std::string comparable(Answer<Reply> answer) {
  if (!answer) return answer.error();
  answer->mutable_header()->clear_cluster_id();
  answer->mutable_header()->clear_member_id();
  answer->mutable_header()->clear_raft_term();
  if constexpr (std::is_same_v<Reply, pb::LeaseTimeToLiveResponse>) {
    answer->set_ttl(std::min<int64_t>(answer->ttl(), 1));
    std::sort(answer->mutable_keys()->begin(), answer->mutable_keys()->end());
  }
  if constexpr (std::is_same_v<Reply, pb::AuthenticateResponse>) answer->clear_token();
  return answer->ShortDebugString();
}

// All that a server says on one Watch call, by watcher. How events are grouped is left out.
class WatchLog {
 public:
  explicit WatchLog(Wire& wire) : stream_(wire.open(rpc::watch, "")) {}

  std::string create(const pb::WatchCreateRequest& create) {
    pb::WatchRequest request;
    *request.mutable_create_request() = create;
    stream_.send(request);
    pb::WatchResponse reply;
    while (!(reply = read()).created()) continue;
    const bool ignores_erases = std::ranges::count(create.filters(), create.NODELETE) > 0;
    if (!reply.canceled()) lag_[reply.watch_id()] = ignores_erases ? 1 : 0;
    return comparable<pb::WatchResponse>(reply);
  }

  // Every key was put just before `head`, and erased at it.
  const std::map<int64_t, std::vector<std::string>>& read_through(int64_t head) {
    for (const auto& [id, lag] : lag_) {
      while (reached_[id] < head - lag) read();
    }
    return histories_;
  }

 private:
  pb::WatchResponse read() {
    pb::WatchResponse reply = stream_.next();
    for (const mvccpb::Event& event : reply.events()) {
      histories_[reply.watch_id()].push_back(event.ShortDebugString());
      reached_[reply.watch_id()] = event.kv().mod_revision();
    }
    if (reply.compact_revision() != 0) {
      histories_[reply.watch_id()].push_back(comparable<pb::WatchResponse>(reply));
      reached_[reply.watch_id()] = INT64_MAX;
    }
    return reply;
  }

  WatchStream stream_;
  std::map<int64_t, int64_t> lag_;
  std::map<int64_t, int64_t> reached_;
  std::map<int64_t, std::vector<std::string>> histories_;
};

class SideBySide : public testing::TestWithParam<Via> {
 protected:
  // Returns etcd's answer. The first difference ends the test, as all later ones would follow.
  template <typename Request, typename Reply>
  Answer<Reply> both(Rpc<Request, Reply> rpc, const AsRequest<Request>& request = {}) {
    Answer<Reply> expected = theirs.call(rpc, request);
    const std::string actual = comparable(ours.call(rpc, request));
    if (actual != comparable(expected)) {
      throw std::runtime_error(fmt::format("{} {}\n   etcd: {}\nkeelson: {}", rpc.route,
                                           request.message.ShortDebugString(), comparable(expected),
                                           actual));
    }
    if (expected) random.head = std::max(random.head, expected->header().revision());
    outcomes.insert(expected ? "ok" : expected.error());
    return expected;
  }

  void TearDown() override {
    EXPECT_TRUE(keelson.child().running()) << keelson.child().err();
    const std::string log = etcd.child().err();
    EXPECT_TRUE(etcd.child().running())
        << log.substr(std::min(log.find("panic"), log.size()), 2000);
  }

  void random_key_request();
  void random_account_request();

  ScratchDir dir;
  const std::vector<std::string> flags = {"--max-txn-ops=11", "--bcrypt-cost=4",
                                          "--unsafe-no-fsync"};
  EtcdServer keelson{{keelson_binary(), "etcd"}, dir / "keelson", flags};
  EtcdServer etcd{{peer("etcd")}, dir / "etcd", flags};
  Wire ours{keelson.url(), GetParam()};
  Wire theirs{etcd.url(), GetParam()};
  RandomRequests random{seed() + static_cast<uint64_t>(GetParam())};
  std::set<std::string> outcomes;
};
KEELSON_OVER_BOTH(SideBySide);

void SideBySide::random_key_request() {
  const int64_t kind = random.below(100);
  const std::string lease = fmt::format("ID: {}", random.below(3) * 2 - 1);
  if (kind < 28) {
    both(rpc::range, random.range());
  } else if (kind < 53) {
    both(rpc::put, random.put());
  } else if (kind < 58) {
    both(rpc::erase, random.erase());
  } else if (kind < 94) {
    both(rpc::txn, random.txn());
  } else if (kind < 97) {
    both(rpc::grant, lease + (random.one_in(8) ? " TTL: 9000000001" : " TTL: 5000"));
  } else if (kind < 98) {
    both(rpc::revoke, lease);
  } else {
    both(rpc::time_to_live, lease + " keys: true");
  }
}

TEST_P(SideBySide, random_requests_get_equal_replies_errors_and_watch_histories) {
  Wire our_watches(keelson.url());
  Wire their_watches(etcd.url());
  for (int round = 0; round < 8; ++round) {
    WatchLog our_log(our_watches);
    WatchLog their_log(their_watches);
    for (int step = 0; step < 500; ++step) {
      random_key_request();
      if (step % 40 != 0) continue;
      pb::WatchCreateRequest create = random.watch();
      if (random.one_in(2)) create.set_start_revision(random.revision());
      ASSERT_EQ(our_log.create(create), their_log.create(create)) << create.ShortDebugString();
    }

    pb::TxnRequest put_all;
    for (const std::string& key : RandomRequests::keys()) {
      put_all.add_success()->mutable_request_put()->set_key(key);
    }
    both(rpc::txn, put_all);
    both(rpc::erase, "key: '\\0' range_end: '\\0'");
    const auto& expected = their_log.read_through(random.head);
    const auto& actual = our_log.read_through(random.head);
    ASSERT_GT(expected.size(), 3);
    for (const auto& [id, history] : expected)
      ASSERT_EQ(actual.at(id), history) << "watcher " << id;
    // Only between rounds: what a lagging watcher makes of a compaction is a matter of timing.
    for (int i = 0; i < 3; ++i) both(rpc::compact, fmt::format("revision: {}", random.revision()));
  }
  EXPECT_GE(outcomes.size(), 11) << testing::PrintToString(outcomes);
}

void SideBySide::random_account_request() {
  const auto pick = [&](std::initializer_list<const char*> names) {
    return names.begin()[random.below(std::ssize(names))];
  };
  const auto fill = [&](std::string_view form) {
    return fmt::format(
        fmt::runtime(form), fmt::arg("user", pick({"root", "ann", "ann", "bob", ""})),
        fmt::arg("role", pick({"root", "r1", "r1", "r2", ""})),
        fmt::arg("keys", pick({"key: 'a'", "key: 'b' range_end: 'c'", "key: 'c' range_end: '\\0'",
                               "key: 'd' range_end: 'a'", "key: 'a/' range_end: 'b'"})),
        fmt::arg("type", random.below(3)));
  };
  const std::vector<std::function<void()>> requests = {
      [&] { both(rpc::user_add, fill("name: '{user}' password: 'p'")); },
      [&] { both(rpc::user_get, fill("name: '{user}'")); },
      [&] { both(rpc::grant_role, fill("user: '{user}' role: '{role}'")); },
      [&] { both(rpc::role_add, fill("name: '{role}'")); },
      [&] { both(rpc::role_get, fill("role: '{role}'")); },
      [&] {
        both(rpc::grant_permission, fill("name: '{role}' perm {{ {keys} permType: {type} }}"));
      },
      [&] { both(rpc::authenticate, fill("name: '{user}' password: 'p'")); },
      [&] { both(rpc::user_list), both(rpc::role_list), both(rpc::auth_status); },
      [&] { both(rpc::revoke_permission, fill("role: '{role}' {keys}")); },
      [&] { both(rpc::revoke_role, fill("name: '{user}' role: '{role}'")); },
      [&] { both(rpc::user_delete, fill("name: '{user}'")); },
      [&] { both(rpc::role_delete, fill("role: '{role}'")); }};
  // Those that take something away come last, and less often.
  requests[random.below(random.one_in(2) ? 8 : std::ssize(requests))]();
}

TEST_P(SideBySide, random_accounts_allow_and_refuse_the_same_requests) {
  const auto become = [&](const std::string& name) {
    for (Wire* wire : {&ours, &theirs}) {
      const auto reply = wire->call(rpc::authenticate, "password: 'p' name: '" + name + "'");
      wire->token = reply ? reply->token() : "";
    }
  };
  for (int step = 0; step < 100; ++step) random_account_request();
  both(rpc::auth_enable);
  become("root");
  both(rpc::user_add, "name: 'root' password: 'p'");
  both(rpc::grant_role, "user: 'root' role: 'root'");
  ASSERT_TRUE(both(rpc::auth_enable));
  for (int round = 0; round < 25; ++round) {
    become("root");
    for (int step = 0; step < 25; ++step) random_account_request();
    become("ann");
    for (int step = 0; step < 10; ++step) {
      // Of a request that is both malformed and forbidden, either fault may be the one reported.
      const std::string key = "key: '" + std::string(1, "abcd"[random.below(4)]) + "'";
      const std::string keys = key + (random.one_in(2) ? " range_end: 'e'" : "");
      const std::string previous = random.one_in(2) ? " prev_kv: true" : "";
      both(rpc::range, keys);
      both(rpc::put, key + previous);
      both(rpc::txn, fmt::format("failure {{ request_delete_range {{ {}{} }} }}", keys, previous));
    }
  }
  EXPECT_TRUE(outcomes.contains("7 etcdserver: permission denied"));
  EXPECT_GE(outcomes.size(), 12) << testing::PrintToString(outcomes);
}

TEST_P(SideBySide, locks_elections_and_edge_cases_get_equal_replies) {
  both(rpc::compact, "revision: -1");
  both(rpc::grant, "ID: 1 TTL: -5");
  both(rpc::revoke, "ID: 1");
  both(rpc::grant, "ID: 255 TTL: 5000");
  both(rpc::grant, "ID: -255 TTL: 5000");
  both(rpc::lock, "name: 'l' lease: 255");
  both(rpc::unlock, "key: 'l/ff'");
  both(rpc::lock, "name: 'l' lease: -255");
  both(rpc::leader, "name: 'e'");
  const auto won = both(rpc::campaign, "name: 'e' lease: 255 value: 'one'");
  const std::string leader = "leader {" + won.value().leader().ShortDebugString() + "}";
  both(rpc::campaign, "name: 'e' lease: 255 value: 'one'");
  both(rpc::proclaim, leader + " value: 'three'");
  both(rpc::leader, "name: 'e'");
  both(rpc::resign, leader);
  both(rpc::proclaim, leader + " value: 'late'");
  both(rpc::proclaim, "value: 'no leader'");
  both(rpc::member_remove, "ID: 5");
  both(rpc::alarm, "action: ACTIVATE alarm: NOSPACE memberID: 5");
  both(rpc::alarm);
  both(rpc::put, "key: 'a'");
  both(rpc::txn, "failure { request_put { key: 'a' } }");
  both(rpc::erase, "key: 'l/' range_end: 'l0'");
  for (const char* page : {"/health", "/health?exclude=NOSPACE", "/livez", "/readyz"}) {
    EXPECT_EQ(ours.page(page).body, theirs.page(page).body) << page;
  }
  both(rpc::alarm, "action: DEACTIVATE alarm: NOSPACE memberID: 5");
  both(rpc::alarm, "action: DEACTIVATE alarm: NOSPACE memberID: 5");

  pb::TxnRequest too_long;
  for (int i = 0; i < 12; ++i) too_long.add_compare()->set_key("a");
  both(rpc::txn, too_long);

  const auto json_from = [](Wire& wire) {
    auto reply =
        nlohmann::json::parse(wire.post("/v3/kv/txn", R"({"success":[{"request_put":{"key":"YQ"}},
        {"requestRange":{"key":"YQ=="}},{"request_txn":{}},{"request_delete_range":{"key":"eg=="}}]})")
                                  .body);
    reply.erase("header");
    return reply.dump();
  };
  EXPECT_EQ(json_from(ours), json_from(theirs));
}

}  // namespace
}  // namespace keelson::test
