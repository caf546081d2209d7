#include "tools/drill/replay/replay.h"

#include <limits>

#include "api/resource/keys.h"
#include "store/archive/reader.h"
#include "store/backup/snapshot.h"
#include "tools/drill/rehearse/server_node.h"
#include "tools/drill/replay/conditions.h"
#include "tools/drill/replay/replica.h"
#include "tools/drill/replay/values.h"

namespace keelson::drill {
namespace {

using archive::Manifest;
using archive::Segment;

// The part of one timeline that is asked for.
struct Route {
  Moment from;
  size_t first_segment = 0;
  size_t last_segment = 0;
  Revision last_revision{std::numeric_limits<int64_t>::max()};
  Time last_time = Time::max();
};

Result<Manifest> read_archive_manifest(const Path& directory) {
  if (!Files().is_directory(directory) || !is_archive(Files(), directory)) {
    return fail(Code::invalid_argument,
                "{} is not an archive; only the directory given to --archive holds history",
                directory.string());
  }
  KEELSON_LET(manifest, archive::read_manifest(Files(), directory / archive::manifest_name));
  manifest.drop_unfinished();
  if (!manifest.segments.empty()) return std::move(manifest);
  return fail(Code::not_found, "the archive in {} is still empty", directory.string());
}

Result<Route> choose_route(const Manifest& manifest, const ReplayOptions& options) {
  const std::vector<Segment>& segments = manifest.segments;
  const std::optional<Moment>& anchor = options.from ? options.from : options.to;
  KEELSON_LET(anchored, anchor ? manifest.find(*anchor) : segments.size() - 1);
  Route route{.first_segment = anchored, .last_segment = anchored};
  while (!options.from && route.first_segment > 0 && segments[route.first_segment].continues) {
    --route.first_segment;
  }
  route.from = options.from.value_or(segments[route.first_segment].start);
  while (route.last_segment + 1 < segments.size() && segments[route.last_segment + 1].continues) {
    ++route.last_segment;
  }
  if (!options.to) return route;

  KEELSON_LET(last, manifest.find(*options.to));
  if (last > route.last_segment) {
    return fail(
        Code::failed_precondition,
        "the history breaks off at revision {}, where the store went back or was compacted; "
        "replay --to {}, and then --from {}",
        segments[route.last_segment].last, segments[route.last_segment].last,
        segments[route.last_segment + 1].start);
  }
  route.last_segment = last;
  if (const auto* revision = std::get_if<Revision>(&*options.to)) route.last_revision = *revision;
  if (const auto* time = std::get_if<Time>(&*options.to)) route.last_time = *time;
  return route;
}

class Replayer {
 public:
  Replayer(const ReplayOptions& options, ReplayConditions conditions, Manifest manifest,
           Route route)
      : options_(options),
        conditions_(std::move(conditions)),
        manifest_(std::move(manifest)),
        route_(route) {}

  Result<ReplayOutcome> run() && {
    KEELSON_TRY(start());
    for (size_t index = route_.first_segment; index <= route_.last_segment; ++index) {
      commits_to_read_ += manifest_.segments[index].commits;
    }
    for (size_t index = route_.first_segment; index <= route_.last_segment && !stopped_; ++index) {
      const Segment& segment = manifest_.segments[index];
      if (index > route_.first_segment) KEELSON_TRY(compare_with_snapshot(segment));
      KEELSON_TRY(
          archive::read_log(Files(), options_.archive, segment,
                            [this](const archive::Record& record) { return take(record); }));
    }
    KEELSON_LET(recorded, open_archive(options_.archive, {.at = last_moment()}));
    KEELSON_LET(keys, replica_->compare(*recorded));
    outcome_.keys = keys;
    return std::move(outcome_);
  }

