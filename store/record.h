// store/record.h: the keys and values that the store keeps in RocksDB. See docs/format.md.
#pragma once
#include <optional>

#include "store/timeline.h"

namespace keelson::store {

// Where one event lies in the log: its revision, and its place among that revision's events.
struct Position {
  Revision revision;
  uint32_t sub = 0;
  auto operator<=>(const Position&) const = default;
};

// The first byte of a RocksDB key. Events sort first, so that new files overlap few old ones.
enum class Table : char {
  events = 'e',
  floor = 'f',
  leases = 'l',
  lease_clock = 'm',
  runs = 'r',
  settings = 's',
};

// An event as it is stored. The views point into RocksDB's bytes.
struct Record {
  Position position;
  bool erased = false;
  bool ends_revision = false;
  Time time;
  std::string_view key;
  std::string_view value;
  Revision create_revision;
  int64_t version = 0;
  LeaseId lease;

  [[nodiscard]] Event to_event() const;
};

// A record that points into `entry`.
[[nodiscard]] Record record_of(const Entry& entry, Position position, Time time);

[[nodiscard]] std::string event_key(Position position);
[[nodiscard]] Position position_of(std::string_view event_key);
void encode_record(const Record& record, std::string& out);
[[nodiscard]] Result<Record> decode_record(Position position, std::string_view bytes);

[[nodiscard]] std::string table_key(Table table, std::string_view name = {});
[[nodiscard]] std::string table_key(Table table, int64_t number);
[[nodiscard]] std::string encode_run(const RunStart& run);
[[nodiscard]] RunStart decode_run(std::string_view name, std::string_view value);
// The values of the tables other than events and settings are lists of varints.
[[nodiscard]] std::string encode_numbers(std::initializer_list<int64_t> numbers);

}  // namespace keelson::store
