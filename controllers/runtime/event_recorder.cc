#include "controllers/runtime/event_recorder.h"

#include <absl/hash/hash.h>
#include <absl/strings/ascii.h>
#include <spdlog/spdlog.h>

#include <algorithm>

namespace keelson::controllers {
namespace {

constexpr int max_events_in_flight = 4096;
constexpr size_t max_remembered_events = 8192;

// Names of other kinds may be longer than an Event's can be, or hold other characters.
std::string event_name(const Object& about, const Note& note) {
  constexpr size_t max_stem = 200;
  std::string stem = about.metadata.name.substr(0, max_stem);
  std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c); }, '-');
  return fmt::format("{}-{:016x}", absl::AsciiStrToLower(stem),
                     absl::HashOf(about.metadata.uid, note.reason, note.message));
}

Json whole_seconds(Time time) {
  return encode_fields(Time(std::chrono::floor<std::chrono::seconds>(time)));
}

}  // namespace

std::optional<EventRecorder::Series> EventRecorder::admit(const std::string& uid,
                                                          const std::string& name) {
  const Duration now = clock_.elapsed();
  const std::lock_guard lock(mutex_);
  if (series_.size() >= max_remembered_events) {
    series_.clear();
    full_again_.clear();
  }
  Series& series = series_[name];
  if (++series.count == 1) series.first = clock_.now();
  Duration& full_again = full_again_[uid];
  const Duration next = std::max(full_again, now) + refill;
  if (next > now + burst * refill) return std::nullopt;
  full_again = next;
  return series;
}

void EventRecorder::record(const std::string& controller, const Object& about, const Note& note,
                           Revision term) {
  if (in_flight_ >= max_events_in_flight) return;
  const Metadata& metadata = about.metadata;
  const std::string name = event_name(about, note);
  const std::optional<Series> series = admit(metadata.uid, name);
  if (!series) return;

  Json involved{{"apiVersion", about.kind->type.api_version()},
                {"kind", about.kind->kind},
                {"name", metadata.name},
                {"uid", metadata.uid}};
  if (!metadata.ns.empty()) involved["namespace"] = metadata.ns;
  Json event{
      {"apiVersion", "v1"},
      {"kind", "Event"},
      {"metadata", {{"name", name}, {"namespace", metadata.ns.empty() ? "default" : metadata.ns}}},
      {"involvedObject", std::move(involved)},
      {"type", note.warning ? "Warning" : "Normal"},
      {"reason", note.reason},
      {"message", note.message},
      {"source", {{"component", controller}}},
      {"count", series->count},
      {"firstTimestamp", whole_seconds(series->first)},
      {"lastTimestamp", whole_seconds(clock_.now())}};
  resource::Commit commit{.term = term};
  commit.writes.push_back(
      resource::Write::apply(resource::types::events(), std::move(event), controller, true));
  ++in_flight_;
  commits_.send(std::move(commit), [this](const auto& reply) {
    if (!reply) spdlog::debug("controllers: an event was dropped: {}", reply.error().message);
    --in_flight_;
  });
}

}  // namespace keelson::controllers
