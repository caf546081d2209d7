// The test plays the controllers of the targets and their Processes, and the machines.
#include "controllers/autoscaler/controller.h"

#include <gmock/gmock.h>

#include <set>

#include "controllers/autoscaler/kind.h"
#include "controllers/set/kind.h"
#include "controllers/testkit/testbed.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

using controllers::Json;
using controllers::type_of;
using process::Process;
using std::chrono::seconds;

class FakeMachines final : public reach::Reach {
 public:
  Result<reach::Outcome> run(const reach::Place& /*place*/,
                             const reach::Command& /*command*/) override {
    return fail(Code::unsupported, "an Autoscaler runs no command");
  }

  std::vector<Result<reach::CpuSample>> cpu(const std::vector<reach::Place>& places) override {
    ++calls;
    std::vector<Result<reach::CpuSample>> samples;
    for (const reach::Place& place : places) {
      reach::CpuSample& sample = totals[place.key.name];
      sample.at += seconds(10);
      sample.used +=
          std::chrono::round<std::chrono::microseconds>(seconds(10) * cores[place.key.name]);
      samples.emplace_back(sample);
      if (silent.contains(place.node)) samples.back() = fail(Code::unavailable, "it is silent");
    }
    return samples;
  }

  std::map<std::string, double> cores;
  std::map<std::string, reach::CpuSample> totals;
  std::set<std::string> silent;
  int calls = 0;
};

class AutoscalerTest : public testing::Test {
 protected:
  Json create(const resource::Type& type, const std::string& name, Json object) {
    object["metadata"].update({{"name", name}, {"namespace", "default"}});
    return must(Result<Json>(bed->client().create(type, std::move(object))));
  }
  static Json owned_by(const Json& owner) {
    return {{"ownerReferences", Json::array({{{"apiVersion", owner["apiVersion"]},
                                              {"kind", owner["kind"]},
                                              {"name", owner["metadata"]["name"]},
                                              {"uid", owner["metadata"]["uid"]}}})}};
  }

