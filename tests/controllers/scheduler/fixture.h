// tests/controllers/scheduler/fixture.h: a real leader and store, on a fake clock, with nodes that
// the test plays by hand.
#pragma once
#include <gmock/gmock.h>

#include <map>
#include <memory>
#include <set>
#include <string>

#include "controllers/process/kind.h"
#include "controllers/runtime/runtime.h"
#include "controllers/runtime/typed_client.h"
#include "controllers/scheduler/scheduler.h"
#include "controllers/testkit/scratch_store.h"
#include "controllers/volume/kind.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"

namespace keelson::scheduler {

using controllers::Json;
using process::Process;
using process::ProcessObject;
using std::chrono::seconds;
using test::must;
using testing::HasSubstr;

class Leader : public testing::Test {
 protected:
  struct Machine {
    node::Facts facts = {"10.0.0.1", {1000, 1 << 30}, {}};
    std::string id = "machine";
    std::string boot = "boot";
    std::map<std::string, bool> holds;  // Each with whether it is fenced.
    int64_t highest_token = 0;
    bool is_cut_off = false;
    node::Answer last;
  };

  Leader() { restart(); }
  ~Leader() override { stop(); }

  void stop() {
    runtime.reset();
    if (scheduler) scheduler->stop();
  }
  // Also a failover, if the store is shared.
  void restart() {
    stop();
    leadership = leader::sole_leadership(*clock);
    clock->advance(start_takes);
    SchedulerOptions options{.timing = timing, .leadership = leadership.get(), .clock = clock};
    if (own) {
      options.own = own;
      options.local_node = own->name;
      options.data_dir = data_dir;
      options.is_reachable = is_reachable;
    }
    scheduler = must(Scheduler::create(std::move(options)));
    runtime = must(controllers::Runtime::create(
        scheduler->controllers(),
        {.mode = controllers::RuntimeOptions::Mode::manual, .clock = clock}));
    if (!store)
      store =
          must(controllers::ScratchStore::open({.builtin_definitions = runtime->definitions()}));
    scheduler->start(store->client());
    must(runtime->start(store->client()));
    settle();
  }
  void restore(int backup) {
    stop();
    must(store->restore(backup));
    restart();
  }
  // Starts afresh as a server with the embedded store, whose own node is "server".
  void embed() {
    stop();
    store.reset();
    own = OwnNode{"server", "machine", machines["server"].facts};
    restart();
    beat("server");
  }

  void settle() {
    constexpr int max_turns = 100'000;
    for (int turns = 0; must(runtime->turn()); ++turns) {
      if (turns == max_turns) throw std::runtime_error("the controllers never come to rest");
    }
  }
  // Each machine that is not cut off sends its heartbeats.
  void pass(seconds time) {
    for (seconds gone{}; gone < time; gone += seconds(1)) {
      clock->advance(seconds(1));
      for (const auto& [name, machine] : machines) {
        if (!machine.is_cut_off) send_report(name);
      }
      settle();
    }
  }

  node::Message message_of(const std::string& name) {
    return {
        .node = name, .machine = machines[name].id, .boot = machines[name].boot, .stamp = ++stamp};
  }
  node::Message report_of(const std::string& name) {
    node::Message message = message_of(name);
    const Machine& machine = machines[name];
    message.report = {machine.facts, {}, machine.highest_token};
    for (const auto& [held, fenced] : machine.holds)
      message.report->holds.push_back({"default", held, fenced});
    return message;
  }
  void send_report(const std::string& name) {
    machines[name].last = must(scheduler->answer(report_of(name)));
  }
  const node::Answer& beat(const std::string& name) {
    send_report(name);
    // A new Node is stored in the background.
    EXPECT_TRUE(test::eventually([&] { return must(nodes().get(name)).has_value(); }));
    settle();
    return machines[name].last;
  }
  void join(std::initializer_list<const char*> names) {
    for (const char* name : names) beat(name);
  }

