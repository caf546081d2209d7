#include <absl/container/flat_hash_map.h>
#include <absl/random/random.h>
#include <xxhash.h>

#include <future>

#include "store/backup/bolt_reader.h"
#include "store/backup/messages.h"
#include "store/backup/sha256.h"
#include "store/backup/snapshot.h"
#include "store/backup/snapshot_format.h"

namespace keelson {
namespace {

constexpr size_t hash_read_bytes = size_t{256} << 10;
constexpr uint64_t smallest_page_bytes = 512;
// Leaves a restored store room for its own revisions, which must stay below 2^53.
constexpr Revision highest_importable{int64_t{1} << 52};

Result<> check_hash(const FileReader& file, uint64_t bytes, const Progress& progress) {
  Sha256 hash;
  for (uint64_t offset = 0; offset < bytes; offset += hash_read_bytes) {
    KEELSON_LET(piece, file.read(offset, std::min<uint64_t>(hash_read_bytes, bytes - offset)));
    hash.add(piece);
    if (progress) progress("checking", offset + piece.size(), bytes);
  }
  KEELSON_LET(stored, file.read(bytes, Sha256::bytes));
  if (stored != hash.finish()) return fail(Code::corrupt, "its contents do not match its hash");
  return {};
}

class SnapshotImage final : public Image {
 public:
  SnapshotImage(std::unique_ptr<FileReader> file, bolt::Reader database)
      : file_(std::move(file)), database_(std::move(database)) {}

  [[nodiscard]] const ImageInfo& info() const override { return info_; }

  [[nodiscard]] Result<> scan(EntryVisitor visit) const override {
    size_t index = 0;
    Entry entry;
    const auto give = [&](std::string_view, std::string_view record) -> Result<> {
      const size_t place = index++;
      if (place < live_.size() && !live_[place]) return {};
      if (!messages::decode(record, entry)) {
        return fail(Code::corrupt, "the snapshot changed while it was being read");
      }
      return visit(entry);
    };
    return database_.scan(snapshot_format::key_bucket, give);
  }

  Result<> load() {
    if (!database_.has_bucket(snapshot_format::key_bucket)) {
      return fail(Code::corrupt, "it is a bbolt database, but not one of etcd's");
    }
    info_.revision = {1};
    KEELSON_TRY(load_meta());
    KEELSON_TRY(find_live_records());
    KEELSON_TRY(load_leases());
    KEELSON_TRY(load_auth());
    if (info_.revision > highest_importable) {
      return fail(Code::unsupported, "its revision, {}, is above {}", info_.revision,
                  highest_importable);
    }
    info_.highest = info_.revision;
    return {};
  }

 private:
  // The bucket is a log: only the last record of each key counts, and only if it is a put.
  Result<> find_live_records() {
    using namespace snapshot_format;
    // Keys are known by a 128-bit hash, which takes less time and memory than a copy of each.
    absl::flat_hash_map<std::pair<uint64_t, uint64_t>, size_t> latest;
    const auto seed = absl::Uniform<uint64_t>(absl::BitGen());
    Entry entry;
    const auto replay = [&](std::string_view place, std::string_view record) -> Result<> {
      const Revision revision{decode_number(place)};
      const bool erased = place.size() == revision_key_bytes + 1 && place.back() == tombstone_mark;
      if ((place.size() != revision_key_bytes && !erased) || revision.value <= 0) {
        return fail(Code::corrupt, "a record has a bad revision");
      }
      info_.revision = std::max(info_.revision, revision);
      // `etcdutl snapshot restore --bump-revision` leaves an empty record.
      live_.push_back(!erased && !record.empty());
      if (record.empty()) return {};
      if (!messages::decode(record, entry) || (!erased && !is_sound(entry, revision))) {
        return fail(Code::corrupt, "the record at revision {} is malformed", revision);
      }
      if (info_.store_id != 0) return {};  // Keelson writes no history.
      const XXH128_hash_t key = XXH3_128bits_withSeed(entry.key.data(), entry.key.size(), seed);
      const auto [found, is_new] = latest.try_emplace({key.low64, key.high64}, live_.size() - 1);
      if (!is_new) live_[std::exchange(found->second, live_.size() - 1)] = false;
      return {};
    };
    KEELSON_TRY(database_.scan(key_bucket, replay));
    info_.keys = std::count(live_.begin(), live_.end(), true);
    return {};
  }

