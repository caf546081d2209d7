// tools/drill/check/ledger.h (internal): takes what clients saw, in whatever order they tell it,
// and judges each thing as soon as every write before it is known.
//
// The store names the order of its commits, by revision. So linearizability needs no search: it is
// enough that this order agrees with the clients' clock, and that every answer agrees with it.
#pragma once
#include "tools/drill/check/chronicle.h"
#include "tools/drill/check/load.h"

namespace keelson::drill {

// The latest revision that a finished call has shown, and which call that was.
struct Witness {
  Revision revision;
  Elapsed at{};
  int64_t write = 0;  // Zero for a read.
};

// Callable from any thread.
class Ledger {
 public:
  Ledger(History& history, Findings& findings, Revision empty_at);

  [[nodiscard]] Witness latest() const;
  [[nodiscard]] Revision last_write() const;
  [[nodiscard]] int64_t acknowledged() const;
  [[nodiscard]] size_t in_doubt() const;
  // True while too much waits for a write in doubt. Clients should then start nothing new.
  [[nodiscard]] bool is_backlogged() const;

  // Call before the first try. Gives the write its id.
  void begin(LoadWrite& write);
  // The write has its revision.
  void commit(const LoadWrite& write);
  // The write will never commit, because its writer's receipt is not what it was.
  void lose(const LoadWrite& write, Violation violation);

  // `before` is `latest` from before the read was sent, and `head` the revision in its answer.
  void read(const Witness& before, Revision head, Glimpse glimpse);
  void compare(Checker checker, Glimpse glimpse);
  void deliver(Delivery delivery);

  [[nodiscard]] SavePoint begin_save();
  void end_save(SavePoint point);
  // Between these two no write or read is under way, and what watchers tell is ignored.
  void begin_going_back();
  void end_going_back(const Setback& setback, KeyState found, Revision revision);
  // Judges all that still waits.
  void close();

 private:
  struct Open {
    LoadWrite write;
    Witness before;
  };
  struct Save {
    Stretch stretch;
    bool is_known = true;
    Elapsed ended = Elapsed::max();
  };
  struct Given {
    Revision last;
    Elapsed from{};
    Elapsed until{};
  };

  void witness(const Witness& seen);
  void give_out(const LoadWrite& write);
  void advance();
  void advance_to(Revision horizon);
  void append(const LoadWrite& write);
  [[nodiscard]] std::vector<LoadWrite> unordered_writes() const;
  void judge_setback(const Setback& setback, const KeyState& found);

  History& history_;
  Findings& findings_;
  mutable std::mutex mutex_;

  Chronicle chronicle_;
  // After a write is lost or out of order nobody knows the true state, until the store goes back.
  bool is_known_ = true;
  bool going_back_ = false;
  Witness latest_;
  Revision last_write_;
  int64_t last_id_ = 0;
  int64_t acknowledged_ = 0;

  std::map<int64_t, Open> open_;
  std::map<Revision, LoadWrite> waiting_writes_;
  std::multimap<Revision, std::pair<Checker, Glimpse>> waiting_glimpses_;
  std::multimap<Revision, Delivery> waiting_deliveries_;

  std::vector<Save> saves_;
  std::vector<size_t> growing_saves_;
  std::deque<Stretch> archive_tails_;
  std::map<Revision, Given> given_;  // Runs of consecutive revisions, by their first.
};

}  // namespace keelson::drill
