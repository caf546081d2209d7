#include "store/backup/bolt_writer.h"
#include "store/backup/messages.h"
#include "store/backup/sha256.h"
#include "store/backup/snapshot.h"
#include "store/backup/snapshot_format.h"

namespace keelson {
namespace {

constexpr size_t snapshot_piece_bytes = size_t{1} << 20;

using SmallBucket = std::map<std::string, std::string>;

std::map<std::string, SmallBucket> small_buckets(const ImageInfo& info) {
  using namespace snapshot_format;
  std::map<std::string, SmallBucket> buckets;
  for (const char* name : empty_buckets) buckets[name] = {};
  for (const std::string_view name : auth_buckets) buckets[std::string(name)] = {};
  buckets[cluster_bucket] = {{"clusterVersion", "3.5.0"}};
  // There is no history, and this also gives etcd the head when the last change was a deletion.
  const std::string head = revision_key(info.revision, 0);
  buckets[meta_bucket] = {{finished_compaction_key, head}, {scheduled_compaction_key, head}};

  SmallBucket& leases = buckets[lease_bucket];
  for (const auto& [id, ttl] : info.leases) {
    leases[encode_number(id.value)] = messages::encode_lease(id, ttl);
  }

  Settings others;
  for (const auto& [name, value] : info.settings) {
    const size_t slash = name.find('/');
    if (is_auth_setting(name) && slash < name.size() - 1) {
      buckets[name.substr(0, slash)][name.substr(slash + 1)] = value;
    } else {
      others[name] = value;
    }
  }
  SmallBucket& own = buckets[own_bucket];
  own[settings_key] = messages::encode_settings(others);
  own[store_id_key] = encode_number(static_cast<int64_t>(info.store_id));
  if (info.time) own[time_key] = encode_number(info.time->time_since_epoch().count());
  return buckets;
}

Result<> give_keys(const Image& image, bolt::RecordVisitor visit) {
  Revision revision;
  int64_t place = 0;
  std::string message;
  return image.scan([&](const Entry& entry) {
    place = entry.mod_revision == revision ? place + 1 : 0;
    revision = entry.mod_revision;
    messages::encode(entry, message);
    return visit(snapshot_format::revision_key(revision, place), message);
  });
}

// Cuts the database into even pieces, and ends it with its hash.
class HashedPieces {
 public:
  explicit HashedPieces(SnapshotSink sink) : sink_(sink) {}

  Result<> add(std::string_view pages, uint64_t database_bytes) {
    total_ = database_bytes + Sha256::bytes;
    while (!pages.empty()) {
      const std::string_view part = pages.substr(0, snapshot_piece_bytes - piece_.size());
      piece_ += part;
      pages.remove_prefix(part.size());
      if (piece_.size() == snapshot_piece_bytes) KEELSON_TRY(flush());
    }
    return {};
  }

  Result<> finish() {
    if (!piece_.empty()) KEELSON_TRY(flush());
    return sink_(hash_.finish(), 0);
  }

 private:
  Result<> flush() {
    hash_.add(piece_);
    sent_ += piece_.size();
    KEELSON_TRY(sink_(piece_, total_ - sent_));
    piece_.clear();
    return {};
  }

  SnapshotSink sink_;
  Sha256 hash_;
  std::string piece_;
  uint64_t sent_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

Result<> write_snapshot(const Image& image, SnapshotSink sink) {
  bolt::Buckets buckets;
  for (auto& [name, bucket] : small_buckets(image.info())) {
    buckets[name] = [records = std::move(bucket)](bolt::RecordVisitor visit) -> Result<> {
      for (const auto& [key, value] : records) KEELSON_TRY(visit(key, value));
      return {};
    };
  }
  buckets[snapshot_format::key_bucket] = [&](bolt::RecordVisitor visit) {
    return give_keys(image, visit);
  };
  HashedPieces pieces(sink);
  KEELSON_TRY(bolt::write(
      buckets, [&](std::string_view pages, uint64_t total) { return pieces.add(pages, total); }));
  return pieces.finish();
}

Result<> write_snapshot(const Store& store, SnapshotSink sink) {
  KEELSON_LET(image, image_of(store));
  return write_snapshot(*image, sink);
}

}  // namespace keelson
