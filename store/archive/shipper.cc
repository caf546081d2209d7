#include "store/archive/shipper.h"

#include <algorithm>
#include <tuple>

#include "store/archive/log.h"
#include "store/backup/backup.h"

namespace keelson::archive {
namespace {

constexpr size_t log_write_bytes = size_t{1} << 20;
constexpr uint64_t round_bytes = uint64_t{64} << 20;
constexpr std::chrono::seconds first_snapshot_backoff{1};
constexpr std::chrono::seconds last_snapshot_backoff{600};

}  // namespace

Shipper::Shipper(Store& store, Feed& feed, const ArchiveOptions& options, Directory directory)
    : store_(store), feed_(feed), options_(options), directory_(std::move(directory)) {}

Shipper::~Shipper() { cancel_snapshot(); }

Result<> Shipper::start() {
  KEELSON_TRY(store_.start_run_above(manifest().highest));
  KEELSON_TRY(directory_.remove_oldest(manifest().expired(now() - options_.retention)));
  const auto has_the_end = [&](const Run& run) {
    return run.first <= shipped() && shipped() <= run.last;
  };
  if (!manifest().segments.empty() && std::ranges::any_of(store_.runs(), has_the_end) &&
      directory_.is_log_whole()) {
    return {};
  }
  return start_timeline();
}

Result<> Shipper::ship(Revision head) {
  KEELSON_TRY(directory_.check_present());
  KEELSON_TRY(collect_snapshot());
  leases_in_round_.clear();
  auto copied = copy_commits(head);
  if (copied && shipped() >= head) copy_settings();
  if (copied && shipped() >= head && is_snapshot_due()) copied = start_periodic_snapshot();
  if (!copied && copied.error().code == Code::compacted) copied = start_timeline();
  KEELSON_TRY(copied);
  KEELSON_TRY(write_pending());
  KEELSON_TRY(directory_.commit());
  feed_.forget_through(shipped());
  return directory_.remove_oldest(manifest().expired(now() - options_.retention));
}

Result<> Shipper::finish() {
  next_snapshot_attempt_ = std::chrono::steady_clock::time_point::max();
  const Revision head = store_.head();
  do {
    if (!is_restorable()) snapshot_.wait();
    KEELSON_TRY(ship(head));
  } while (shipped() < head || !is_restorable());
  return {};
}

bool Shipper::is_restorable() const {
  return manifest().base_of(manifest().segments.size() - 1).has_value();
}

Result<> Shipper::start_timeline() {
  cancel_snapshot();
  KEELSON_TRY(write_pending());
  KEELSON_TRY(directory_.drop_unfinished());
  KEELSON_LET(image, image_of(store_));
  const ImageInfo& info = image->info();
  KEELSON_TRY(directory_.add({.start = info.revision,
                              .last = info.revision,
                              .opened = *info.time,
                              .first_time = *info.time,
                              .last_time = *info.time}));
  KEELSON_TRY(directory_.commit());
  settings_ = info.settings;
  last_commit_ = info.revision;
  start_snapshot(std::move(image));
  return {};
}

Result<> Shipper::next_segment() {
  KEELSON_TRY(write_pending());
  leases_in_round_.clear();
  return directory_.add({.continues = true,
                         .start = last().last,
                         .last = last().last,
                         .opened = now(),
                         .first_time = last().last_time,
                         .last_time = last().last_time});
}

Result<> Shipper::copy_commits(Revision head) {
  for (uint64_t copied = 0; shipped() < head && copied < round_bytes;) {
    KEELSON_LET(changes, feed_.after(shipped()));
    for (std::span<const Event> rest = changes->events; !rest.empty();) {
      const Revision revision = rest.front().entry.mod_revision;
      const auto end = std::ranges::find_if(
          rest, [&](const Event& event) { return event.entry.mod_revision != revision; });
      if (revision > shipped() && revision <= head) KEELSON_TRY(copy_commit({rest.begin(), end}));
      rest = {end, rest.end()};
    }
    last().last = std::min(changes->through, head);
    if (pending_.size() >= log_write_bytes) {
      copied += pending_.size();
      KEELSON_TRY(write_pending());
    }
  }
  return {};
}

Result<> Shipper::copy_commit(std::span<const Event> events) {
  const Revision revision = events.front().entry.mod_revision;
  const Time time = events.front().time;
  // A segment's times must say when the store was running, by one clock. A new run may mean
  // another.
  const bool has_times = last().commits > 0 || !last().continues;
  if (has_times && (time < last().last_time || revision != last_commit_.next())) {
    KEELSON_TRY(next_segment());
  }
  LeaseTtls leases;
  for (const Event& event : events) {
    const LeaseId id = event.entry.lease;
    if (!id || !leases_in_round_.insert(id.value).second) continue;
    if (const auto lease = store_.lease(id, false)) leases[id] = lease->ttl;
  }
  append_commit(pending_, events, leases);
  if (last().commits++ == 0 && last().continues) last().first_time = time;
  last().last_time = time;
  last().last = last_commit_ = revision;
  return {};
}

void Shipper::copy_settings() {
  Settings settings = portable(store_.settings());
  if (settings != settings_) append_settings(pending_, shipped(), now(), settings);
  settings_ = std::move(settings);
}

Result<> Shipper::write_pending() {
  KEELSON_TRY(directory_.append(pending_));
  pending_.clear();
  return {};
}

bool Shipper::is_snapshot_due() const {
  if (snapshot_.valid() || std::chrono::steady_clock::now() < next_snapshot_attempt_) return false;
  const auto since = std::span(manifest().segments)
                         .subspan(manifest().base_of(manifest().segments.size() - 1).value());
  uint64_t log_bytes = 0;
  uint64_t commits = 0;
  for (const Segment& segment : since) {
    log_bytes += segment.log_bytes;
    commits += segment.commits;
  }
  const Segment& base = since.front();
  return commits > 0 && (log_bytes > std::max(base.snapshot_bytes, options_.min_log_bytes) ||
                         now() - base.opened >= options_.snapshot_interval);
}

Result<> Shipper::start_periodic_snapshot() {
  KEELSON_LET(image, image_of(store_));
  while (shipped() < image->info().revision) KEELSON_TRY(copy_commits(image->info().revision));
  KEELSON_TRY(next_segment());
  start_snapshot(std::move(image));
  return {};
}

void Shipper::start_snapshot(std::unique_ptr<Image> image) {
  snapshot_segment_ = last().number;
  cancelled_ = false;
  const auto save = [this](const std::unique_ptr<Image>& pinned, const Path& path) {
    return save_snapshot(store_.options().files, path, [&](SnapshotSink sink) {
      return write_snapshot(*pinned, [&](std::string_view piece, uint64_t remaining) -> Result<> {
        if (cancelled_) return fail(Code::cancelled, "the snapshot is no longer wanted");
        return sink(piece, remaining);
      });
    });
  };
  snapshot_ = std::async(std::launch::async, save, std::move(image),
                         options_.directory / last().snapshot_name());
}

Result<> Shipper::collect_snapshot() {
  if (!snapshot_.valid() ||
      snapshot_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return {};
  }
  const Result<uint64_t> saved = snapshot_.get();
  if (saved) {
    auto& segments = directory_.manifest().segments;
    std::ranges::find(segments, snapshot_segment_, &Segment::number)->snapshot_bytes = *saved;
    snapshot_failure_.reset();
    snapshot_backoff_ = {};
    return {};
  }
  if (!is_restorable()) return fail(saved.error());
  snapshot_failure_ = saved.error();
  snapshot_backoff_ =
      std::clamp(snapshot_backoff_ * 2, first_snapshot_backoff, last_snapshot_backoff);
  next_snapshot_attempt_ =
      std::max(next_snapshot_attempt_, std::chrono::steady_clock::now() + snapshot_backoff_);
  return {};
}

void Shipper::cancel_snapshot() {
  cancelled_ = true;
  if (snapshot_.valid()) std::ignore = snapshot_.get();
}

}  // namespace keelson::archive
