// store/backup/snapshot_format.h: the buckets and keys of an etcd snapshot.
#pragma once
#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>

#include "store/backup/bolt_format.h"
#include "store/types.h"

namespace keelson::snapshot_format {

constexpr auto key_bucket = "key";
constexpr auto lease_bucket = "lease";
constexpr auto meta_bucket = "meta";
constexpr auto cluster_bucket = "cluster";
// The setting `BUCKET/KEY` holds the record `KEY` of each of these.
constexpr std::array<std::string_view, 3> auth_buckets = {"auth", "authRoles", "authUsers"};
inline constexpr std::array empty_buckets = {"alarm", "members", "members_removed"};

constexpr auto finished_compaction_key = "finishedCompactRev";
constexpr auto scheduled_compaction_key = "scheduledCompactRev";
constexpr auto applied_index_key = "consistent_index";

// What etcd has no place for. etcd ignores this bucket.
constexpr auto own_bucket = "keelson";
constexpr auto settings_key = "settings";
constexpr auto store_id_key = "store_id";
constexpr auto time_key = "time";

constexpr size_t revision_key_bytes = 17;
constexpr char tombstone_mark = 't';

inline bool is_auth_setting(std::string_view name) {
  return std::ranges::count(auth_buckets, name.substr(0, name.find('/'))) > 0;
}

inline std::string encode_number(int64_t number) {
  return std::string(bolt::bytes_of(boost::endian::native_to_big(number)));
}

// Zero if there are too few bytes.
inline int64_t decode_number(std::string_view bytes) {
  if (bytes.size() < sizeof(int64_t)) return 0;
  return boost::endian::big_to_native(bolt::load<int64_t>(bytes));
}

// `place` orders the changes within one revision.
inline std::string revision_key(Revision revision, int64_t place) {
  return encode_number(revision.value) + '_' + encode_number(place);
}

}  // namespace keelson::snapshot_format
