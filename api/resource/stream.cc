#include "api/resource/stream.h"

#include <algorithm>

#include "api/resource/codec.h"
#include "api/resource/keys.h"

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

// Stands for an erased object whose last state is compacted. It has only its name and namespace.
std::string stored_stub(const Kind& kind, std::string_view key) {
  const std::size_t slash = key.rfind('/');
  Json metadata = {{"name", key.substr(slash + 1)}};
  if (kind.info.namespaced) {
    const std::string_view parent = key.substr(0, slash);
    metadata["namespace"] = parent.substr(parent.rfind('/') + 1);
  }
  return kind.storage.head + to_text(metadata).substr(1) + '}';
}

EncodedBatch encode_batch(const EventBatch& batch, const KindPtr& kind, const Renderer& renderer) {
  EncodedBatch encoded{kind};
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const keelson::Event& event = *batch.events[index];
    const std::optional<Entry>& previous = batch.previous[index];
    const std::string stub = is_put(event) || previous ? "" : stored_stub(*kind, event.entry.key);
    const std::string& stored = is_put(event) ? event.entry.value
                                : previous    ? previous->value
                                              : stub;
    if (auto done = renderer.single(stored, event.entry.mod_revision, encoded.text); !done) {
      encoded.failure = done.error();
    }
    encoded.offsets.push_back(encoded.text.size());
  }
  return encoded;
}

// What an event is to a selection, if anything. An unknown earlier state counts as selected.
std::optional<EventType> seen_through(const Filter& filter, const EventBatch& batch,
                                      std::size_t index) {
  const keelson::Event& event = *batch.events[index];
  const std::optional<Entry>& previous = batch.previous[index];
  const bool existed = !is_put(event) || event.entry.version > 1;
  const bool was_in = existed && (!previous || filter.matches(*previous));
  if (is_put(event) && filter.matches(event.entry)) {
    return was_in ? EventType::modified : EventType::added;
  }
  return was_in ? std::optional(EventType::deleted) : std::nullopt;
}

// How many events to leave out at the front: those at `start`, unless several are selected.
std::size_t events_already_seen(const Filter& filter, const EventBatch& batch, Revision start) {
  std::size_t index = 0;
  for (int selected = 0;
       index < batch.events.size() && batch.events[index]->entry.mod_revision == start; ++index) {
    if (seen_through(filter, batch, index) && ++selected > 1) return 0;
  }
  return index;
}

// Whether the store's definition now has another schema, which the catalog has yet to hear of.
Reply<bool> is_outdated(Kv& kv, const Kind& kind) try {
  KEELSON_LET(entry, kv.get(keys::of({types::definitions(), "", kind.info.type.qualified_name()})));
  if (!entry || entry->mod_revision == kind.defined_at) return false;
  const Json definition = Json::parse(entry->value, nullptr, false);
  const auto kinds = compile_kinds(definition, entry->mod_revision);
  return kinds && !kinds->empty() && kinds->front()->storage.head != kind.storage.head;
} catch (const Json::exception&) {
  return true;  // The catalog stops serving a damaged definition.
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
    bool inclusive = stream->options_.repeat_shared_version && version;
    // A watcher may also start just past the end of a run, which is no version of this history.
    if (Reply<> known = inclusive ? check_version(kv, version) : Reply<>(); !known) {
      if (known.error().reason == Reason::expired) {
        stream->ending_ = std::move(known.error());
        return stream;
      }
      if (!known.error().has_cause(cause_version_too_large)) return fail(std::move(known.error()));
      inclusive = false;
    }
    KEELSON_TRY(stream->start_watcher(version, inclusive));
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

Reply<> Stream::start_watcher(Revision after, bool inclusive) {
  const WatchSpec spec{.keys = filter_.keys(),
                       .start = after && !inclusive ? after.next() : after,
                       .want_previous = true};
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

Reply<> Stream::check_batch(const EventBatch& batch) {
  const Kind& kind = *served_.kind;
  bool has_other_schema = false;
  for (std::size_t index = 0; index < batch.events.size(); ++index) {
    const keelson::Event& event = *batch.events[index];
    const bool needs_previous =
        !is_put(event) || (event.entry.version > 1 && !filter_.selects_all_keys());
    // A repeat does without: a new list could have the same version, and be refused in turn.
    const bool is_repeat = event.entry.mod_revision == options_.version;
    if (needs_previous && !batch.previous[index] && !is_repeat) return expired(progress_);
    if (is_put(event) && !is_stored_under_present_schema(kind, event.entry.value)) {
      if (served_.retired.stop_requested()) return kind_retired(kind);
      has_other_schema |= !kind.is_builtin() && event.entry.mod_revision > kind.defined_at;
    }
  }
  if (!has_other_schema) return {};
  // Pruning by an outdated schema would hide fields from the reader for good.
  KEELSON_LET(outdated, is_outdated(kv_, kind));
  if (outdated) return kind_retired(kind);
  return {};
}

Reply<> Stream::hand_over(const EventBatch& batch, Sink sink) {
  KEELSON_TRY(check_batch(batch));
  const Kind& kind = *served_.kind;
  const Renderer render = renderer();
  const auto& encoded =
      batch.memo<EncodedBatch>(&kind.encoding_tags.at(static_cast<std::size_t>(options_.shape)),
                               [&] { return encode_batch(batch, served_.kind, render); });
  if (encoded.failure) return fail(*encoded.failure);

  for (std::size_t index = events_already_seen(filter_, batch, options_.version);
       index < batch.events.size(); ++index) {
    const std::optional<EventType> type = seen_through(filter_, batch, index);
    if (!type) continue;
    const keelson::Event& event = *batch.events[index];
    const std::optional<Entry>& previous = batch.previous[index];
    const Revision version = event.entry.mod_revision;
    handed_over_ = version;
    if (*type == EventType::deleted && is_put(event) && previous) {
      std::string before_leaving;
      KEELSON_TRY(render.single(previous->value, version, before_leaving));
      sink(*type, before_leaving, version);
    } else {
      sink(*type, encoded.object(index), version);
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
