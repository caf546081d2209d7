#include "store/archive/feed.h"

namespace keelson::archive {
namespace {

constexpr size_t max_held_bytes = size_t{32} << 20;
constexpr size_t feed_read_bytes = size_t{1} << 20;

}  // namespace

Feed::Feed(Store& store) : store_(store) {
  subscription_ = store.subscribe([this](const auto& changes) { hold(changes); });
}

Result<std::shared_ptr<const Changes>> Feed::after(Revision cursor) {
  forget_through(cursor);
  {
    const std::lock_guard lock(mutex_);
    if (!held_.empty() && held_.front().after <= cursor) return held_.front().changes;
  }
  KEELSON_LET(changes, store_.changes(cursor.next(), KeyRange::all(), feed_read_bytes));
  return std::make_shared<const Changes>(std::move(changes));
}

void Feed::forget_through(Revision cursor) {
  std::vector<std::shared_ptr<const Changes>> spent;  // Freed with no commit waiting for the lock.
  const std::lock_guard lock(mutex_);
  while (!held_.empty() && held_.front().changes->through <= cursor) {
    spent.push_back(held_.front().changes);
    drop_oldest();
  }
}

void Feed::hold(const std::shared_ptr<const Changes>& changes) {
  size_t bytes = sizeof(Held) + sizeof(Changes);
  for (const Event& event : changes->events) {
    bytes += sizeof(Event) + event.entry.key.size() + event.entry.value.size();
  }
  const std::lock_guard lock(mutex_);
  const Revision after = std::exchange(heard_, changes->through);
  if (!after || after == heard_) return;  // The first call only tells the head.
  held_.push_back({after, changes, bytes});
  bytes_ += bytes;
  while (bytes_ > max_held_bytes) drop_oldest();
}

void Feed::drop_oldest() {
  bytes_ -= held_.front().bytes;
  held_.pop_front();
}

}  // namespace keelson::archive
