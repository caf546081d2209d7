#include "bench/controllers/replica_controller.h"

#include <algorithm>

namespace keelson::bench {
namespace {

using controllers::Fields;
using controllers::Resource;
using Labels = std::map<std::string, std::string>;

struct Container {
  std::string name;
  std::string image;
  void fields(Fields& field) {
    field("name", name).required();
    field("image", image).required();
  }
};

struct Pod {
  static controllers::Kind kind() { return {.group = "bench.keelson.dev", .name = "Pod"}; }
  struct Spec {
    std::vector<Container> containers;
    void fields(Fields& field) { field("containers", containers).required().keyed_by("name"); }
  };
};

struct PodTemplate {
  struct Meta {
    Labels labels;
    void fields(Fields& field) { field("labels", labels); }
  };
  Meta metadata;
  Pod::Spec spec;
  void fields(Fields& field) {
    field("metadata", metadata);
    field("spec", spec).required();
  }
};

struct LabelMatch {
  Labels labels;
  void fields(Fields& field) { field("matchLabels", labels); }
};

struct ReplicaSet {
  static controllers::Kind kind() { return {.group = "bench.keelson.dev", .name = "ReplicaSet"}; }
  struct Spec {
    int replicas = 1;
    LabelMatch selector;
    PodTemplate pod;
    void fields(Fields& field) {
      field("replicas", replicas).min(0);
      field("selector", selector).required();
      field("template", pod).required();
    }
  };
  struct Status {
    int replicas = 0;
    void fields(Fields& field) { field("replicas", replicas); }
  };
};

using Pods = std::vector<Resource<Pod>>;

class ReplicaController final : public controllers::Controller<ReplicaSet, Pods> {
 public:
  ReplicaController() : Controller("replicas") {}

  void setup(controllers::Setup& setup) override { setup.owns<Pod>(); }

  Result<Pods> measure(const Subject& /*set*/, controllers::Context& context) override {
    return context.owned<Pod>();
  }

  void plan(const Subject& set, const Pods& pods, Plan& plan) const override {
    std::map<std::string, const Resource<Pod>*> spare;
    for (const Resource<Pod>& pod : pods) spare[pod.metadata.name] = &pod;
    plan.parallel([&] {
      for (int i = 0; i < set.spec.replicas; ++i) {
        const std::string name = fmt::format("{}-{}", set.metadata.name, i);
        if (spare.erase(name) > 0) continue;
        Resource<Pod> pod(name, set.spec.pod.spec);
        pod.metadata.labels = set.spec.pod.metadata.labels;
        plan.create(pod);
      }
      for (const auto& [name, pod] : spare) plan.remove(*pod);
    });
    plan.status.replicas = static_cast<int>(pods.size());
  }
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_replica_controller() {
  return std::make_shared<ReplicaController>();
}

}  // namespace keelson::bench
