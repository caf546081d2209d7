// tools/drill/check/follower.h (internal): a client that lists and then watches, as an informer
// does, and lists again only when the store tells it to.
#pragma once
#include "tools/drill/check/callers.h"

namespace keelson::drill {

// Callable from any thread.
class LoadFollower {
 public:
  struct Habits {
    bool is_cache = false;  // Its copy of the keys is judged. Otherwise it often reconnects.
    // It is away while the store goes back, and returns when revisions have passed its cursor. A
    // client cannot then tell from the revisions alone that anything has happened.
    bool oversleeps = false;
  };

  LoadFollower(LoadStage& stage, std::string name, Habits habits);

  // Lists, connects or polls: whichever is due.
  void step();

  void begin_going_back(Setback::How how);
  // The store now has `state`, at `revision`. Call before the ledger hears of it, and `go_on`
  // after.
  void end_going_back(Setback::How how, const KeyState& state, Revision revision);
  void go_on();

  [[nodiscard]] bool is_asleep() const;
  void wake_up();
  [[nodiscard]] bool has_reached(Revision revision) const;
  // Reports it if it never did reach the last write. A cache is also compared with `last`.
  void finish(Revision last_write, const Glimpse& last);

 private:
  [[nodiscard]] bool sleeps() const;
  [[nodiscard]] Result<> connect();
  void poll();
  void take(const WatchUpdate& update);
  void on_compacted();
  void report_stale(const std::string& then);

  LoadStage& stage_;
  const std::string name_;
  const Habits habits_;
  mutable std::mutex mutex_;
  Dice dice_;

  std::atomic<bool> woken_ = false;
  std::unique_ptr<Watcher> watcher_;
  Revision cursor_;  // Zero if it must list.
  Revision
      judged_;  // The cursor; but after going back, no later than where the store went on from.
  KeyState copy_;

  bool held_ = false;
  bool away_ = false;
  bool may_be_cut_off_ = false;
  std::vector<std::string> lost_future_;  // Why it must be told to list again, if it must.
};

}  // namespace keelson::drill
