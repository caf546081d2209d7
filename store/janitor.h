// store/janitor.h: the store's background work: retention, removing compacted records, saving the
// index, and syncing the head mark.
#pragma once
#include "store/committer.h"

namespace keelson::store {

// Has a thread of its own. What it is given must outlive it.
class Janitor {
 public:
  Janitor(State& state, const StoreOptions& options, Committer& committer, CommitQueue& queue,
          Revision saved_index, uint64_t saved_changes);
  ~Janitor();

  // From any thread.
  void wake();
  [[nodiscard]] Result<> reclaim();

 private:
  struct DeadKey {
    std::string key;
    size_t versions = 0;
  };

  void serve();
  [[nodiscard]] Result<> tidy();
  [[nodiscard]] Result<> apply_retention();
  [[nodiscard]] Revision floor_by_age(const Reader& reader);
  [[nodiscard]] bool index_is_stale() const;
  [[nodiscard]] Result<> save();
  [[nodiscard]] Result<> sweep();
  [[nodiscard]] Result<> erase_records(std::span<const Position> positions);
  [[nodiscard]] Result<> give_back_space();

  State& state_;
  const StoreOptions& options_;
  Committer& committer_;
  CommitQueue& queue_;

  std::mutex work_mutex_;  // Held for each round of work; guards the next group.
  Revision saved_index_;
  uint64_t saved_changes_;
  std::chrono::steady_clock::time_point next_save_;
  std::optional<Time> aged_at_;
  Horizon swept_;
  uint64_t garbage_bytes_ = 0;  // Erased from RocksDB, and still taking space.

  std::mutex wake_mutex_;
  std::condition_variable woken_;
  bool has_news_ = false;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace keelson::store
