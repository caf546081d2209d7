#include "api/resource/stream.h"

#include <algorithm>

#include "api/resource/codec.h"

namespace keelson::resource {
namespace {

// The objects of one batch: for a put the new state, and for an erase the last one.
struct EncodedBatch {
  KindPtr kind;  // Keeps the tag's address from being used again.
  std::string text;
  std::vector<std::size_t> offsets{0};
  std::optional<Status> failure;

  [[nodiscard]] std::string_view object(std::size_t index) const {
    return std::string_view(text).substr(offsets[index], offsets[index + 1] - offsets[index]);
  }
};

bool is_put(const keelson::Event& event) { return event.type == keelson::Event::Type::put; }

EncodedBatch encode_batch(const EventBatch& batch, const KindPtr& kind, const Renderer& renderer) {
  EncodedBatch encoded{kind};
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const keelson::Event& event = *batch.events[index];
    const std::string& stored = is_put(event) ? event.entry.value : batch.previous[index]->value;
    if (auto done = renderer.single(stored, event.entry.mod_revision, encoded.text); !done) {
      encoded.failure = done.error();
    }
    encoded.offsets.push_back(encoded.text.size());
  }
  return encoded;
}

tl::unexpected<Status> kind_retired(const Kind& kind) {
  return refuse(Reason::unavailable, fmt::format("the definition of {} has changed; watch again",
                                                 kind.info.type.qualified_name()));
}

}  // namespace

Stream::Stream(Kv& kv, Served served, Filter filter, StreamOptions options,
               std::function<WallTime()> now)
    : kv_(kv),
      served_(std::move(served)),
      filter_(std::move(filter)),
      options_(std::move(options)),
      now_(std::move(now)),
      on_retirement_(served_.retired, options_.wake) {}

Reply<std::unique_ptr<Stream>> Stream::open(Kv& kv, Served served, Filter filter,
                                            StreamOptions options, std::function<WallTime()> now) {
  std::unique_ptr<Stream> stream(
      new Stream(kv, std::move(served), std::move(filter), std::move(options), std::move(now)));
  const Revision version = stream->options_.version;
  if (!stream->options_.initial_events) {
    KEELSON_TRY(stream->start_watcher(version));
    return stream;
  }
  Reply<Scan> scan = Scan::open(kv, stream->filter_, {.version = version});
  if (scan) {
    stream->initial_ = std::move(*scan);
  } else if (scan.error().reason == Reason::expired ||
             scan.error().has_cause(cause_version_too_large)) {
    stream->ending_ = expired(version).value();
  } else {
    return fail(std::move(scan.error()));
  }
  return stream;
}

Reply<> Stream::start_watcher(Revision after) {
  const WatchSpec spec{
      .keys = filter_.keys(), .start = after ? after.next() : Revision{}, .want_previous = true};
  KEELSON_LET(watcher, kv_.watch(spec, options_.wake));
  watcher_ = std::move(watcher);
  progress_ = after ? after : watcher_->created();
  handed_over_ = after;
  return {};
}

Reply<bool> Stream::poll(Sink sink) {
  if (ending_) return fail(*ending_);
  Reply<bool> more = initial_ ? poll_initial(sink) : poll_changes(sink);
  if (more) return more;
  // The reader first deals with what it has just been given.
  ending_ = std::move(more.error());
  return true;
}

Reply<bool> Stream::poll_initial(Sink sink) {
  KEELSON_LET(entries, initial_->next());
  const Renderer render = renderer();
  std::string text;
  for (const Entry& entry : entries) {
    text.clear();
    KEELSON_TRY(render.single(entry.value, entry.mod_revision, text));
    sink(EventType::added, text, entry.mod_revision);
  }
  if (initial_->done()) {
    KEELSON_TRY(start_watcher(initial_->meta().version));
    initial_.reset();
    handed_over_ = {};
    if (options_.mark_end_of_initial_events) emit_bookmark(true, sink);
  }
  return true;
}

Reply<bool> Stream::poll_changes(Sink sink) {
  // Read before polling, so that what happened before the retirement is still handed over.
  const bool retired = served_.retired.stop_requested();
  KEELSON_LET(update, watcher_->poll());
  for (const auto& batch : update.batches) {
    KEELSON_TRY(hand_over(*batch, sink));
    progress_ = batch->last();
  }
  if (update.compacted) return expired(progress_);
  progress_ = std::max(progress_, update.through);
  if (retired && !update.more) return kind_retired(*served_.kind);
  return update.more;
}

Reply<> Stream::hand_over(const EventBatch& batch, Sink sink) {
  const Kind& kind = *served_.kind;
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const keelson::Event& event = *batch.events[index];
    const bool needs_previous =
        !is_put(event) || (event.entry.version > 1 && !filter_.selects_all_keys());
    if (needs_previous && !batch.previous[index]) return expired(progress_);
    if (is_put(event) && served_.retired.stop_requested() &&
        !is_stored_under_present_schema(kind, event.entry.value)) {
      return kind_retired(kind);
    }
  }

  const Renderer render = renderer();
  const auto& encoded =
      batch.memo<EncodedBatch>(&kind.encoding_tags.at(static_cast<std::size_t>(options_.shape)),
                               [&] { return encode_batch(batch, served_.kind, render); });
  if (encoded.failure) return fail(*encoded.failure);

  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const keelson::Event& event = *batch.events[index];
    const std::optional<Entry>& previous = batch.previous[index];
    const Revision version = event.entry.mod_revision;
    const bool existed = !is_put(event) || event.entry.version > 1;
    const bool was_in = existed && (!previous || filter_.matches(*previous));
    const bool is_in = is_put(event) && filter_.matches(event.entry);
    if (!was_in && !is_in) continue;
    handed_over_ = version;
    if (is_in) {
      sink(was_in ? EventType::modified : EventType::added, encoded.object(index), version);
    } else if (!is_put(event)) {
      sink(EventType::deleted, encoded.object(index), version);
    } else {
      std::string before_leaving;
      KEELSON_TRY(render.single(previous->value, version, before_leaving));
      sink(EventType::deleted, before_leaving, version);
    }
  }
  return {};
}

void Stream::bookmark(Sink sink) {
  if (progress_ > handed_over_) emit_bookmark(false, sink);
}

void Stream::emit_bookmark(bool ends_initial_events, Sink sink) {
  std::string text;
  renderer().bookmark(progress_, ends_initial_events, text);
  handed_over_ = progress_;
  sink(EventType::bookmark, text, progress_);
}

}  // namespace keelson::resource
