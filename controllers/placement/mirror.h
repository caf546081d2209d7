// controllers/placement/mirror.h: follows many kinds at once, through states that the store has
// really been in.
//
// A controller's caches move one kind at a time. Between two of them, a commit that moves a
// workload from one Placement to another would look like its removal, and a thousand sites would
// act on that. So this reads all kinds at one revision, and holds each change back until every
// watch has passed it.
#pragma once
#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <vector>

#include "api/resource/client.h"
#include "controllers/runtime/object.h"

namespace keelson::placement {

using controllers::KindPtr;

struct Scope {
  std::function<bool(const resource::KindInfo&)> follows;
  bool metadata_only = false;
};

// Within one revision, namespaces come first.
using Visit = absl::FunctionRef<Result<>(const KindPtr& kind, resource::Json object, bool gone)>;

struct Snapshot {
  Revision revision;
  std::vector<KindPtr> kinds;  // The preferred version of each that is served, followed or not.
};

// Visits every object in scope, as it was at one recent revision. After a failure, what was visited
// is only a part.
[[nodiscard]] Result<Snapshot> read_snapshot(resource::Client& client, const Scope& scope,
                                             Visit visit);

// The latest revision.
[[nodiscard]] Result<Revision> read_head(resource::Client& client);

// For one thread. The client must outlive it.
class Mirror {
 public:
  // Visits a snapshot. `on_ready` says that `advance` has work, under the rules of `WatchOptions`.
  [[nodiscard]] static Result<Mirror> open(resource::Client& client, const Scope& scope,
                                           const std::function<void()>& on_ready, Visit visit);

  // Visits the changes up to a later revision, if there are any. After a failure, open another:
  // that also happens whenever a definition changes.
  [[nodiscard]] Result<> advance(Visit visit);
  [[nodiscard]] Revision position() const { return snapshot_.revision; }
  // Call `advance` again soon, without waiting for `on_ready`.
  [[nodiscard]] bool is_behind() const { return has_more_ || !held_.empty(); }
  [[nodiscard]] const std::vector<KindPtr>& kinds() const { return snapshot_.kinds; }

 private:
  struct Feed {
    KindPtr kind;
    std::unique_ptr<resource::Watch> watch;
  };
  struct Held {
    size_t feed;
    resource::Event event;
  };

  // Returns the revision that every watch has reached.
  [[nodiscard]] Result<Revision> poll();

  Snapshot snapshot_;
  std::vector<Feed> feeds_;
  std::vector<Held> held_;
  bool has_more_ = true;
};

}  // namespace keelson::placement
