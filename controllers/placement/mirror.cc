#include "controllers/placement/mirror.h"

#include <algorithm>
#include <limits>
#include <set>
#include <tuple>

namespace keelson::placement {
namespace {

using resource::Json;

Result<> list_at(resource::Client& client, const resource::Type& type, Revision revision,
                 bool metadata_only, absl::FunctionRef<Result<>(Json)> visit) {
  constexpr size_t page_objects = 500;
  resource::ListOptions options{
      .limit = page_objects, .version = revision, .exact = true, .metadata_only = metadata_only};
  for (;;) {
    KEELSON_LET(page, client.list(type, {}, options));
    for (Json& item : page.items) KEELSON_TRY(visit(std::move(item)));
    if (page.continue_token.empty()) return {};
    options = {.limit = page_objects,
               .continue_token = std::move(page.continue_token),
               .metadata_only = metadata_only};
  }
}

tl::unexpected<Error> kinds_changed() { return fail(Code::conflict, "a definition has changed"); }

// Discovery shows the present. A kind that it lacks would be taken for one without objects.
Result<> check_discovery(resource::Client& client, const Snapshot& snapshot) {
  std::set<std::string, std::less<>> served;
  for (const KindPtr& kind : snapshot.kinds) served.insert(kind->type.qualified_name());
  return list_at(client, resource::types::definitions(), snapshot.revision, true,
                 [&](const Json& definition) -> Result<> {
                   const std::string_view name = resource::name_of(definition);
                   if (served.contains(name)) return {};
                   return fail(Code::conflict, "{} are defined, but not served", name);
                 });
}

}  // namespace

Result<Revision> read_head(resource::Client& client) {
  KEELSON_LET(page,
              client.list(resource::types::namespaces(), {}, {.limit = 1, .metadata_only = true}));
  return page.version;
}

Result<Snapshot> read_snapshot(resource::Client& client, const Scope& scope, Visit visit) {
  KEELSON_LET(head, read_head(client));
  KEELSON_LET(served, client.discover());
  Snapshot snapshot{head, {}};
  for (resource::KindInfo& kind : served) {
    if (!kind.preferred) continue;
    snapshot.kinds.push_back(std::make_shared<const resource::KindInfo>(std::move(kind)));
  }
  std::ranges::stable_partition(snapshot.kinds, [](const KindPtr& kind) {
    return kind->type == resource::types::namespaces();
  });
  KEELSON_TRY(check_discovery(client, snapshot));
  for (const KindPtr& kind : snapshot.kinds) {
    if (!scope.follows(*kind)) continue;
    KEELSON_TRY(list_at(client, kind->type, head, scope.metadata_only,
                        [&](Json object) { return visit(kind, std::move(object), false); }));
  }
  return snapshot;
}

Result<Mirror> Mirror::open(resource::Client& client, const Scope& scope,
                            const std::function<void()>& on_ready, Visit visit) {
  Mirror mirror;
  KEELSON_LET(snapshot, read_snapshot(client, scope, visit));
  for (const KindPtr& kind : snapshot.kinds) {
    if (!scope.follows(*kind)) continue;
    KEELSON_LET(watch, client.watch(kind->type, {},
                                    {.after = snapshot.revision,
                                     .on_ready = on_ready,
                                     .metadata_only = scope.metadata_only}));
    mirror.feeds_.push_back({kind, std::move(watch)});
  }
  mirror.snapshot_ = std::move(snapshot);
  return mirror;
}

Result<Revision> Mirror::poll() {
  // So that one busy kind cannot keep the others from being read.
  constexpr int max_batches = 16;
  Revision reached{std::numeric_limits<int64_t>::max()};
  has_more_ = false;
  for (size_t feed = 0; feed < feeds_.size(); ++feed) {
    resource::Watch& watch = *feeds_[feed].watch;
    for (int batch = 1; batch <= max_batches; ++batch) {
      KEELSON_LET(events, watch.next(std::chrono::milliseconds(0)));
      if (events.empty()) break;
      has_more_ = has_more_ || batch == max_batches;
      for (resource::Event& event : events) {
        if (event.type == resource::EventType::bookmark) continue;
        if (feeds_[feed].kind->type == resource::types::definitions()) return kinds_changed();
        held_.push_back({feed, std::move(event)});
      }
    }
    reached = std::min(reached, watch.progress());
  }
  return std::max(reached, snapshot_.revision);
}

Result<> Mirror::advance(Visit visit) {
  constexpr size_t max_held = 100'000;
  KEELSON_LET(reached, poll());
  std::ranges::stable_sort(
      held_, {}, [](const Held& held) { return std::tuple(held.event.version, held.feed); });
  const auto end = std::ranges::partition_point(
      held_, [&](const Held& held) { return held.event.version <= reached; });
  for (auto held = held_.begin(); held != end; ++held) {
    const bool gone = held->event.type == resource::EventType::deleted;
    KEELSON_TRY(visit(feeds_[held->feed].kind, std::move(held->event.object), gone));
  }
  held_.erase(held_.begin(), end);
  snapshot_.revision = reached;
  if (held_.size() > max_held) return fail(Code::overloaded, "a watch has fallen far behind");
  return {};
}

}  // namespace keelson::placement
