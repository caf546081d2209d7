// controllers/hub/statuses.h: stores the status of cluster-scoped objects where it differs, without
// waiting for the disk.
#pragma once
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "api/resource/client.h"
#include "controllers/hub/verdicts.h"
#include "controllers/placement/alarm.h"

namespace keelson::hub {

// For one thread. The client must outlive it, but the writes in flight need not end before it does.
class Statuses {
 public:
  enum class Outcome {
    stored,   // Nothing differs.
    writing,  // This call began a write.
    waiting,  // An earlier write is in flight, or has just failed. Ask again later.
  };

  explicit Statuses(resource::Client& client) : client_(client) {}

  // What the store holds. False if that is known already, as what was last written.
  bool observe(const resource::Type& type, const Json& object, bool gone);
  void clear() { entries_.clear(); }
  [[nodiscard]] Outcome store(const resource::Type& type, const std::string& name, Verdict verdict,
                              Revision term);

 private:
  struct Flight;
  struct Entry {
    std::string uid;
    Json status;
    std::shared_ptr<Flight> flight;
    Revision version;
    placement::Instant retry_at;
  };

  // False if it is still in flight.
  static bool land(Entry& entry);

  resource::Client& client_;
  std::map<std::pair<std::string, std::string>, Entry> entries_;  // By plural and name.
};

}  // namespace keelson::hub
