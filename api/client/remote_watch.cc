#include "api/client/remote_watch.h"

#include <algorithm>
#include <condition_variable>
#include <iterator>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "api/resource/wire.h"
#include "api/schema/json_text.h"

namespace keelson::client {
namespace {

using resource::Reason;
using resource::Reply;
using Events = std::vector<resource::Event>;

// Past this much unread text the thread stops reading, and the server holds the rest back.
constexpr std::size_t max_unread_bytes = std::size_t{1} << 20;
constexpr std::chrono::milliseconds longest_patience = std::chrono::hours(24);

class RemoteWatch final : public resource::Watch {
 public:
  RemoteWatch(std::unique_ptr<net::ReplyStream> stream, resource::WatchOptions options)
      : stream_(std::move(stream)),
        on_ready_(std::move(options.on_ready)),
        progress_(options.after),
        reader_([this] { read_until_failure(); }) {}

  ~RemoteWatch() override { cancel(); }

  Reply<Events> next(std::chrono::milliseconds patience) override {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::min(patience, longest_patience),
                      [&] { return !unread_.empty() || failure_; });
    if (unread_.empty() && failure_) return fail(*failure_);
    for (const resource::Event& event : unread_) {
      // The first objects come in order of name, and say nothing of progress before their bookmark.
      if (progress_ || event.type == resource::EventType::bookmark) {
        progress_ = std::max(progress_, event.version);
      }
    }
    unread_bytes_ = 0;
    changed_.notify_all();
    return std::exchange(unread_, {});
  }

  [[nodiscard]] Revision progress() const override {
    const std::lock_guard lock(mutex_);
    return progress_;
  }

  void cancel() override {
    {
      const std::lock_guard lock(mutex_);
      failure_ = resource::Status(Reason::unavailable, "the watch was cancelled");
      unread_.clear();
    }
    changed_.notify_all();
    stream_->cancel();
  }

 private:
  struct Batch {
    Events events;
    std::size_t bytes = 0;
  };

  // A batch that is cut short is dropped, so that no commit is delivered in part.
  Reply<Batch> read_batch() {
    Batch batch;
    while (true) {
      const auto line = stream_->read_line();
      if (!line || !*line) {
        return resource::refuse(Reason::unavailable,
                                line ? "the server ended the watch" : line.error().message);
      }
      if ((*line)->empty()) return batch;
      KEELSON_LET(event, resource::wire::decode_event(schema::parse_text(**line)));
      batch.events.push_back(std::move(event));
      batch.bytes += (*line)->size();
    }
  }

  // Returns whether to go on.
  bool deliver(Reply<Batch> batch) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return unread_bytes_ < max_unread_bytes || failure_; });
    if (failure_) return false;
    if (batch) {
      std::ranges::move(batch->events, std::back_inserter(unread_));
      unread_bytes_ += batch->bytes;
    } else {
      failure_ = batch.error();
    }
    changed_.notify_all();
    return batch.has_value();
  }

  void read_until_failure() {
    for (bool open = true; open;) {
      open = deliver(read_batch());
      if (on_ready_) on_ready_();
    }
  }

  const std::unique_ptr<net::ReplyStream> stream_;
  const std::function<void()> on_ready_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Events unread_;
  std::size_t unread_bytes_ = 0;
  std::optional<resource::Status> failure_;
  Revision progress_;
  std::jthread reader_;  // Last, so that it is joined first.
};

}  // namespace

std::unique_ptr<resource::Watch> make_watch(std::unique_ptr<net::ReplyStream> stream,
                                            resource::WatchOptions options) {
  return std::make_unique<RemoteWatch>(std::move(stream), std::move(options));
}

}  // namespace keelson::client
