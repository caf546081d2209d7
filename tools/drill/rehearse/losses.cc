#include "tools/drill/rehearse/losses.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/recovery/client.h"
#include "api/resource/keys.h"
#include "store/archive/manifest.h"
#include "store/checksum.h"

namespace keelson::drill {
namespace {

// Is told the revision of each change since the backup.
using RevisionVisitor = absl::FunctionRef<void(Revision)>;
using ReadSince = absl::FunctionRef<Result<>(const HistoryQuery&, RevisionVisitor)>;

Result<> compare_keys(const LossQuery& query, const Image& present, Losses& losses) {
  absl::flat_hash_map<std::string, uint64_t> saved;
  KEELSON_LET(restored, open_source({query.restored}));
  KEELSON_TRY(restored->scan([&](const Entry& entry) -> Result<> {
    saved.emplace(entry.key, checksum(entry.value));
    return {};
  }));

  std::map<std::string, LostKey::Fate> first;
  const std::string events = resource::keys::prefix(resource::types::events());
  const auto lose = [&](const std::string& key, LostKey::Fate fate) {
    if (key.starts_with(events)) return;  // They would bury the rest, and expire within the hour.
    if (key.starts_with(resource::keys::cluster)) return;  // A restored server drops them.
    ++losses.counts[fate];
    first.emplace(key, fate);
    if (query.limit != 0 && first.size() > query.limit) first.erase(std::prev(first.end()));
  };
  KEELSON_TRY(present.scan([&](const Entry& entry) -> Result<> {
    const auto then = saved.extract(entry.key);
    if (!then) lose(entry.key, LostKey::Fate::vanishes);
    if (then && then.mapped() != checksum(entry.value)) lose(entry.key, LostKey::Fate::reverts);
    return {};
  }));
  for (const auto& [key, hash] : saved) lose(key, LostKey::Fate::returns);
  for (const auto& [key, fate] : first) losses.keys.push_back({fate, key});
  return {};
}

Result<Losses> losses_against(const LossQuery& query, const Image& present, ReadSince read) {
  const ImageInfo& now = present.info();
  Losses losses{.present = now.revision, .is_same_store = now.store_id == query.backup.store_id};
  KEELSON_TRY(compare_keys(query, present, losses));
  if (!losses.is_same_store || now.revision < query.backup.revision) return losses;

  int64_t commits = 0;
  Revision last;
  const HistoryQuery since{.first = query.backup.revision.next(), .last = now.revision};
  const auto count = [&](Revision revision) {
    commits += int{std::exchange(last, revision) != revision};
  };
  // The history may be compacted, or that of a store which has been restored since.
  if (since.first > since.last || read(since, count)) losses.commits = commits;
  return losses;
}

template <typename ReadEvents>
Result<Losses> losses_against_events(const LossQuery& query, const Image& present,
                                     const ReadEvents& read) {
  return losses_against(query, present, [&](const HistoryQuery& since, RevisionVisitor visit) {
    return read(since, [&](const Event& event) -> Result<> {
      visit(event.entry.mod_revision);
      return {};
    });
  });
}

Result<Losses> losses_of_served(const LossQuery& query, const recovery::Client& client) {
  const Path path = query.scratch / "present.db";
  KEELSON_LET(file, Files().create(path));
  KEELSON_TRY(
      client.snapshot([&](std::string_view piece, uint64_t) { return file->append(piece); }));
  KEELSON_LET(present, open_snapshot(path));
  return losses_against(query, *present, [&](const HistoryQuery& since, RevisionVisitor visit) {
    return client.history({.from = since.first, .to = since.last, .limit = 0},
                          [&](const recovery::Line& line) -> Result<> {
                            if (line.contains("revision")) visit({line["revision"].get<int64_t>()});
                            return {};
                          });
  });
}

Result<Losses> losses_of_stopped(const LossQuery& query, const Path& data_dir) {
  KEELSON_LET(store, inspect_store({store_path(data_dir)}));
  KEELSON_LET(present, image_of(*store));
  return losses_against_events(query, *present, [&](const HistoryQuery& since, EventVisitor visit) {
    return read_history(*store, since, visit);
  });
}

// Where a timeline starts, either commits are missing or the earlier ones have been undone.
Result<> check_unbroken(const Path& directory, const HistoryQuery& since) {
  KEELSON_LET(manifest, archive::read_manifest(Files(), directory / archive::manifest_name));
  const bool is_broken = std::ranges::any_of(manifest.segments, [&](const archive::Segment& one) {
    return !one.continues && one.start >= since.first && one.start <= since.last;
  });
  if (is_broken) return fail(Code::compacted, "the archive's history breaks off");
  return {};
}

}  // namespace

Result<Losses> losses_of_live(const LossQuery& query, const Path& data_dir) {
  // Asking the lock whether a server runs could keep one from starting, so the socket is asked.
  KEELSON_LET(http, net::HttpClient::create({.unix_path = data_dir / "keelson.sock"}));
  if (!http->send({.method = "GET", .target = "/version"})) {
    return losses_of_stopped(query, data_dir);
  }
  KEELSON_LET(client, recovery::Client::open(data_dir));
  return losses_of_served(query, client);
}

Result<Losses> losses_of_archive(const LossQuery& query, const Path& archive) {
  KEELSON_LET(present, open_archive(archive));
  return losses_against_events(query, *present, [&](const HistoryQuery& since, EventVisitor visit) {
    return check_unbroken(archive, since).and_then([&] {
      return read_archive_history(Files(), archive, since, visit);
    });
  });
}

}  // namespace keelson::drill
