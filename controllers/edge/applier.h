// controllers/edge/applier.h: keeps a site's store as its mailbox says, and says how that went.
//
// It writes only objects that carry its Mark, each guarded by the revision at which it read them.
// It removes one only if a whole mailbox lacks it, and the hub has sent that mailbox since this
// start: a saved one may be older than a store that was restored beside it.
#pragma once
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "controllers/edge/copy.h"
#include "controllers/edge/link.h"
#include "controllers/placement/alarm.h"
#include "controllers/placement/mirror.h"

namespace keelson::edge {

// For one thread. The client must outlive it.
class Applier {
 public:
  enum class Source { disk, hub };

  // `wake` is called on any thread when `work` has more to do.
  Applier(resource::Client& client, std::function<void()> wake)
      : client_(client), wake_(std::move(wake)) {}

  void want(placement::Contents contents, Source source);
  // Empty while there is no mailbox. After a failure, call it again later; until that succeeds,
  // `reports` vouches for nothing.
  [[nodiscard]] Result<std::optional<ReportChanges>> work();
  [[nodiscard]] placement::Instant next_work() const;
  [[nodiscard]] const std::map<std::string, placement::Report>& reports() const { return reports_; }

 private:
  // In the order in which they are done.
  enum class Phase { removals, containers, settings, others, container_removals };

  // One object's turn. It has either a write to make, or its report already.
  struct Job {
    std::string key;
    std::shared_ptr<const placement::Parcel> parcel;  // Null if it has left the mailbox.
    placement::Envelope envelope;
    const resource::KindInfo* kind = nullptr;
    Json live;
    std::optional<resource::Write> write;
    std::optional<placement::Report> report;
  };

  [[nodiscard]] Result<std::optional<ReportChanges>> catch_up();
  [[nodiscard]] Result<> follow_store();
  void notice(const resource::KindInfo& kind, const Json& object, bool gone);
  [[nodiscard]] Phase phase_of(const std::string& key) const;
  [[nodiscard]] Result<> run_phase(Phase phase);
  void run_jobs(std::vector<Job>& jobs);
  [[nodiscard]] Result<> measure(Job& job);
  [[nodiscard]] bool is_delivered(const Job& job) const;
  [[nodiscard]] Result<> plan_copy(Job& job);
  [[nodiscard]] Result<> plan_removal(Job& job);
  [[nodiscard]] Result<> leave_count_to_autoscaler(const Job& job, Json& copy);
  void take_outcome(Job& job, const resource::Reply<resource::Written>& outcome);
  [[nodiscard]] bool should_replace(const Job& job);
  void finish(Job& job);

  resource::Client& client_;
  const std::function<void()> wake_;
  std::optional<placement::Mirror> mirror_;
  std::vector<resource::KindInfo> kinds_;

  std::optional<placement::Contents> contents_;
  bool may_remove_ = false;
  // The uid of each copy, which keeps it ours if an edit takes its Mark away.
  std::map<std::string, std::string> delivered_;
  std::set<std::string> due_;
  std::set<std::string> failing_;
  std::set<std::string> kept_;
  int setbacks_ = 0;
  placement::Instant retry_at_ = placement::never;
  std::map<std::string, placement::Report> reports_;
  ReportChanges changes_;
};

// The hub that the objects in a store came from. Empty if none did.
[[nodiscard]] Result<std::string> hub_of_copies(resource::Client& client);

}  // namespace keelson::edge
