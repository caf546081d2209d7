#include "store/backup/etcd_directory.h"

#include "store/backup/bolt_reader.h"
#include "store/backup/messages.h"
#include "store/backup/snapshot.h"
#include "store/backup/snapshot_format.h"

namespace keelson {
namespace {

// etcd's log is a row of records, each after a word that gives its length and its padding.
constexpr int wal_padding_shift = 56;
constexpr uint64_t wal_padding_mask = 7;
constexpr uint32_t wal_type_tag = 1;
constexpr uint32_t wal_data_tag = 3;
constexpr int64_t wal_entry_type = 2;
constexpr uint32_t raft_index_tag = 3;

Path database_path(const Path& directory) { return directory / "member/snap/db"; }

Result<int64_t> applied_index(const Files& files, const Path& directory) {
  KEELSON_LET(file, files.open(database_path(directory)));
  KEELSON_LET(database, bolt::Reader::open(*file, file->size()));
  int64_t index = 0;
  const auto note = [&](std::string_view key, std::string_view value) {
    if (key == snapshot_format::applied_index_key) index = snapshot_format::decode_number(value);
    return Result<>();
  };
  KEELSON_TRY(database.scan(snapshot_format::meta_bucket, note));
  return index;
}

// Zero if the record is no entry; empty if it is malformed.
std::optional<int64_t> entry_index(std::string_view record) {
  int64_t type = 0;
  int64_t index = 0;
  std::string_view data;
  const auto read_record = [&](const messages::Field& field) {
    if (field.tag == wal_type_tag) type = field.number;
    if (field.tag == wal_data_tag) data = field.bytes;
  };
  const auto read_entry = [&](const messages::Field& field) {
    if (field.tag == raft_index_tag) index = field.number;
  };
  if (!messages::for_each_field(record, read_record)) return std::nullopt;
  if (type == wal_entry_type && !messages::for_each_field(data, read_entry)) return std::nullopt;
  return index;
}

Result<int64_t> last_index_in(std::string_view log) {
  int64_t last = 0;
  while (log.size() >= sizeof(uint64_t)) {
    const auto word = bolt::load<uint64_t>(log);
    if (word == 0) break;  // The rest was allocated ahead.
    log.remove_prefix(sizeof(word));
    const uint64_t bytes = word & ((uint64_t{1} << wal_padding_shift) - 1);
    const uint64_t padded = bytes + ((word >> wal_padding_shift) & wal_padding_mask);
    const auto index = padded <= log.size() ? entry_index(log.substr(0, bytes)) : std::nullopt;
    if (!index) return fail(Code::failed_precondition, "its log ends in a torn record");
    if (*index != 0) last = *index;
    log.remove_prefix(padded);
  }
  return last;
}

Result<> check_log_is_applied(const Files& files, const Path& directory) {
  const Path logs = directory / "member/wal";
  auto names = files.list(logs).value_or(std::vector<std::string>());
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(".wal"); });
  if (names.empty()) return fail(Code::failed_precondition, "it has no log in member/wal");
  KEELSON_LET(applied, applied_index(files, directory));
  for (; !names.empty(); names.pop_back()) {
    KEELSON_LET(log, files.read(logs / names.back()));
    KEELSON_LET(last, last_index_in(log));
    if (last > applied) {
      return fail(Code::failed_precondition,
                  "its log (entry {}) is ahead of its database (entry {})", last, applied);
    }
    if (last != 0) break;
  }
  return {};
}

}  // namespace

std::optional<std::filesystem::file_time_type> last_written(const Path& directory) {
  std::optional<std::filesystem::file_time_type> latest;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator each(directory, error), end; each != end;
       each.increment(error)) {
    latest = std::max(latest, std::optional(each->last_write_time(error)));
  }
  return latest;
}

bool is_etcd_directory(const Files& files, const Path& directory) {
  return files.exists(database_path(directory));
}

Result<std::unique_ptr<Image>> open_etcd_directory(const Files& files, const Path& directory) {
  // etcd holds this lock while it runs. Any other failure comes from a copy that is read-only.
  const auto lock = files.lock(database_path(directory));
  if (!lock && lock.error().code == Code::in_use) {
    return fail(Code::in_use,
                "etcd is running on {}; stop it, or restore from `etcdctl snapshot save FILE`",
                directory.string());
  }
  if (const auto applied = check_log_is_applied(files, directory); !applied) {
    return fail(applied.error().code,
                "etcd's directory {} may be missing acknowledged writes: {}. Start etcd on it, "
                "then stop it with SIGTERM and try again, or restore from `etcdctl snapshot save "
                "FILE`",
                directory.string(), applied.error().message);
  }
  return open_snapshot(database_path(directory), {.has_hash = false, .files = files});
}

}  // namespace keelson
