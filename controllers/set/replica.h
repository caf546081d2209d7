// controllers/set/replica.h: one replica of a set: the objects that it should have, and what was
// seen of them. Pure.
#pragma once
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "controllers/set/kind.h"
#include "controllers/volume/kind.h"

namespace keelson::set {

using process::ProcessObject;
using volume::Phase;
using volume::VolumeObject;

struct Replica {
  int ordinal = 0;
  std::string name;
  std::shared_ptr<const ProcessObject> process;  // Null unless the set owns it.
  std::shared_ptr<const ProcessObject> foreign;  // Someone else's Process of that name.
  std::shared_ptr<const VolumeObject> volume;
  bool is_outdated = false;         // Its Process is not as the template has it.
  std::optional<Time> ready_since;  // Empty unless its Process is ready.

  // Empty until the volume's node has reported.
  [[nodiscard]] std::optional<Phase> phase() const;
  [[nodiscard]] bool is_retired() const;
  [[nodiscard]] bool has_joined() const;
  // It may hold data that the set as a whole needs.
  [[nodiscard]] bool is_enlisted() const;
  // It has a Process that is not on its way out.
  [[nodiscard]] bool is_live() const;
  [[nodiscard]] bool is_running() const;
  // Why it is not ready, for a person.
  [[nodiscard]] std::string trouble() const;
};

struct ReplicaName {
  std::string set;
  int ordinal = 0;
};
// The reverse of `replica_name`.
[[nodiscard]] std::optional<ReplicaName> parse_replica_name(std::string_view name);

// Whether the labels say that this is that replica of a set of that name, and nobody else owns it.
[[nodiscard]] bool is_labelled_for(const controllers::Metadata& object, const SetObject& set,
                                   int ordinal);
// Whether this very set has used the volume.
[[nodiscard]] bool is_claimed_by(const VolumeObject& volume, const SetObject& set);

[[nodiscard]] process::Process::Spec process_spec(const SetObject& set, int ordinal);
// Gives a replica's Process the set's labels, and takes away those that it gave before.
void label_process(controllers::Metadata& process, const SetObject& set, int ordinal, bool serving);
// Gives a Volume, new or not, what the set decides about it.
void claim_volume(VolumeObject& volume, const SetObject& set, int ordinal);

}  // namespace keelson::set
