#include "controllers/autoscaler/kind.h"

namespace keelson::autoscaler {
namespace {

constexpr int most_replicas = 100'000;
constexpr int most_percent = 100'000;
constexpr int longest_seconds = 3600;
constexpr int longest_window_seconds = 24 * 3600;
constexpr int longest_name_bytes = 253;
constexpr int most_selector_labels = 64;

}  // namespace

void TargetRef::fields(Fields& field) {
  field("apiVersion", api_version)
      .max(longest_name_bytes)
      .doc("Needed only if two groups have a kind of that name.");
  field("kind", kind).min(1).max(longest_name_bytes).doc("Any kind with a scale subresource.");
  field("name", name)
      .required()
      .min(1)
      .max(longest_name_bytes)
      .doc("In the Autoscaler's namespace.");
}

void Pace::fields(Fields& field) {
  field("stabilizationWindowSeconds", window)
      .min(0)
      .max(longest_window_seconds)
      .doc("The count moves only as far as every period this far back has asked.");
  field("step", step).min(0).max(most_replicas).doc("The most replicas in one period; 0 is none.");
  field("stepPercent", step_percent)
      .min(0)
      .max(most_percent)
      .doc("The same as a share of the count, rounded up. With `step`, the larger counts.");
}

void Autoscaler::Spec::fields(Fields& field) {
  field("scaleTargetRef", target).required().doc("The object whose replica count it sets.");
  field("selector", selector)
      .max(most_selector_labels)
      .doc("The labels of the Processes to measure. By default, the target's own Processes.");
  field("minReplicas", min_replicas)
      .min(1)
      .max(most_replicas)
      .doc("The lowest count that it sets.");
  field("maxReplicas", max_replicas).required().min(1).max(most_replicas).doc("The highest.");
  field("targetCPUUtilizationPercentage", target_percent)
      .min(1)
      .max(most_percent)
      .doc("Of the replicas' `requests.cpu`; of one core each if they request none.");
  field("tolerancePercent", tolerance_percent)
      .min(0)
      .max(100)
      .doc("Nothing changes while use is within this share of the target.");
  field("periodSeconds", period)
      .min(1)
      .max(longest_seconds)
      .doc("How often it measures and decides.");
  field("warmUpSeconds", warm_up)
      .min(0)
      .max(longest_seconds)
      .doc("A replica counts as not ready for this long after it starts.");
  field("scaleUp", scale_up).doc("By default no window, and 4 replicas or 100% in each period.");
  field("scaleDown", scale_down).doc("By default a window of 300 seconds, and no step limit.");
  field.rule("self.minReplicas <= self.maxReplicas", "minReplicas must not be above maxReplicas");
}

void Autoscaler::Status::fields(Fields& field) {
  field("currentReplicas", current_replicas).always().doc("The target's count when last read.");
  field("desiredReplicas", desired_replicas).always().doc("The count that it chose.");
  field("measuredReplicas", measured_replicas).always().doc("Ready, and with a measurement.");
  field("currentCPUUtilizationPercentage", cpu_percent).doc("Of those, over the last period.");
  field("reason", reason).doc("Why it chose that count, in one word.");
  field("message", message).doc("The same, with the figures.");
  field("lastScaleTime", last_scale_time).doc("When it last changed the count.");
}

controllers::Kind Autoscaler::kind() {
  return {.group = "keelson.dev",
          .name = "Autoscaler",
          .doc = "A replica count that follows CPU use.",
          .categories = {"all"},
          .columns = {{"Target", ".spec.scaleTargetRef.name"},
                      {"CPU%", ".status.currentCPUUtilizationPercentage", "integer"},
                      {"Goal%", ".spec.targetCPUUtilizationPercentage", "integer"},
                      {"Min", ".spec.minReplicas", "integer"},
                      {"Max", ".spec.maxReplicas", "integer"},
                      {"Replicas", ".status.desiredReplicas", "integer"},
                      {"Reason", ".status.reason"},
                      {"Age", ".metadata.creationTimestamp", "date"},
                      {"Message", ".status.message", "string", true}}};
}

}  // namespace keelson::autoscaler
