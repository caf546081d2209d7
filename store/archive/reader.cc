#include "store/archive/reader.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <limits>

#include "store/archive/log.h"
#include "store/backup/snapshot.h"

namespace keelson {
namespace {

using archive::Manifest;
using archive::Record;
using archive::Segment;

constexpr Revision any_revision{std::numeric_limits<int64_t>::max()};

// A snapshot, and the last change of each key since.
class ReplayedImage final : public Image {
 public:
  explicit ReplayedImage(std::unique_ptr<Image> base)
      : base_(std::move(base)), info_(base_->info()) {}

  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] ImageInfo& info() { return info_; }

  [[nodiscard]] Result<> scan(EntryVisitor visit) const override {
    KEELSON_TRY(base_->scan([&](const Entry& entry) {
      return changed_.contains(entry.key) ? Result<>() : visit(entry);
    }));
    std::vector<const Entry*> puts;
    for (const auto& [key, entry] : changed_) {
      if (entry) puts.push_back(entry.get());
    }
    std::ranges::sort(puts, {}, [](const Entry* entry) {
      return std::pair(entry->mod_revision, std::string_view(entry->key));
    });
    for (const Entry* entry : puts) KEELSON_TRY(visit(*entry));
    return {};
  }

  void apply(Record&& record) {
    info_.revision = record.revision;
    if (record.settings) {
      info_.settings = std::move(*record.settings);
      return;
    }
    info_.time = record.time;
    for (const auto& [id, ttl] : record.leases) logged_leases_[id] = ttl;
    for (Event& event : record.events) {
      const bool is_put = event.type == Event::Type::put;
      info_.keys += is_put ? int{event.entry.version == 1} : -1;
      std::unique_ptr<Entry>& latest = changed_[event.entry.key];
      latest = is_put ? std::make_unique<Entry>(std::move(event.entry)) : nullptr;
    }
  }

  // The log does not say when a lease ends, so only those that still have keys are kept.
  void keep_leases_in_use() {
    for (const auto& [key, entry] : changed_) {
      const auto logged = logged_leases_.find(entry ? entry->lease : LeaseId());
      if (logged != logged_leases_.end()) info_.leases[logged->first] = logged->second;
    }
  }

 private:
  std::unique_ptr<Image> base_;
  ImageInfo info_;
  absl::flat_hash_map<std::string, std::unique_ptr<Entry>> changed_;  // Null if it was erased.
  LeaseTtls logged_leases_;
};

Result<std::unique_ptr<Image>> open_base(const Path& directory, const Manifest& manifest,
                                         size_t index, const SnapshotOptions& options) {
  const Segment& segment = manifest.segments[index];
  const Path path = directory / segment.snapshot_name();
  KEELSON_LET(image, open_snapshot(path, options));
  if (image->info().store_id != manifest.store_id || image->info().revision != segment.start) {
    return fail(Code::corrupt, "{} is not the snapshot that the manifest names", path.string());
  }
  return std::move(image);
}

// Brings an image from a snapshot to the moment that is asked for.
class Replay {
 public:
  Replay(const Path& directory, const Manifest& manifest, const ArchiveReadOptions& options)
      : directory_(directory), manifest_(manifest), options_(options) {
    if (!options.at) return;
    if (const auto* revision = std::get_if<Revision>(&*options.at)) revision_ = *revision;
    if (const auto* time = std::get_if<Time>(&*options.at)) time_ = *time;
  }

  Result<std::unique_ptr<Image>> through(size_t last) && {
    KEELSON_LET(base, start_from_snapshot(last));
    const Segment& end = manifest_.segments[last];
    Result<> replayed;
    for (size_t index = base; replayed && index <= last; ++index) {
      if (options_.progress) options_.progress("replaying", index - base, last + 1 - base);
      replayed = archive::read_log(options_.files, directory_, manifest_.segments[index],
                                   [&](Record&& record) { return take(record, index == last); });
    }
    ImageInfo& info = image_->info();
    if (!replayed && !options_.salvage) return fail(replayed.error());
    if (!replayed) {
      const Revision first = info.revision.next();
      const Revision wanted = std::min(revision_, end.last);
      info.losses.push_back({first, wanted == any_revision ? first : std::max(first, wanted),
                             replayed.error().message});
    } else if (revision_ != any_revision) {
      KEELSON_TRY(check_revision_existed(end));
      info.revision = revision_;
    }
    info.highest = std::max(manifest_.highest, info.revision);
    image_->keep_leases_in_use();
    return std::move(image_);
  }

