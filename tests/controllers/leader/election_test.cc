// Instances in one process, on one store, whose calls a test can hold up as a freeze would.
#include "controllers/leader/election.h"

#include <condition_variable>
#include <future>
#include <random>
#include <thread>

#include "api/resource/keys.h"
#include "tests/controllers/support/widgets.h"
#include "tests/support/resource/fixture.h"

namespace keelson::leader {
namespace {

using namespace std::chrono_literals;
using controllers::Resource;
using controllers::Widget;
using test::eventually;
using test::must;

constexpr std::chrono::milliseconds timeout = 400ms;

// While it is frozen, a call waits just before it reaches the store.
class FreezingKv final : public Kv {
 public:
  explicit FreezingKv(Kv& real) : real_(real) {}

  void freeze(bool frozen) {
    const std::lock_guard lock(mutex_);
    frozen_ = frozen;
    thawed_.notify_all();
  }
  std::atomic<int> waiting = 0;

  Result<Outcome> commit(Txn txn) override { return passed().commit(std::move(txn)); }
  void commit(Txn txn, Done<Outcome> done) override {
    passed().commit(std::move(txn), std::move(done));
  }
  Result<RangeOutcome> range(const Range& range) override { return real_.range(range); }
  Result<> compact(Revision revision) override { return real_.compact(revision); }
  Result<Lease> grant(LeaseId id, std::chrono::seconds ttl) override {
    return real_.grant(id, ttl);
  }
  Result<Revision> revoke(LeaseId id) override { return real_.revoke(id); }
  Result<Lease> renew(LeaseId id) override { return real_.renew(id); }
  Result<Lease> lease(LeaseId id, bool with_keys) override { return real_.lease(id, with_keys); }
  Result<std::unique_ptr<Watcher>> watch(WatchSpec spec, Wake wake) override {
    return real_.watch(std::move(spec), std::move(wake));
  }

 private:
  Kv& passed() {
    std::unique_lock lock(mutex_);
    ++waiting;
    thawed_.wait(lock, [this] { return !frozen_; });
    --waiting;
    return real_;
  }

  Kv& real_;
  std::mutex mutex_;
  std::condition_variable thawed_;
  bool frozen_ = false;
};

struct Candidate {
  explicit Candidate(Kv& store, ElectionOptions options = {.timeout = timeout})
      : kv(store), election(Election::create(kv, std::move(options))) {}
  ~Candidate() { kv.freeze(false); }
  Candidate(const Candidate&) = delete;
  Candidate& operator=(const Candidate&) = delete;

  void stand(const std::string& name, const std::string& place = "") const {
    must(election->join({name, "https://" + name}, place));
    election->stand();
  }
  [[nodiscard]] bool comes_to_lead() const {
    return eventually([this] { return election->term().has_value(); });
  }

