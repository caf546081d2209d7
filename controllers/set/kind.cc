#include "controllers/set/kind.h"

namespace keelson::set {
namespace {

constexpr int longest_seconds = 365 * 24 * 60 * 60;
constexpr int longest_name = 253;
constexpr int longest_path = 1024;
constexpr int most_labels = 64;
constexpr int largest_port_step = 1000;

}  // namespace

void Hook::fields(Fields& field) {
  field("command", command)
      .required()
      .min(1)
      .doc("Run with no shell, as the replica is. It must be safe to repeat and to interrupt.");
  field("timeoutSeconds", timeout)
      .min(1)
      .max(longest_seconds)
      .doc("Then it is killed, and tried again.");
}

void JoinHook::fields(Fields& field) {
  Hook::fields(field);
  field("when", when, {"Ready", "Running"})
      .doc("Running, for a replica that cannot become ready before it has joined.");
}

void BootstrapHook::fields(Fields& field) {
  JoinHook::fields(field);
  field("replicas", replicas)
      .min(1)
      .max(max_replicas)
      .doc("How many replicas found the set together. The others of them then run the join hook.");
}

void RemoveHook::fields(Fields& field) {
  Hook::fields(field);
  field("onPeer", on_peer).doc("Run it beside a replica that stays, if a removed member exits.");
}

void Drain::fields(Fields& field) {
  field("command", command)
      .min(1)
      .doc("Moves data off the replica, and prints how much remains. 0 is done.");
  field("handler", handler).min(1).max(longest_name).doc("Names a Drainer of the embedder's.");
  field("stallTimeoutSeconds", stall_timeout)
      .min(1)
      .max(longest_seconds)
      .doc("DrainStalled is reported once the amount has not fallen for this long.");
  field("periodSeconds", period)
      .min(1)
      .max(longest_seconds)
      .doc("The pause after a call that made no progress.");
  field("timeoutSeconds", timeout)
      .min(1)
      .max(longest_seconds)
      .doc("For one call. By default the stall timeout, and at least 30.");
  field.rule("has(self.command) != has(self.handler)", "set exactly one of command, handler");
}

void ReplicaStatus::fields(Fields& field) {
  field("name", name).doc("Of its Process and its Volume.");
  field("phase", phase).doc("Starting, Joining, Member, Draining, Removing, Stopping or Pruning.");
  field("ready", ready).doc("Its Process is Ready.");
}

void DrainStatus::fields(Fields& field) {
  field("replica", replica).doc("Its name.");
  field("remaining", remaining).doc("What the hook last reported.");
  field("lowest", lowest).doc("Only an amount below this one counts as progress.");
  field("lastProgressTime", last_progress).doc("When it last did, or the drain began.");
  field("readyRun", ready_run).doc("The start time of the last run that was seen to be ready.");
}

void ProcessSet::Spec::fields(Fields& field) {
  field("replicas", replicas).always().min(0).max(max_replicas);
  field("template", process)
      .required()
      .rule("!has(self.restartPolicy) || self.restartPolicy == 'Always'",
            "replicas are always restarted")
      .rule("!has(self.volume)", "each replica has a volume of its own")
      .doc("The spec of each replica's Process. A change rolls through them one at a time.");
  field("replicaLabels", replica_labels).max(most_labels).doc("More labels for each Process.");
  field("portStep", port_step)
      .min(0)
      .max(largest_port_step)
      .doc("Replica N gets each numbered port of the template plus N times this.");
  field("minReadySeconds", min_ready)
      .min(0)
      .max(longest_seconds)
      .doc("How long a replica that was updated or restarted must be ready to count as healthy.");
  field("volumeDirectory", volume_directory)
      .pattern("^/")
      .max(longest_path)
      .doc("An existing directory to keep new volumes in. By default, in the data directory.");
  field("pruneVolumes", prune_volumes).doc("Erase the volume of a replica that was drained.");
  field("bootstrap", bootstrap).doc("Forms the set from its first replicas.");
  field("join", join).doc("Makes a later replica a member.");
  field("drain", drain).doc("Empties a replica before it is removed.");
  field("undrain", undrain).doc("Puts a replica back in service when its drain is called off.");
  field("remove", remove).doc("Takes a drained replica out of the membership.");
}

void ProcessSet::Status::fields(Fields& field) {
  field("replicas", replicas).always().doc("Those that have a Process, leaving ones included.");
  field("runningReplicas", running_replicas).always().doc("Those whose program runs.");
  field("readyReplicas", ready_replicas).always().doc("Those that have joined, and are Ready.");
  field("updatedReplicas", updated_replicas).always().doc("Those with the present template.");
  field("members", members).doc("The phase of each replica.");
  field("drain", drain).doc("The drain that is under way.");
  field("forgotten", forgotten).doc("Volumes with a replica's data, on which nothing runs.");
}

controllers::Kind ProcessSet::kind() {
  return {
      .group = "keelson.dev",
      .name = "ProcessSet",
      .doc = "Numbered replicas of a Process, each with a Volume that outlives it.",
      .short_names = {"pset"},
      .categories = {"all"},
      .columns = {{"Desired", ".spec.replicas", "integer"},
                  {"Running", ".status.runningReplicas", "integer"},
                  {"Ready", ".status.readyReplicas", "integer"},
                  {"Updated", ".status.updatedReplicas", "integer"},
                  {"State", R"(.status.conditions[?(@.type=="Ready")].reason)"},
                  {"Age", ".metadata.creationTimestamp", "date"},
                  {"Message", R"(.status.conditions[?(@.type=="Ready")].message)", "string", true}},
      .scale = controllers::ScalePaths{}};
}

std::string replica_name(const std::string& set, int ordinal) {
  return fmt::format("{}-{}", set, ordinal);
}

}  // namespace keelson::set