 private:
  // An older snapshot and more of the log give the same state, so a salvage loses nothing by it.
  Result<size_t> start_from_snapshot(size_t last) {
    std::optional<size_t> base = manifest_.base_of(last);
    if (!base) return fail(Code::corrupt, "the archive has no snapshot from before that point");
    while (true) {
      auto opened = open_base(directory_, manifest_, *base,
                              {.files = options_.files, .progress = options_.progress});
      if (opened) {
        image_ = std::make_unique<ReplayedImage>(std::move(*opened));
        return *base;
      }
      const bool has_older = *base > 0 && manifest_.segments[*base].continues;
      base = options_.salvage && has_older ? manifest_.base_of(*base - 1) : std::nullopt;
      if (!base) return fail(opened.error());
    }
  }

  bool take(Record& record, bool in_last_segment) {
    if (record.revision > revision_) {
      following_ = record.revision;
      return false;
    }
    // Settings are stamped when the archiver sees them, which may be after later commits were made.
    if (in_last_segment && record.time > time_) return record.settings.has_value();
    image_->apply(std::move(record));
    return true;
  }

  // The first revision of a run is empty, and has no record.
  Result<> check_revision_existed(const Segment& end) const {
    const Revision reached = image_->info().revision;
    if (revision_ == reached || revision_ == end.start || revision_ == end.last ||
        revision_.next() == following_) {
      return {};
    }
    return fail(Code::not_found, "the archive has no revision {}; the nearest before it is {}",
                revision_, reached);
  }

  const Path& directory_;
  const Manifest& manifest_;
  const ArchiveReadOptions& options_;
  Revision revision_ = any_revision;
  Time time_ = Time::max();
  Revision following_;
  std::unique_ptr<ReplayedImage> image_;
};

// The spare lists the right files, but does not know how far the last log has come.
Result<Manifest> read_spare(const Files& files, const Path& directory) {
  KEELSON_LET(manifest, archive::read_manifest(files, directory / archive::spare_manifest_name));
  if (!manifest.segments.empty()) {
    Segment& open = manifest.segments.back();
    open.log_bytes = files.size(directory / open.log_name()).value_or(open.log_bytes);
    open.last = any_revision;
    open.last_time = Time::max();
  }
  return manifest;
}

Result<Manifest> usable_manifest(const Files& files, const Path& directory, bool salvage) {
  auto manifest = archive::read_manifest(files, directory / archive::manifest_name);
  if (!manifest && salvage && manifest.error().code != Code::unsupported) {
    manifest = read_spare(files, directory);
  }
  if (!manifest) return manifest;
  manifest->drop_unfinished();
  if (manifest->segments.empty()) {
    return fail(Code::not_found, "the archive in {} does not have its first snapshot yet",
                directory.string());
  }
  return manifest;
}

}  // namespace

bool is_archive(const Files& files, const Path& directory) {
  return files.exists(directory / archive::manifest_name) ||
         files.exists(directory / archive::spare_manifest_name);
}

Result<std::unique_ptr<Image>> open_archive(const Path& directory,
                                            const ArchiveReadOptions& options) {
  KEELSON_LET(manifest, usable_manifest(options.files, directory, options.salvage));
  KEELSON_LET(last, options.at ? manifest.find(*options.at) : manifest.segments.size() - 1);
  return Replay(directory, manifest, options).through(last);
}

Result<> read_archive_history(const Files& files, const Path& directory, const HistoryQuery& query,
                              EventVisitor visit) {
  KEELSON_LET(manifest, usable_manifest(files, directory, false));
  const Revision last = query.last ? query.last : any_revision;
  for (const Segment& segment : manifest.segments) {
    if (segment.last < query.first || segment.start >= last) continue;
    KEELSON_TRY(archive::read_log(files, directory, segment, [&](Record&& record) -> Result<bool> {
      if (record.revision > last) return false;
      if (record.revision < query.first) return true;
      for (Event& event : record.events) {
        if (query.keys.contains(event.entry.key)) KEELSON_TRY(visit(std::move(event)));
      }
      return true;
    }));
  }
  return {};
}

Result<std::vector<Timeline>> verify_archive(const Files& files, const Path& directory,
                                             const Progress& progress) {
  KEELSON_LET(manifest, usable_manifest(files, directory, false));
  KEELSON_TRY(archive::read_manifest(files, directory / archive::spare_manifest_name));
  std::vector<Timeline> timelines;
  for (size_t index = 0; index < manifest.segments.size(); ++index) {
    const Segment& segment = manifest.segments[index];
    if (segment.snapshot_bytes != 0) {
      KEELSON_TRY(open_base(directory, manifest, index, {.files = files}));
    }
    KEELSON_TRY(archive::read_log(files, directory, segment, [](Record&&) { return true; }));
    if (timelines.empty() || !segment.continues) {
      timelines.push_back({.first = segment.start, .first_time = segment.first_time});
    }
    timelines.back().last = segment.last;
    timelines.back().last_time = segment.last_time;
    if (progress) progress("checking", index + 1, manifest.segments.size());
  }
  return timelines;
}

}  // namespace keelson
