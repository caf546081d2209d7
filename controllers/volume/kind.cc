#include "controllers/volume/kind.h"

namespace keelson::volume {
namespace {

constexpr int max_name_bytes = 253;
constexpr int max_path_bytes = 1024;

}  // namespace

const std::vector<std::string>& phase_names() {
  static const std::vector<std::string> names = {"New",      "Joining",  "Member",  "Parked",
                                                 "Draining", "Removing", "Removed", "Erased"};
  return names;
}

const std::string& name_of(Phase phase) { return phase_names().at(static_cast<size_t>(phase)); }

void Request::fields(Fields& field) {
  field("dataId", data_id).required().max(max_name_bytes).doc("Ignored unless the disk has this.");
  field("after", after).required().doc("Ignored unless the disk is at this serial.");
  field("phase", phase, phase_names()).always().doc("New replaces retired data.");
  field("drained", drained).doc("The drain hook has confirmed that nothing remains.");
  field("author", author).max(max_name_bytes).doc("Echoed in the status.");
}

void Volume::Spec::fields(Fields& field) {
  field("node", node)
      .max(max_name_bytes)
      .doc("The machine that holds it. By default, the one that its Process is first placed on.");
  field("directory", directory)
      .pattern("^/")
      .max(max_path_bytes)
      .doc("An existing directory to keep new data in. By default, in the data directory.");
  field("user", user)
      .max(max_name_bytes)
      .doc("The user of its Process, if not the server's: new data is kept where they can get.");
  field("request", request).doc("Written by a ProcessSet, to change the phase.");
  field.rule("!has(oldSelf.node) || (has(self.node) && self.node == oldSelf.node)",
             "a volume cannot move to another node");
}

void Volume::Status::fields(Fields& field) {
  field("path", path).doc("On its node. The Process gets it as KEELSON_VOLUME.");
  field("dataId", data_id).doc("Differs for each directory that it has had.");
  field("phase", phase, phase_names()).always().doc("Where its replica stands in its ProcessSet.");
  field("joined", joined).doc("Its replica has been a member.");
  field("drained", drained).doc("Its replica was drained, so its set may erase it.");
  field("missing", missing).doc("The node no longer has the data.");
  field("serial", serial).doc("Counts the changes of phase.");
  field("author", author).doc("Of the last request that took effect.");
  field("kept", kept).doc("The latest of its earlier directories that are still on disk.");
}

controllers::Kind Volume::kind() {
  return {.group = "keelson.dev",
          .name = "Volume",
          .doc = "A directory that outlives its Process. Deleting the object keeps the data.",
          .short_names = {"vol"},
          .columns = {{"Phase", ".status.phase"},
                      {"State", R"(.status.conditions[?(@.type=="Ready")].reason)"},
                      {"Node", ".spec.node"},
                      {"Path", ".status.path"},
                      {"Age", ".metadata.creationTimestamp", "date"}},
          .selectable_fields = {".spec.node"}};
}

bool awaits_answer(const VolumeObject& volume) {
  const std::optional<Request>& request = volume.spec.request;
  return request && request->data_id == volume.status.data_id &&
         request->after == volume.status.serial;
}

}  // namespace keelson::volume
