// tools/drill/replay/replica.h (internal): the scratch store that a history is fed into, with the
// planners on top of it. Its revisions are its own, and its keys have no leases, since the history
// says when each key went.
#pragma once
#include "api/kv/kv.h"
#include "api/resource/registry.h"
#include "controllers/runtime/runtime.h"
#include "store/archive/log.h"
#include "tools/drill/replay/replay.h"
#include "watch/hub.h"

namespace keelson::drill {

class RecordedClock;

// For one thread at a time.
class Replica {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Replica>> open(const Image& start,
                                                             const ReplayOptions& options);

  // The kinds that are served just now, as `kind_word` names them.
  [[nodiscard]] Result<std::vector<std::string>> kinds() const;
  // Plans for the commit, and then makes it. `corrupt` if it does not follow from the state.
  [[nodiscard]] Result<ReplayedRevision> apply(const archive::Record& record);
  // Returns the number of keys. `corrupt` if any differs.
  [[nodiscard]] Result<int64_t> compare(const Image& recorded) const;

 private:
  [[nodiscard]] Result<> start_planners(const ReplayOptions& options);
  [[nodiscard]] std::vector<controllers::PlannedStep> plan(const controllers::Proposal& proposal);

  std::vector<std::string> machine_controllers_;
  std::shared_ptr<RecordedClock> clock_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<Kv> kv_;
  std::unique_ptr<resource::Registry> registry_;
  std::unique_ptr<resource::Client> client_;
  std::shared_ptr<controllers::Runtime> planner_;  // Null if there are to be no plans.
};

}  // namespace keelson::drill