  static bool is_sound(const Entry& entry, Revision revision) {
    return entry.mod_revision == revision && entry.create_revision.value > 0 &&
           entry.create_revision <= revision && entry.version > 0 &&
           entry.version <= highest_importable.value;
  }

  Result<> load_leases() {
    const auto keep = [&](std::string_view, std::string_view record) -> Result<> {
      if (messages::decode_lease(record, info_.leases)) return {};
      return fail(Code::corrupt, "a lease is malformed");
    };
    return database_.scan(snapshot_format::lease_bucket, keep);
  }

  Result<> load_auth() {
    for (const std::string_view bucket : snapshot_format::auth_buckets) {
      KEELSON_TRY(database_.scan(bucket, [&](std::string_view key, std::string_view value) {
        info_.settings[fmt::format("{}/{}", bucket, key)] = value;
        return Result<>();
      }));
    }
    return {};
  }

  Result<> load_meta() {
    using namespace snapshot_format;
    bool used_by_etcd = false;
    KEELSON_TRY(database_.scan(meta_bucket, [&](std::string_view key, std::string_view value) {
      if (key == finished_compaction_key || key == scheduled_compaction_key) {
        info_.revision = std::max(info_.revision, Revision{decode_number(value)});
      }
      used_by_etcd |= key == applied_index_key;
      return Result<>();
    }));
    // etcd carries our bucket along without keeping it true.
    if (used_by_etcd) return {};
    return database_.scan(
        own_bucket, [&](std::string_view key, std::string_view value) -> Result<> {
          if (key == store_id_key) info_.store_id = std::max<int64_t>(decode_number(value), 0);
          if (key == time_key) info_.time = Time(std::chrono::microseconds(decode_number(value)));
          if (key == settings_key && !messages::decode_settings(value, info_.settings)) {
            return fail(Code::corrupt, "its settings are malformed");
          }
          return {};
        });
  }

  std::unique_ptr<FileReader> file_;
  bolt::Reader database_;
  ImageInfo info_;
  std::vector<bool> live_;  // For each record of the key bucket.
};

Result<std::unique_ptr<Image>> check_and_open(std::unique_ptr<FileReader> owned,
                                              const SnapshotOptions& options) {
  const FileReader& file = *owned;
  if (file.size() == 0) return fail(Code::corrupt, "it is empty");
  const bool hashed = file.size() % smallest_page_bytes == Sha256::bytes;
  const uint64_t bytes = file.size() - (hashed ? Sha256::bytes : 0);
  KEELSON_LET(database, bolt::Reader::open(file, bytes));
  if (options.has_hash && !hashed) {
    return fail(Code::corrupt,
                "it does not end in a hash, so it is cut short, or is a copy of etcd's database "
                "file, which needs --skip-hash-check");
  }
  auto image = std::make_unique<SnapshotImage>(std::move(owned), std::move(database));
  // The two checks take about as long as each other.
  auto loaded = std::async(std::launch::async, [&] { return image->load(); });
  if (hashed) KEELSON_TRY(check_hash(file, bytes, options.progress));
  KEELSON_TRY(loaded.get());
  return image;
}

}  // namespace

Result<std::unique_ptr<Image>> open_snapshot(const Path& path, const SnapshotOptions& options) {
  KEELSON_LET(file, options.files.open(path));
  return check_and_open(std::move(file), options).map_error([&](const Error& error) {
    return Error{error.code,
                 fmt::format("{} is not a usable snapshot: {}", path.string(), error.message)};
  });
}

}  // namespace keelson