  FreezingKv kv;
  std::unique_ptr<Election> election;
};

using Elections = test::ResourceTest;

TEST_F(Elections, terms_never_overlap_and_their_numbers_rise) {
  std::deque<Candidate> all;
  for (const char* name : {"a", "b", "c"}) all.emplace_back(*kv).stand(name);
  std::mt19937_64 random(test::seed());
  Revision latest;
  int terms = 0;
  auto next_change = std::chrono::steady_clock::now();
  const auto deadline = next_change + 2min;
  while (terms < 6) {
    const auto now = std::chrono::steady_clock::now();
    ASSERT_LT(now, deadline);
    // An overlap shows as an older term that is still believed in after a newer one has been seen.
    for (Candidate& candidate : all) {
      const std::optional<Term> term = candidate.election->term();
      if (!term) continue;
      ASSERT_GE(term->number, latest);
      terms += std::exchange(latest, term->number) != term->number ? 1 : 0;
    }
    if (now >= next_change) {
      for (Candidate& candidate : all)
        candidate.kv.freeze(candidate.election->term() || random() % 4 == 0);
      next_change = now + timeout * (2 + random() % 14) / 8;
    }
    std::this_thread::sleep_for(200us);
  }
}

TEST_F(Elections, a_pulse_that_arrives_first_keeps_the_place) {
  Candidate first(*kv, {.timeout = 1min});
  first.stand("first");
  const std::optional<Term> term = first.election->term();
  ASSERT_TRUE(term);
  const Candidate second(*kv, {.timeout = 1min});
  second.stand("second");
  EXPECT_EQ(second.election->term(), std::nullopt);
  EXPECT_EQ(second.election->leader(), (Instance{"first", "https://first"}));
  EXPECT_THAT(second.election->others(), testing::ElementsAre(Instance{"first", "https://first"}));

  // One that leaves in good order is not waited for.
  first.election->leave();
  EXPECT_EQ(first.election->term(), std::nullopt);
  second.election->stand();
  ASSERT_TRUE(second.election->term());
  EXPECT_GT(second.election->term()->number, term->number);
}

TEST_F(Elections, a_name_is_refused_while_another_lives_but_a_restart_does_not_wait) {
  Candidate first(*kv, {.timeout = 2s});
  first.stand("same", "here");
  const Candidate copy(*kv, {.timeout = 2s});
  EXPECT_EQ(test::code_of(copy.election->join({"same", ""}, "elsewhere")), Code::already_exists);
  copy.election->leave();

  first.kv.freeze(true);
  const Candidate restarted(*kv, {.timeout = 1min});
  restarted.stand("same", "here");
  EXPECT_TRUE(restarted.election->term());
}

TEST_F(Elections, a_change_is_awaited_until_each_other_has_it_or_knows_that_it_is_behind) {
  const ElectionOptions options{.timeout = timeout, .followed_key = "tokens"};
  const Candidate changer(*kv, options);
  Candidate other(*kv, options);
  changer.stand("changer");
  other.stand("other");
  for (const bool frozen : {false, true}) {
    ASSERT_TRUE(eventually([&] { return other.election->health().has_value(); }));
    other.kv.freeze(frozen);
    const Revision change = must(kv->commit(Txn{}.put("tokens", "new"))).revision;
    changer.election->await_others(change);
    EXPECT_EQ(test::code_of(other.election->health()), Code::unavailable);
    other.election->acknowledge(change);
  }
}

TEST_F(Elections, one_that_does_not_lead_keeps_nothing_of_deleted_objects) {
  open({.builtin_definitions = {controllers::definition_of<Widget>()}});
  std::atomic<int> plans = 0;
  std::atomic<int> forgotten = 0;
  const Candidate follower(*kv, {.timeout = 1min});
  const auto runtime = must(controllers::Runtime::create(
      {controllers::scripted({.plan = [&](const auto&, auto&) { ++plans; },
                              .forget = [&](const auto&) { ++forgotten; }})},
      {.mode = controllers::RuntimeOptions::Mode::manual, .leadership = follower.election.get()}));
  must(runtime->start(*client));
  const auto settle = [&] {
    while (must(runtime->turn())) {
    }
  };
  const controllers::TypedClient<Widget> widgets(*client);
  for (const char* name : {"kept", "deleted"}) must(widgets.create(Resource<Widget>(name, {})));
  settle();
  must(client->remove({controllers::type_of<Widget>(), "default", "deleted"}));
  settle();
  EXPECT_EQ(forgotten, 1);
  EXPECT_EQ(controllers::stats_of(*runtime).queued, 0);
  EXPECT_EQ(plans, 0);

  follower.stand("follower");
  runtime->begin_term();
  settle();
  EXPECT_GT(plans, 0);
}

// A controller that is caught by a freeze after its last look at the leadership.
TEST_F(Elections, a_deposed_leader_that_was_frozen_can_neither_write_nor_act) {
  open({.builtin_definitions = {controllers::definition_of<Widget>()}});
  FreezingKv writes(*kv);
  const auto own_registry = must(resource::Registry::open(
      writes, {.builtin_definitions = {controllers::definition_of<Widget>()}}));
  const auto own_client = own_registry->client();
  std::atomic<int> actions = 0;
  std::promise<void> thaw;
  std::atomic<bool> is_acting = false;
  const auto script = [&, thawed = thaw.get_future().share()](const Resource<Widget>& widget,
                                                              controllers::WidgetPlan& plan) {
    if (widget.spec.source == "write") plan.status.phase = "Written";
    if (widget.spec.source != "act") return;
    plan.act("Freeze", controllers::doing([&, thawed] {
               is_acting = true;
               thawed.wait();
             }));
    plan.act("Act", controllers::doing([&] { ++actions; }));
  };
  std::unique_ptr<controllers::Runtime> runtime;
  Candidate old(*kv, {.timeout = 2s, .on_change = [&] { runtime->begin_term(); }});
  runtime = must(controllers::Runtime::create({controllers::scripted({.plan = script})},
                                              {.leadership = old.election.get()}));
  must(runtime->start(*own_client));
  const controllers::TypedClient<Widget> widgets(*client);
  must(widgets.create(Resource<Widget>("acting", {.source = "act"})));
  EXPECT_FALSE(eventually([&] { return is_acting.load(); }, 100ms)) << "it does not lead yet";
  old.stand("old");
  EXPECT_TRUE(eventually([&] { return is_acting.load(); }));
  writes.freeze(true);
  must(widgets.create(Resource<Widget>("writing", {.source = "write"})));
  EXPECT_TRUE(eventually([&] { return writes.waiting > 0; }));
  old.kv.freeze(true);

  const Candidate successor(*kv, {.timeout = 2s});
  successor.stand("successor");
  EXPECT_TRUE(successor.comes_to_lead());
  writes.freeze(false);
  thaw.set_value();
  EXPECT_TRUE(eventually([&] { return controllers::stats_of(*runtime).running == 0; }));
  EXPECT_EQ(must(widgets.get("writing"))->status.phase, "");
  EXPECT_EQ(actions, 0);

  // In a term of its own it takes up both again.
  old.kv.freeze(false);
  successor.election->leave();
  EXPECT_TRUE(eventually(
      [&] { return actions > 0 && must(widgets.get("writing"))->status.phase == "Written"; }));
  old.election->leave();
  runtime.reset();
}

}  // namespace
}  // namespace keelson::leader
