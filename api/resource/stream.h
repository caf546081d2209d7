// api/resource/stream.h: a watch on a selection, giving objects as text. Streams that follow the
// same keys in the same shape share one encoding of each event.
#pragma once

#include <absl/functional/function_ref.h>

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string_view>

#include "api/resource/catalog.h"
#include "api/resource/scan.h"

namespace keelson::resource {

struct StreamOptions {
  Shape shape = Shape::object;
  // With initial events, the state shown is at least this new. Without, the changes after it are
  // shown, and zero means from now on.
  Revision version = {};
  bool initial_events = false;
  bool mark_end_of_initial_events = false;
  // For a reader that may have seen only a part of the commit at `version`: if that commit has
  // several events for this stream, they are shown again. Ignored with initial events.
  bool repeat_shared_version = false;
  Wake wake = {};  // as for a Watcher
};

// For one thread at a time, which may have to wait for the disk. The Kv must outlive it.
class Stream {
 public:
  // The text lasts until the call returns.
  using Sink = absl::FunctionRef<void(EventType, std::string_view object, Revision)>;

  [[nodiscard]] static Reply<std::unique_ptr<Stream>> open(Kv& kv, Served served, Filter filter,
                                                           StreamOptions options,
                                                           std::function<WallTime()> now);

  // Hands over a bounded amount of what is ready, in whole commits. True: poll again without
  // waiting for a wake. A failure ends the stream: `unavailable` if the kind has changed.
  [[nodiscard]] Reply<bool> poll(Sink sink);
  // Every change up to this version has been handed over. Zero during the initial events.
  [[nodiscard]] Revision progress() const { return progress_; }
  // Hands over a bookmark, if progress() is beyond the last thing that was handed over.
  void bookmark(Sink sink);

 private:
  Stream(Kv& kv, Served served, Filter filter, StreamOptions options,
         std::function<WallTime()> now);

  [[nodiscard]] Renderer renderer() const { return {*served_.kind, options_.shape, now_()}; }
  [[nodiscard]] Reply<> start_watcher(Revision after, bool inclusive = false);
  [[nodiscard]] Reply<bool> poll_initial(Sink sink);
  [[nodiscard]] Reply<bool> poll_changes(Sink sink);
  [[nodiscard]] Reply<> hand_over(const EventBatch& batch, Sink sink);
  [[nodiscard]] Reply<> check_batch(const EventBatch& batch);
  void emit_bookmark(bool ends_initial_events, Sink sink);

  Kv& kv_;
  Served served_;
  Filter filter_;
  StreamOptions options_;
  std::function<WallTime()> now_;
  std::stop_callback<Wake> on_retirement_;
  std::optional<Scan> initial_;
  std::unique_ptr<Watcher> watcher_;
  Revision progress_;
  Revision handed_over_;
  std::optional<Status> ending_;
};

}  // namespace keelson::resource