  node::Answer claim(const std::string& node, const std::string& name) {
    const ProcessObject process = get(name);
    node::Message message = message_of(node);
    message.claim = {"default", name, process.status.fenced};
    message.version = process.metadata.version.value;
    node::Answer answer = must(scheduler->answer(message));
    if (answer.refusal.empty()) machines[node].holds[name] = process.status.fenced;
    return answer;
  }
  // As its node would. Returns the token.
  int64_t start(const std::string& name) {
    const node::Answer answer = claim(where(name), name);
    if (!answer.refusal.empty()) throw std::runtime_error(name + " may not start: " + answer.why);
    const Json ready = {{"type", "Ready"},
                        {"status", "True"},
                        {"reason", "Running"},
                        {"observedGeneration", get(name).metadata.generation}};
    patch_status(name, {{"phase", "Running"},
                        {"specHash", process::spec_hash(get(name).spec)},
                        {"fencingToken", answer.token},
                        {"conditions", Json::array({ready})}});
    return answer.token;
  }
  void hand_over(const std::string& name) {
    const std::string node = where(name);
    machines[node].holds.erase(name);
    beat(node);
    patch_status(name, {{"node", nullptr}, {"phase", "Pending"}, {"conditions", nullptr}});
  }
  void patch_status(const std::string& name, Json status) {
    const auto patched = store->client().patch(ref_of(name), {{"status", std::move(status)}},
                                               resource::Subresource::status);
    if (!patched) throw std::runtime_error(patched.error().message);
    settle();
  }
  void erase_by_force(const std::string& name) {
    must(processes().remove(name));
    must(processes().update(name, [](ProcessObject& now) { now.metadata.finalizers.clear(); }));
    settle();
  }
  static resource::Ref ref_of(const std::string& name) {
    return {controllers::type_of<Process>(), "default", name};
  }

  static ProcessObject sketch(const std::string& name, Process::Spec spec = {},
                              const std::string& set = {}) {
    spec.command = {"true"};
    ProcessObject process(name, std::move(spec));
    process.metadata.ns = "default";
    if (!set.empty()) process.metadata.labels[process::spread_label] = set;
    return process;
  }
  void declare(const std::string& name, Process::Spec spec = {}, const std::string& set = {}) {
    must(processes().create(sketch(name, std::move(spec), set)));
    settle();
  }
  void order(const std::string& name, node::Node::Spec spec) {
    must(nodes().update(name, [&](node::NodeObject& now) { now.spec = spec; }));
    settle();
  }

  controllers::TypedClient<Process> processes() {
    return controllers::TypedClient<Process>(store->client());
  }
  controllers::TypedClient<node::Node> nodes() {
    return controllers::TypedClient<node::Node>(store->client());
  }
  controllers::TypedClient<volume::Volume> volumes() {
    return controllers::TypedClient<volume::Volume>(store->client());
  }
  ProcessObject get(const std::string& name) { return must(processes().get(name)).value(); }
  std::string where(const std::string& name) { return get(name).status.node; }
  static controllers::Condition condition_of(const controllers::ResourceBase& object,
                                             const char* type = "Ready") {
    const auto* found = controllers::find_condition(object.conditions, type);
    return found != nullptr ? *found : controllers::Condition{};
  }
  std::string why(const std::string& name) { return condition_of(get(name)).message; }
  std::string reason(const std::string& name) { return condition_of(get(name)).reason; }
  controllers::Condition node_state(const std::string& name, const char* type = "Ready") {
    return condition_of(must(nodes().get(name)).value(), type);
  }

  node::Timing timing;
  const seconds lost_after = std::chrono::ceil<seconds>(timing.lost);
  std::optional<OwnNode> own;
  bool is_reachable = false;
  seconds start_takes{};
  test::ScratchDir scratch;
  Path data_dir = scratch / "data";
  std::map<std::string, Machine> machines;
  int64_t stamp = 0;
  const std::shared_ptr<test::FakeClock> clock = std::make_shared<test::FakeClock>();
  std::unique_ptr<leader::Leadership> leadership;
  std::unique_ptr<controllers::ScratchStore> store;
  std::shared_ptr<Scheduler> scheduler;
  std::unique_ptr<controllers::Runtime> runtime;
};

}  // namespace keelson::scheduler
