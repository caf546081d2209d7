// controllers/set/census.h: turns the objects of one set into its replicas.
//
// It remembers what it has decoded and compared, so that a pass over a large set costs little more
// than the one replica that has changed.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "controllers/set/plan.h"

namespace keelson::set {

// For one thread at a time.
class Census {
 public:
  Census();

  // The objects are those with a replica's name, or with the set's label. Leaves `hosts` and
  // `attempt` empty.
  [[nodiscard]] Result<Measured> take(const SetObject& set,
                                      const std::vector<controllers::ObjectPtr>& processes,
                                      const std::vector<controllers::ObjectPtr>& volumes, Time now);

 private:
  struct Entry {
    controllers::ObjectPtr process_source;
    std::shared_ptr<const ProcessObject> process;
    bool is_outdated = false;
    std::optional<Time> ready_since;
    controllers::ObjectPtr volume_source;
    std::shared_ptr<const VolumeObject> volume;
    int64_t serial = 0;  // The last that its volume has shown.
  };

  [[nodiscard]] static Result<> see_process(const SetObject& set, int ordinal,
                                            const controllers::ObjectPtr& source, Time now,
                                            Entry& entry);
  [[nodiscard]] Result<> see_volume(const controllers::ObjectPtr& source, Entry& entry);

  std::map<int, Entry> entries_;
  controllers::Json shape_;  // The part of the spec that the Processes were compared with.
  std::string author_;
};

}  // namespace keelson::set
