// tests/tools/drill/check/rig.h: the load on a real server, with a place between them for faults.
#pragma once
#include <atomic>

#include "api/remote/remote_kv.h"
#include "tests/support/past/site.h"
#include "tests/support/peers.h"
#include "tools/drill/check/load.h"

namespace keelson::drill {

// Passes calls on, through whichever faults are set. Set them before the load starts.
class FaultyKv final : public Kv {
 public:
  std::unique_ptr<Kv> real;
  std::function<void(const Range&, RangeOutcome&)> on_range;
  std::function<Result<Outcome>(Txn)> on_write;
  std::function<void(WatchUpdate&)> on_poll;

  Result<RangeOutcome> range(const Range& range) override {
    KEELSON_LET(outcome, real->range(range));
    if (on_range) on_range(range, outcome);
    return std::move(outcome);
  }
  Result<Outcome> commit(Txn txn) override {
    return on_write && !is_read_only(txn) ? on_write(std::move(txn)) : real->commit(std::move(txn));
  }
  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    KEELSON_LET(watcher, real->watch(std::move(spec), std::move(wake)));
    return std::make_unique<FaultyWatcher>(*this, std::move(watcher));
  }
  void commit(Txn txn, Done<Outcome> done) override { done(commit(std::move(txn))); }
  Result<> compact(Revision revision) override { return real->compact(revision); }
  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    return real->grant(id, ttl);
  }
  Result<Revision> revoke(LeaseId id) override { return real->revoke(id); }
  Result<Lease> renew(LeaseId id) override { return real->renew(id); }
  Result<Lease> lease(LeaseId id, bool with_keys) override { return real->lease(id, with_keys); }

 private:
  struct FaultyWatcher final : Watcher {
    FaultyWatcher(FaultyKv& owner, std::unique_ptr<Watcher> inner)
        : kv(owner), real(std::move(inner)) {}
    [[nodiscard]] Revision created() const override { return real->created(); }
    Result<WatchUpdate> poll(PollLimits limits) override {
      KEELSON_LET(update, real->poll(limits));
      if (kv.on_poll) kv.on_poll(update);
      return std::move(update);
    }
    FaultyKv& kv;
    std::unique_ptr<Watcher> real;
  };
};

class LoadRig : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  void serve(const std::vector<std::string>& flags = {}) {
    server.emplace(std::vector<std::string>{test::keelson_binary(), "etcd"}, data, flags);
    connect(test::must(net::Endpoint::parse(server->url())));
  }
  void connect(const net::Endpoint& endpoint) {
    kv.real = test::must(
        remote::make_kv({.endpoints = {endpoint}, .request_timeout = std::chrono::seconds(1)}));
  }
  void start_load() { load = test::must(Load::start(kv, options, history)); }

  void await_writes(int64_t more = 40) {
    const int64_t goal = load->acknowledged() + more;
    ASSERT_TRUE(test::eventually([&] { return load->acknowledged() >= goal; }));
  }
  void await_count(const std::string& what, int64_t more) {
    const int64_t goal = history.round().counts[what] + more;
    ASSERT_TRUE(test::eventually([&] { return history.round().counts[what] >= goal; }));
  }
  void keelson(std::vector<std::string> words) {
    words.insert(words.begin(), test::keelson_binary());
    words.insert(words.end(), {"--data-dir", data});
    test::run_ok({words});
  }
  SavePoint save(const std::function<void()>& how) {
    const SavePoint point = load->begin_save();
    how();
    load->end_save(point);
    return point;
  }
  // Kills the server under load, calls `put_back`, and starts it again.
  void go_back(const Setback& setback, const std::function<void()>& put_back) {
    server->stop(SIGKILL);
    load->begin_going_back(setback);
    put_back();
    server->start();
    test::must(load->end_going_back());
  }

  // Finishes the load, and names the checkers that failed.
  Names failed() {
    load->finish();
    Names names;
    for (const Verdict& verdict : history.round().verdicts) {
      if (verdict.passed) continue;
      names.push_back(verdict.name);
      said += fmt::format("{}: {}\n", verdict.name, verdict.summary);
      for (const std::string& fact : verdict.evidence) said += fmt::format("  {}\n", fact);
      EXPECT_LE(verdict.evidence.size(), 3) << said;
    }
    return names;
  }

  test::ScratchDir scratch;
  Path data = scratch / "data";
  Path backup = scratch / "backup.db";
  std::optional<test::EtcdServer> server;
  FaultyKv kv;
  std::atomic<bool> armed = false;  // For a fault that strikes once.
  LoadOptions options{.seed = test::seed(), .rate = 300};
  History history{options.seed};
  std::string said;
  std::unique_ptr<Load> load;
};

}  // namespace keelson::drill
