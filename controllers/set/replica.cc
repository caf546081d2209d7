#include "controllers/set/replica.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace keelson::set {
namespace {

// Names the labels that came from `replicaLabels`, so that they can be taken away again.
constexpr const char* given_labels_annotation = "keelson.dev/replica-labels";

bool has_label(const controllers::Metadata& object, const char* label, const std::string& value) {
  const auto found = object.labels.find(label);
  return found != object.labels.end() && found->second == value;
}

std::string complaint_of(const controllers::ResourceBase& object) {
  for (const char* type : {"Ready", "Reconciled"}) {
    const auto* condition = controllers::find_condition(object.conditions, type);
    if (condition != nullptr && condition->status == controllers::Condition::Status::no) {
      return condition->message.empty() ? condition->reason : condition->message;
    }
  }
  return {};
}

// A probe that names a port by its number follows that port.
void shift_probe(std::optional<process::Probe>& probe, const std::vector<process::Port>& ports,
                 int offset) {
  if (!probe || probe->exec) return;
  controllers::Json& port = probe->http ? probe->http->port : probe->tcp.value().port;
  if (std::ranges::any_of(ports, [&](const process::Port& one) { return port == one.port; })) {
    port = port.get<int>() + offset;
  }
}

}  // namespace

std::optional<Phase> Replica::phase() const {
  if (!volume || volume->status.data_id.empty()) return std::nullopt;
  return volume->status.phase;
}

bool Replica::is_retired() const { return volume::is_retired(phase().value_or(Phase::fresh)); }

bool Replica::has_joined() const { return volume && volume->status.joined && !is_retired(); }

bool Replica::is_enlisted() const {
  const Phase now = phase().value_or(Phase::fresh);
  return now != Phase::fresh && now != Phase::parked && !is_retired();
}

bool Replica::is_live() const { return process && !process->deleting(); }

bool Replica::is_running() const {
  return is_live() && process->status.phase == process::Phase::running &&
         process->observed_generation == process->metadata.generation;
}

std::string Replica::trouble() const {
  if (std::string text = volume ? complaint_of(*volume) : ""; !text.empty()) return text;
  if (!process) return "it has no Process";
  if (process->deleting()) return "it is stopping";
  if (ready_since) return "it has only just become ready";
  const std::string text = complaint_of(*process);
  return text.empty() ? "it is starting" : text;
}

std::optional<ReplicaName> parse_replica_name(std::string_view name) {
  const size_t dash = name.rfind('-');
  if (dash == std::string_view::npos) return std::nullopt;
  ReplicaName parts{std::string(name.substr(0, dash))};
  if (!absl::SimpleAtoi(std::string(name.substr(dash + 1)), &parts.ordinal) ||
      parts.ordinal >= max_replicas || replica_name(parts.set, parts.ordinal) != name) {
    return std::nullopt;
  }
  return parts;
}

bool is_labelled_for(const controllers::Metadata& object, const SetObject& set, int ordinal) {
  return has_label(object, set_label, set.metadata.name) &&
         has_label(object, ordinal_label, std::to_string(ordinal)) &&
         std::ranges::all_of(object.owners,
                             [&](const auto& owner) { return owner.uid == set.metadata.uid; });
}

bool is_claimed_by(const VolumeObject& volume, const SetObject& set) {
  return has_label(volume.metadata, set_uid_label, set.metadata.uid);
}

process::Process::Spec process_spec(const SetObject& set, int ordinal) {
  process::Process::Spec spec = set.spec.process;
  spec.volume = replica_name(set.metadata.name, ordinal);
  // First, so that the template's own can refer to them.
  const std::vector<process::Variable> given = {{"KEELSON_SET", set.metadata.name},
                                                {"KEELSON_ORDINAL", std::to_string(ordinal)}};
  for (const process::Variable& variable : given) {
    std::erase_if(spec.env, [&](const auto& one) { return one.name == variable.name; });
  }
  spec.env.insert(spec.env.begin(), given.begin(), given.end());

  const int offset = ordinal * set.spec.port_step;
  shift_probe(spec.readiness_probe, spec.ports, offset);
  shift_probe(spec.liveness_probe, spec.ports, offset);
  for (process::Port& port : spec.ports) {
    if (port.port != 0) port.port += offset;
  }
  return spec;
}

void label_process(controllers::Metadata& process, const SetObject& set, int ordinal,
                   bool serving) {
  if (const auto earlier = process.annotations.extract(given_labels_annotation)) {
    const std::vector<std::string> labels = absl::StrSplit(earlier.mapped(), ' ');
    for (const std::string& label : labels) process.labels.erase(label);
  }
  for (const auto& [label, value] : set.spec.replica_labels) {
    process.labels[label] = value;
    std::string& given = process.annotations[given_labels_annotation];
    given.append(given.empty() ? "" : " ").append(label);
  }
  process.labels[set_label] = set.metadata.name;
  process.labels[ordinal_label] = std::to_string(ordinal);
  process.labels.erase(serving_label);
  if (!serving) process.labels[serving_label] = "false";
}

void claim_volume(VolumeObject& volume, const SetObject& set, int ordinal) {
  volume.metadata.labels[set_label] = set.metadata.name;
  volume.metadata.labels[ordinal_label] = std::to_string(ordinal);
  volume.metadata.labels[set_uid_label] = set.metadata.uid;
  if (!set.spec.volume_directory.empty()) volume.spec.directory = set.spec.volume_directory;
  volume.spec.user = set.spec.process.user;
}

}  // namespace keelson::set
