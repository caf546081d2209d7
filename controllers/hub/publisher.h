// controllers/hub/publisher.h: keeps the summaries up, and decides when statuses are stored.
//
// A thousand reports of one change make a few writes. While reports never stop changing, each
// Placement and StatusSummary is written at most four times a second.
#pragma once
#include <map>
#include <memory>
#include <set>
#include <string>

#include "controllers/hub/statuses.h"
#include "controllers/summary/table.h"

namespace keelson::hub {

// For one thread. The client and the sites must outlive it.
class Publisher {
 public:
  Publisher(resource::Client& client, const placement::Sites& sites)
      : sites_(sites), statuses_(client) {}

  // Before and after all objects are observed anew.
  void begin_snapshot();
  void end_snapshot();
  // Takes any object of the store.
  [[nodiscard]] Result<> observe(const resource::Type& type, const Json& object, bool gone);
  void fleet_changed() { placements_due_ = true; }
  void touch(const placement::Touches& touches);

  // Does a short slice of work. `fleet` is what the sites follow. Returns when to call it again.
  [[nodiscard]] placement::Instant work(const placement::Fleet& fleet, Revision term);

 private:
  struct Summary {
    int64_t generation = 0;
    Result<std::unique_ptr<summary::Table>> table;
    bool due = true;
    bool seen = true;
  };

  // True if there is more.
  bool advance_tables();
  [[nodiscard]] bool has_due() const;
  void publish_locations(Revision term);
  // True if it wrote anything.
  bool publish_totals(const placement::Fleet& fleet, Revision term);

  const placement::Sites& sites_;
  Statuses statuses_;
  std::map<std::string, Summary> summaries_;
  std::set<std::string> locations_due_;
  bool placements_due_ = false;
  placement::Instant next_round_;
  placement::Instant paid_until_;  // When the rounds so far would have ended at the steady rate.
};

}  // namespace keelson::hub
