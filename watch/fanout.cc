#include "watch/fanout.h"

#include <absl/hash/hash.h>

namespace keelson::watch {

size_t Fanout::HashInterest::operator()(const Interest& interest) const {
  return absl::HashOf(interest.key, interest.end);
}

void Fanout::add(Inbox& inbox, const Interest& interest) {
  const auto [entry, is_new] = groups_.try_emplace(interest, Group{interest});
  Group& group = entry->second;
  if (is_new) ranges_.add(group);
  inbox.group = &group;
  inbox.place = group.inboxes.size();
  group.inboxes.push_back(&inbox);
}

void Fanout::remove(Inbox& inbox) {
  release(inbox, inbox.items.size());
  Group& group = *inbox.group;
  group.inboxes.back()->place = inbox.place;
  group.inboxes[inbox.place] = group.inboxes.back();
  group.inboxes.pop_back();
  if (!group.inboxes.empty()) return;
  ranges_.remove(group);
  groups_.erase(groups_.find(group));
}

void Fanout::publish(const std::shared_ptr<const Changes>& changes) {
  revision_ = changes->through;
  if (groups_.empty()) return;
  size_t bytes = 0;
  for (const Event& event : changes->events) {
    bytes += size_in_memory(event);
    ranges_.find(event.entry.key, [&](KeyRange& range) {
      auto& group = static_cast<Group&>(range);
      if (!group.wants(event)) return;
      if (!group.filling) {
        group.filling = std::make_shared<Match>(changes);
        matched_.push_back(&group);
      }
      group.filling->add(event);
    });
  }
  if (matched_.empty()) return;

  // Make room first, so that even a commit larger than the bound reaches the readers that keep up.
  while (!backlog_.empty() && buffered_bytes_ + bytes > options_.total_buffer_bytes) {
    overflow(*backlog_.front());
  }
  const auto commit = std::make_shared<Buffered>(Buffered{bytes});
  for (Group* group : matched_) {
    const auto match = std::move(group->filling);
    for (Inbox* inbox : group->inboxes) deliver(*inbox, {match, commit});
  }
  matched_.clear();
}

void Fanout::deliver(Inbox& inbox, Inbox::Item item) {
  if (inbox.dropped_from) return;
  if (inbox.items.empty()) {
    inbox.backlog_place = backlog_.insert(backlog_.end(), &inbox);
  } else if (inbox.bytes + item.match->bytes() > options_.buffer_bytes) {
    return overflow(inbox);
  }
  if (item.commit->holders++ == 0) buffered_bytes_ += item.commit->bytes;
  inbox.bytes += item.match->bytes();
  inbox.items.push_back(std::move(item));
  inbox.signal();
}

void Fanout::overflow(Inbox& inbox) {
  inbox.dropped_from = inbox.items.front().match->first();
  release(inbox, inbox.items.size());
  inbox.items.shrink_to_fit();
}

void Fanout::release(Inbox& inbox, size_t count) {
  if (count == 0) return;
  const auto end = inbox.items.begin() + static_cast<ptrdiff_t>(count);
  for (auto item = inbox.items.begin(); item != end; ++item) {
    inbox.bytes -= item->match->bytes();
    if (--item->commit->holders == 0) buffered_bytes_ -= item->commit->bytes;
  }
  inbox.items.erase(inbox.items.begin(), end);
  if (inbox.items.empty()) backlog_.erase(inbox.backlog_place);
}

}  // namespace keelson::watch
