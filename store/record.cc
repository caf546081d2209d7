#include "store/record.h"

#include "store/encoding.h"

namespace keelson::store {
namespace {

constexpr int64_t erased_flag = 1;
constexpr int64_t ends_revision_flag = 2;

}  // namespace

Event Record::to_event() const {
  return {
      erased ? Event::Type::erase : Event::Type::put,
      {std::string(key), std::string(value), create_revision, position.revision, version, lease},
      time};
}

Record record_of(const Entry& entry, Position position, Time time) {
  return {.position = position,
          .erased = entry.version == 0,
          .time = time,
          .key = entry.key,
          .value = entry.value,
          .create_revision = entry.create_revision,
          .version = entry.version,
          .lease = entry.lease};
}

std::string event_key(Position position) {
  std::string key = table_key(Table::events, position.revision.value);
  put_fixed(key, position.sub);
  return key;
}

Position position_of(std::string_view event_key) {
  Decoder decoder(event_key.substr(1));
  return {{static_cast<int64_t>(decoder.fixed<uint64_t>())}, decoder.fixed<uint32_t>()};
}

void encode_record(const Record& record, std::string& out) {
  out.clear();
  put_varint(out,
             (record.erased ? erased_flag : 0) | (record.ends_revision ? ends_revision_flag : 0));
  put_varint(out, record.time.time_since_epoch().count());
  put_sized(out, record.key);
  if (record.erased) return;
  put_varint(out, record.position.revision.value - record.create_revision.value);
  put_varint(out, record.version);
  put_varint(out, record.lease.value);
  out.append(record.value);
}

Result<Record> decode_record(Position position, std::string_view bytes) {
  Decoder decoder(bytes);
  const int64_t flags = decoder.varint();
  Record record{.position = position,
                .erased = (flags & erased_flag) != 0,
                .ends_revision = (flags & ends_revision_flag) != 0,
                .time = Time(std::chrono::microseconds(decoder.varint())),
                .key = decoder.sized()};
  if (!record.erased) {
    record.create_revision = {position.revision.value - decoder.varint()};
    record.version = decoder.varint();
    record.lease = {decoder.varint()};
    record.value = decoder.rest();
  }
  if (!decoder.ok()) {
    return fail(Code::corrupt, "the record of revision {} is damaged", position.revision);
  }
  return record;
}

std::string table_key(Table table, std::string_view name) {
  return std::string(1, static_cast<char>(table)).append(name);
}

std::string table_key(Table table, int64_t number) {
  std::string key = table_key(table);
  put_fixed(key, static_cast<uint64_t>(number));
  return key;
}

std::string encode_run(const RunStart& run) {
  return encode_numbers({run.previous_last.value, run.time.time_since_epoch().count()});
}

RunStart decode_run(std::string_view name, std::string_view value) {
  Decoder decoder(value);
  return {{static_cast<int64_t>(Decoder(name).fixed<uint64_t>())},
          {decoder.varint()},
          Time(std::chrono::microseconds(decoder.varint()))};
}

std::string encode_numbers(std::initializer_list<int64_t> numbers) {
  std::string bytes;
  for (const int64_t number : numbers) put_varint(bytes, number);
  return bytes;
}

}  // namespace keelson::store