  void add_process(const std::string& name, double cores, const Json& metadata,
                   Json status = Json::object()) {
    machines->cores[name] = cores;
    create(type_of<Process>(), name,
           {{"metadata", metadata},
            {"spec", {{"command", {"true"}}, {"requests", {{"cpu", "500m"}}}}}});
    status.update(Json::parse(R"({"node": "far", "conditions": [{"type": "Ready", "status": "True",
        "reason": "Running", "observedGeneration": 1, "lastTransitionTime": "2026-01-01T00:00:00Z"}]})"));
    must(Result<Json>(bed->client().patch({type_of<Process>(), "default", name},
                                          {{"status", status}}, resource::Subresource::status)));
  }

  Json add_set(int replicas, double cores, const Json& metadata = Json::object()) {
    Json set = create(type_of<set::ProcessSet>(), "web",
                      {{"metadata", metadata},
                       {"spec", {{"replicas", replicas}, {"template", {{"command", {"true"}}}}}}});
    for (int i = 0; i < replicas; ++i) add_process(fmt::format("web-{}", i), cores, owned_by(set));
    return set;
  }

  // A user's kind, with its count in a place of its own.
  Json add_farm(int size, const std::string& selector = {}) {
    must(Result<Json>(bed->client().create(resource::types::definitions(), Json::parse(R"({
      "metadata": {"name": "farms.example.com"},
      "spec": {"group": "example.com", "scope": "Namespaced",
        "names": {"kind": "Farm", "plural": "farms"},
        "versions": [{"name": "v1", "served": true, "storage": true,
          "schema": {"openAPIV3Schema":
            {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
          "subresources": {"scale": {"specReplicasPath": ".spec.herd.size",
            "statusReplicasPath": ".status.size", "labelSelectorPath": ".spec.selector"}}}]}})"))));
    return create(farms, "web", {{"spec", {{"herd", {{"size", size}}}, {"selector", selector}}}});
  }

  void add_autoscaler(const char* more = "{}", const std::string& name = "web") {
    Json spec = {{"scaleTargetRef", {{"name", "web"}}}, {"maxReplicas", 20}};
    spec.merge_patch(Json::parse(more));
    create(type_of<autoscaler::Autoscaler>(), name, {{"spec", spec}});
    run_for(0);
  }

  void run_for(int time) { must(bed->run_for(seconds(time))); }
  int count(const resource::Type& type = type_of<set::ProcessSet>()) {
    return must(Result<Json>(
        bed->client().get({type, "default", "web"}, resource::Subresource::scale)))["spec"]
        .value("replicas", 0);
  }
  autoscaler::AutoscalerObject stored(const std::string& name = "web") {
    return must(bed->objects<autoscaler::Autoscaler>().get(name)).value();
  }

  const resource::Type farms{"example.com", "v1", "farms"};
  const std::shared_ptr<FakeMachines> machines = std::make_shared<FakeMachines>();
  const std::unique_ptr<controllers::Testbed> bed =
      must(controllers::Testbed::open({.controllers = [this] {
        return controllers::Controllers{autoscaler::make_controller(machines)};
      }}));
};

TEST_F(AutoscalerTest, grows_a_set_by_one_step_in_each_period) {
  add_set(2, 3.5);
  add_autoscaler();
  run_for(14);
  EXPECT_EQ(count(), 2);
  run_for(2);
  EXPECT_EQ(count(), 6);
  const autoscaler::Autoscaler::Status status = stored().status;
  EXPECT_EQ(status.cpu_percent, 700);
  EXPECT_EQ(status.reason, "StepLimited");
  EXPECT_TRUE(status.last_scale_time);
  EXPECT_TRUE(stored().is("Ready"));
  EXPECT_EQ(machines->calls, 2);
  run_for(15);
  EXPECT_EQ(count(), 12);
}

TEST_F(AutoscalerTest, shrinks_only_after_a_whole_window_that_a_restart_begins_anew) {
  add_set(4, 0.05);
  add_autoscaler();
  run_for(290);
  must(bed->restart());
  run_for(290);
  EXPECT_EQ(count(), 4);
  EXPECT_EQ(stored().status.reason, "Stabilizing");
  run_for(15);
  EXPECT_EQ(count(), 1);
}

TEST_F(AutoscalerTest, holds_while_it_cannot_measure_and_for_a_window_afterwards) {
  add_set(4, 0.05);
  add_autoscaler();
  machines->silent = {"far"};
  run_for(900);
  EXPECT_EQ(count(), 4);
  EXPECT_EQ(stored().conditions.at(0).message, "it is silent");
  machines->silent.clear();
  run_for(280);
  EXPECT_EQ(count(), 4);
  run_for(60);
  EXPECT_EQ(count(), 1);
}

TEST_F(AutoscalerTest, drops_a_sample_that_spans_a_restart) {
  add_set(1, 0.35);
  add_autoscaler();
  machines->totals["web-0"].run = "next";
  machines->totals["web-0"].used += seconds(100);
  run_for(15);
  EXPECT_EQ(count(), 1);
  EXPECT_EQ(stored().status.reason, "NoMeasurements");
}

TEST_F(AutoscalerTest, leaves_out_replicas_that_are_draining_or_warming_up) {
  const Json set = add_set(2, 0.35);
  Json draining = owned_by(set);
  draining["labels"][set::serving_label] = "false";
  add_process("web-2", 9, draining);
  add_process("web-3", 9, owned_by(set), {{"startTime", controllers::encode_fields(bed->now())}});
  add_autoscaler();
  run_for(15);
  EXPECT_EQ(stored().status.measured_replicas, 2);
  EXPECT_EQ(count(), 2);
  run_for(30);
  EXPECT_EQ(stored().status.measured_replicas, 3);
}

TEST_F(AutoscalerTest, scales_a_users_kind_by_its_selector) {
  add_farm(1, "herd in (a,b)");
  add_process("mine", 0.7, {{"labels", {{"herd", "a"}}}});
  add_process("theirs", 5, {{"labels", {{"herd", "c"}}}});
  add_autoscaler(R"({"scaleTargetRef": {"kind": "Farm"}})");
  run_for(15);
  EXPECT_EQ(count(farms), 2);
}

TEST_F(AutoscalerTest, scales_a_users_kind_that_owns_a_set) {
  add_set(2, 0.7, owned_by(add_farm(2)));
  add_autoscaler(R"({"scaleTargetRef": {"kind": "Farm", "apiVersion": "example.com/v1"}})");
  run_for(15);
  EXPECT_EQ(count(farms), 4);
  EXPECT_EQ(count(), 2);
}

TEST_F(AutoscalerTest, says_why_it_cannot_scale) {
  add_autoscaler();
  EXPECT_EQ(stored().status.reason, "TargetNotFound");
  add_autoscaler(R"({"scaleTargetRef": {"kind": "ConfigMap"}})", "map");
  EXPECT_EQ(stored("map").status.reason, "NotScalable");
  add_autoscaler(R"({"scaleTargetRef": {"kind": "Nope"}})", "nope");
  EXPECT_EQ(stored("nope").status.reason, "KindNotFound");
  add_set(0, 0);
  run_for(15);
  EXPECT_EQ(stored().status.reason, "Suspended");
  EXPECT_EQ(count(), 0);
  add_autoscaler("{}", "second");
  EXPECT_EQ(stored().status.reason, "SharedTarget");
  EXPECT_FALSE(stored("second").is("Ready"));
  EXPECT_THROW(add_autoscaler(R"({"minReplicas": 21})", "bad"), std::runtime_error);
}

TEST_F(AutoscalerTest, a_preview_shows_new_bounds_and_asks_no_machine) {
  add_set(4, 0.05);
  add_autoscaler();
  run_for(100);
  const int calls = machines->calls;
  autoscaler::AutoscalerObject proposed = stored();
  proposed.spec.min_replicas = 2;
  // By this spec a measurement is overdue, and the window may be forgotten.
  proposed.spec.period = seconds(1);
  proposed.spec.scale_down = autoscaler::Pace{.window = seconds(0)};
  ++proposed.metadata.generation;
  const auto preview = must(bed->runtime().preview({.objects = {encode(proposed).to_json()}}));
  ASSERT_EQ(preview.steps.size(), 1);
  EXPECT_THAT(preview.steps[0].description, testing::HasSubstr("default/web from 4 to 2"));
  EXPECT_EQ(machines->calls, calls);
  run_for(30);
  EXPECT_EQ(count(), 4);
}

}  // namespace
}  // namespace keelson::test
