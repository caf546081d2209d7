// watch/fanout.h: puts each commit's events in the buffers of the watchers that want them.
#pragma once
#include <absl/container/node_hash_map.h>

#include <list>

#include "watch/hub.h"
#include "watch/match.h"
#include "watch/range_set.h"

namespace keelson::watch {

struct Group;

// One commit, which stays in memory while any inbox holds part of it.
struct Buffered {
  size_t bytes = 0;
  size_t holders = 0;
};

// The live side of one watcher.
struct Inbox {
  struct Item {
    std::shared_ptr<Match> match;
    std::shared_ptr<Buffered> commit;
  };

  Wake wake;
  bool woken = true;  // Since the last poll that left nothing waiting.
  std::vector<Item> items;
  size_t bytes = 0;
  // If set, the inbox overflowed: it takes nothing, and what it missed starts here.
  Revision dropped_from;

  Group* group = nullptr;
  size_t place = 0;                           // In its group.
  std::list<Inbox*>::iterator backlog_place;  // While it has items.

  void signal() {
    if (!std::exchange(woken, true)) wake();
  }
};

// Watchers that are alike, and so share each match.
struct Group : Interest {
  std::vector<Inbox*> inboxes;
  std::shared_ptr<Match> filling;
};

// The caller guards it, and all inboxes, with one mutex.
class Fanout {
 public:
  explicit Fanout(WatchHubOptions options) : options_(options) {}

  void add(Inbox& inbox, const Interest& interest);
  void remove(Inbox& inbox);
  void publish(const std::shared_ptr<const Changes>& changes);
  // Takes the first `count` items out of the inbox.
  void release(Inbox& inbox, size_t count);

  [[nodiscard]] Revision revision() const { return revision_; }
  [[nodiscard]] size_t buffered_bytes() const { return buffered_bytes_; }

 private:
  struct HashInterest {
    size_t operator()(const Interest& interest) const;
  };

  void deliver(Inbox& inbox, Inbox::Item item);
  void overflow(Inbox& inbox);

  WatchHubOptions options_;
  Revision revision_;
  absl::node_hash_map<Interest, Group, HashInterest> groups_;
  RangeSet ranges_;
  std::vector<Group*> matched_;
  std::list<Inbox*> backlog_;  // Inboxes with items, the longest unread first.
  size_t buffered_bytes_ = 0;
};

}  // namespace keelson::watch