 private:
  Result<> start() {
    KEELSON_LET(image,
                open_archive(options_.archive, {.at = route_.from, .progress = options_.progress}));
    const ImageInfo& info = image->info();
    outcome_.from = outcome_.reached = info.revision;
    if (route_.last_segment < route_.first_segment || route_.last_revision < info.revision ||
        route_.last_time < info.time.value_or(Time::min())) {
      return fail(Code::invalid_argument, "--to is before --from");
    }
    KEELSON_LET(named, with_node_name());
    KEELSON_LET(replica, Replica::open(*image, named));
    replica_ = std::move(replica);
    KEELSON_TRY(learn_kinds());
    if (conditions_.needs_state()) {
      KEELSON_TRY(image->scan([this](const Entry& entry) -> Result<> {
        conditions_.set(entry.key, public_value(entry.key, entry.value, stored_object(entry)));
        return {};
      }));
    }
    return check({info.revision, info.time.value_or(Time{})});
  }

  // The server's Node may be made only after the start, so the end is asked.
  [[nodiscard]] Result<ReplayOptions> with_node_name() const {
    ReplayOptions named = options_;
    if (!named.plans || !named.plane.node_name.empty()) return named;
    KEELSON_LET(latest, open_archive(options_.archive));
    KEELSON_LET(name, server_node_of(*latest));
    named.plane.node_name = std::move(name);
    return named;
  }

  // A kind with no objects is an empty map, and not a missing one.
  Result<> learn_kinds() {
    KEELSON_LET(kinds, replica_->kinds());
    for (const std::string& kind : kinds) conditions_.add_kind(kind);
    return {};
  }

  Result<> check(const ReplayedRevision& replayed) {
    KEELSON_LET(broken, conditions_.check(replayed));
    outcome_.broken = std::move(broken);
    stopped_ = outcome_.broken.has_value();
    return {};
  }

  // Returns whether to go on.
  Result<bool> take(const archive::Record& record) {
    if (record.settings) return true;
    if (options_.progress) options_.progress("replaying", ++commits_read_, commits_to_read_);
    if (record.revision <= outcome_.from) return true;
    if (record.revision > route_.last_revision || is_past_last_time(record)) {
      stopped_ = true;
      return false;
    }
    KEELSON_LET(replayed, replica_->apply(record));
    outcome_.reached = record.revision;
    ++outcome_.revisions;
    outcome_.changes += std::ssize(replayed.changes);
    outcome_.steps += std::ssize(replayed.steps);
    for (const ReplayedChange& change : replayed.changes) {
      if (change.key.starts_with(definitions_)) KEELSON_TRY(learn_kinds());
    }
    KEELSON_TRY(check(replayed));
    if (!stopped_ && options_.on_revision) stopped_ = !options_.on_revision(replayed);
    return !stopped_;
  }

  // Times rise within a segment, but an earlier one may be ahead if the clock was set back.
  [[nodiscard]] bool is_past_last_time(const archive::Record& record) const {
    return record.time > route_.last_time &&
           record.revision > manifest_.segments[route_.last_segment].start;
  }

  [[nodiscard]] Moment last_moment() const {
    return outcome_.revisions == 0 ? route_.from : Moment(outcome_.reached);
  }

  // A snapshot was taken from the store itself, so it is a witness that owes nothing to the log.
  Result<> compare_with_snapshot(const Segment& segment) {
    if (segment.snapshot_bytes == 0) return {};
    KEELSON_LET(snapshot, open_snapshot(options_.archive / segment.snapshot_name()));
    KEELSON_TRY(replica_->compare(*snapshot));
    ++outcome_.snapshots;
    return {};
  }

  const ReplayOptions& options_;
  ReplayConditions conditions_;
  const Manifest manifest_;
  const Route route_;
  const std::string definitions_ = resource::keys::prefix(resource::types::definitions());
  std::unique_ptr<Replica> replica_;
  ReplayOutcome outcome_;
  uint64_t commits_read_ = 0;
  uint64_t commits_to_read_ = 0;
  bool stopped_ = false;
};

}  // namespace

Result<ReplayOutcome> replay(const ReplayOptions& options) {
  KEELSON_LET(conditions, ReplayConditions::compile(options.conditions));
  if (conditions.needs_steps() && !options.plans) {
    return fail(Code::invalid_argument, "a condition reads `steps`, which --no-plans leaves empty");
  }
  KEELSON_LET(manifest, read_archive_manifest(options.archive));
  KEELSON_LET(route, choose_route(manifest, options));
  return Replayer(options, std::move(conditions), std::move(manifest), route).run();
}

}  // namespace keelson::drill
