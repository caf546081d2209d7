// api/resource/write.h: a change to one object, and a Commit of several, as plain values. A plan
// can hold them, show them and send them later.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "api/resource/object.h"

namespace keelson::resource {

enum class Verb { create, update, json_patch, merge_patch, strategic_patch, apply, remove };

// `status` takes only the status of the body. `scale` reads and writes an autoscaling/v1 Scale.
// `finalize` takes only a Namespace's `spec.finalizers`.
enum class Subresource { none, status, scale, finalize };

enum class Propagation { background, foreground, orphan };

// What becomes of fields that the schema does not declare.
enum class UnknownFields { warn, refuse, ignore };

struct Write {
  Verb verb = Verb::create;
  Ref ref = {};    // the name is empty in a create with `generateName`
  Json body = {};  // the object or the patch. apiVersion and kind may be left out of an object.
  Subresource subresource = Subresource::none;
  std::string manager = {};  // owns the fields written; apply needs one, else it is the caller
  bool force = false;        // apply: take fields from other managers
  UnknownFields unknown_fields = UnknownFields::warn;
  std::optional<Propagation> propagation = {};  // remove: unset keeps the object's own finalizers

  // Preconditions, for any verb but create. `metadata.resourceVersion` and `metadata.uid` in the
  // body are preconditions too. With none, the write is made to the latest state.
  std::optional<Revision> if_version = {};
  std::string if_uid = {};
  bool needs_version = false;  // update: refuse it if it has no resource version

  // These take the namespace and name from the object.
  [[nodiscard]] static Write create(const Type& type, Json object);
  [[nodiscard]] static Write update(const Type& type, Json object);
  [[nodiscard]] static Write update_status(const Type& type, Json object);
  [[nodiscard]] static Write apply(const Type& type, Json config, std::string manager,
                                   bool force = false);
  [[nodiscard]] static Write patch(Ref ref, Json merge_patch,
                                   Subresource subresource = Subresource::none);
  [[nodiscard]] static Write remove(Ref ref, std::optional<Propagation> propagation = {});
};

// A condition on an object that the commit only reads.
struct Guard {
  Ref ref = {};
  std::optional<Revision> version = {};  // its resource version; Revision{0}: it must not exist
  std::string uid = {};                  // if set, it must exist with this uid

  [[nodiscard]] static Guard unchanged(const Type& type, const Json& object);
  [[nodiscard]] static Guard absent(Ref ref);
};

// All of the writes take effect at one revision, or none does. Each write sees those before it,
// so a commit can hold a Namespace or a definition and then objects in it, or an update and then
// a status update. Guards and preconditions refer to the state before the commit.
struct Commit {
  std::vector<Write> writes = {};
  std::vector<Guard> guards = {};
  bool dry_run = false;  // run every check, store nothing
  // If not zero, the commit is a `conflict` unless this term of leadership is still the latest.
  Revision term = {};
};

// Bounds on one Commit.
inline constexpr std::size_t max_commit_objects = 10'000;
inline constexpr std::size_t max_commit_bytes = std::size_t{64} << 20;

enum class Effect {
  unchanged,  // nothing was stored, and no watcher hears of it
  created,
  updated,  // includes a remove that finalizers hold up
  deleted,  // includes the write that takes away the last finalizer
};

struct Written {
  Effect effect = Effect::unchanged;
  Json object = {};  // as stored; once deleted, its last state
  // The revision of the event that watchers get; if `unchanged`, the object's resource version.
  Revision revision = {};
  std::vector<std::string> warnings = {};
};

}  // namespace keelson::resource
