// store/batch.h: the writes that will share one sync, each staged on top of those before it.
#pragma once
#include <absl/container/flat_hash_map.h>

#include "store/state.h"

namespace keelson::store {

// What stops a batch from taking more data.
struct Room {
  uint64_t quota_bytes = 0;
  const Error* disk_low = nullptr;
};

// For the thread that commits. Staging adds to the index at once, above the head, where readers do
// not look; everything else waits for `publish`.
class Batch {
 public:
  // `writes` must be empty, and outlive the staging.
  Batch(State& state, Writes& writes, Time time, Room room);

  // Reads what has been staged too.
  [[nodiscard]] const Reader& reader() const { return reader_; }
  [[nodiscard]] Revision head() const { return reader_.head; }
  [[nodiscard]] const Timeline& timeline() const { return reader_.epoch->timeline; }
  [[nodiscard]] bool has_lease(LeaseId id) const;
  [[nodiscard]] Result<> check_room(size_t bytes) const;

  // Events join the open revision, which the first of them opens.
  void put(std::string key, std::string value, LeaseId lease);
  void erase(std::string key);
  void close_revision();
  void abandon_revision();

  [[nodiscard]] Result<Lease> grant(LeaseId id, std::chrono::seconds ttl);
  [[nodiscard]] Result<Lease> renew(LeaseId id);
  [[nodiscard]] Result<Revision> revoke(LeaseId id);
  void expire(LeaseId id);
  void save_lease_clock();

  void start_run(Revision first);
  [[nodiscard]] Result<> compact(Revision revision);
  void change_settings(SettingChanges changes);
  void erase_record(Position position);

  // The write failed: takes the events out of the index.
  void roll_back();
  // It turned out to be on disk all the same: puts them back.
  void roll_forward();
  // The write is durable: lets readers see it. Returns null if the head did not move.
  std::shared_ptr<const Changes> publish();

 private:
  struct LeaseChange {
    bool ended = false;                 // The lease that had this id before the batch.
    std::optional<LeaseTerms> granted;  // The one that has it now.
  };

  Position next_position();
  void save_lease(LeaseId id, const LeaseTerms& terms);
  void change_timeline(absl::FunctionRef<void(Timeline&)> change);
  void publish_leases();

  State& state_;
  Writes& writes_;
  Time time_;
  Room room_;
  Reader reader_;
  bool timeline_changed_ = false;

  std::vector<Event> events_;
  std::vector<KeyState> earlier_;  // For each event, what it replaced.
  size_t closed_ = 0;              // The events before the open revision.
  uint64_t revisions_ = 0;
  uint64_t expired_ = 0;
  absl::flat_hash_map<int64_t, LeaseChange> leases_;
  absl::flat_hash_map<int64_t, std::vector<std::string>> attached_;  // Keys put, by lease.
  SettingChanges settings_;
};

}  // namespace keelson::store
