// api/etcd/watch_stream.h: one Watch call, and the watchers that its client has made on it.
//
// Nothing is queued for a slow client: watchers are polled only when the connection asks for bytes.
// Events and progress leave through the same `pull`, so they cannot pass each other.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <deque>
#include <mutex>

#include "api/etcd/method.h"

namespace keelson::etcd {

// Runs on the loop. Other threads reach only its inbox.
class WatchStream final : public net::GrpcStream, public std::enable_shared_from_this<WatchStream> {
 public:
  using Request = pb::WatchRequest;
  using Reply = pb::WatchResponse;
  static constexpr bool takes_stream = true;

  WatchStream(Core& core, net::ExchangePtr exchange);

  void on_message(std::string_view message) override;
  net::GrpcPull pull(net::GrpcWriter& out) override;
  void close();

 private:
  using WatchId = int64_t;

  // The watchers that want polling.
  class Inbox {
   public:
    explicit Inbox(net::ExchangePtr exchange) : exchange_(std::move(exchange)) {}
    void add(WatchId id);
    void take(std::vector<WatchId>& ids);

   private:
    const net::ExchangePtr exchange_;
    std::mutex mutex_;
    std::vector<WatchId> ids_;
  };

  struct Slot {
    std::shared_ptr<Watcher> watcher;
    uint64_t serial = 0;  // Unlike an id, it is never used twice.
    KeyRange keys;
    Revision start;
    auth::Caller caller;
    uint64_t policy_version = 0;  // At which the caller was last found to have the right.
    bool fragments = false;
    bool notifies = false;
    bool had_events = false;  // Since the last tick.
    bool owes_notice = false;
    bool queued = false;
    bool in_history = false;  // A worker has the watcher.
  };

  // A progress request that is being answered: these watchers have yet to reach `revision`.
  struct Progress {
    Revision revision;
    std::vector<WatchId> behind;
  };

  [[nodiscard]] Reply reply_for(WatchId id, Revision revision = {}) const;
  // Ends a watcher that is compacted, or else has lost its right.
  [[nodiscard]] Reply last_reply(WatchId id, Revision compacted) const;
  void create(pb::WatchCreateRequest& request);
  [[nodiscard]] Result<Reply> add_watcher(pb::WatchCreateRequest& request);
  void cancel(WatchId id);
  void enqueue(WatchId id);
  void schedule_tick();
  void tick();

  // Writes what the watcher has, and says whether it has reached `up_to` or ended.
  bool deliver(WatchId id, Revision up_to, net::GrpcWriter& out);
  [[nodiscard]] bool still_allowed(Slot& slot) const;
  void read_history(WatchId id, Slot& slot);
  void resume(WatchId id, uint64_t serial);
  void begin_progress();
  void advance_progress(net::GrpcWriter& out);

  Core& core_;
  const net::ExchangePtr exchange_;
  Inbox inbox_;  // Outlives the watchers, which call it.
  absl::flat_hash_map<WatchId, Slot> slots_;
  WatchId next_id_ = 0;
  uint64_t next_serial_ = 0;
  std::deque<Reply> answers_;  // To creates and cancels, in the order of the requests.
  std::deque<WatchId> queue_;
  std::vector<WatchId> woken_;
  Reply head_;  // Reused for every reply that has events.
  size_t in_history_ = 0;
  Revision newest_created_;
  bool progress_requested_ = false;
  std::optional<Progress> progress_;
  bool ticking_ = false;
  std::optional<net::GrpcStatus> ending_;
};

}  // namespace keelson::etcd
