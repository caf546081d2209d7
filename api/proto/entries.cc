#include <google/protobuf/io/coded_stream.h>

#include <climits>

#include "api/proto/convert.h"

namespace keelson::proto {
namespace {

void set_numbers(const Entry& entry, mvccpb::KeyValue& wire) {
  wire.set_create_revision(entry.create_revision.value);
  wire.set_mod_revision(entry.mod_revision.value);
  wire.set_version(entry.version);
  wire.set_lease(entry.lease.value);
}

}  // namespace

bool parse(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (bytes.size() > INT_MAX) return false;
  const int size = static_cast<int>(bytes.size());
  if (message.ParseFromArray(bytes.data(), size)) return true;
  // Only the slower parser takes a limit. Each level of a transaction is two messages.
  google::protobuf::io::CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                                               size);
  input.SetRecursionLimit(2 * (max_txn_depth + 4));
  return message.ParseFromCodedStream(&input) && input.ConsumedEntireMessage();
}

void to_wire(Entry&& entry, mvccpb::KeyValue& wire) {
  set_numbers(entry, wire);
  wire.set_key(std::move(entry.key));
  if (!entry.value.empty()) wire.set_value(std::move(entry.value));
}

void to_wire(const Entry& entry, mvccpb::KeyValue& wire) {
  set_numbers(entry, wire);
  wire.set_key(entry.key);
  wire.set_value(entry.value);
}

Entry from_wire(mvccpb::KeyValue&& wire) {
  return {.key = std::move(*wire.mutable_key()),
          .value = std::move(*wire.mutable_value()),
          .create_revision = {wire.create_revision()},
          .mod_revision = {wire.mod_revision()},
          .version = wire.version(),
          .lease = {wire.lease()}};
}

void to_wire(const Event& event, const std::optional<Entry>& previous, mvccpb::Event& wire) {
  wire.set_type(event.type == Event::Type::put ? mvccpb::Event::PUT : mvccpb::Event::DELETE);
  to_wire(event.entry, *wire.mutable_kv());
  if (previous) to_wire(*previous, *wire.mutable_prev_kv());
}

Event from_wire(mvccpb::Event& wire) {
  return {.type = wire.type() == mvccpb::Event::PUT ? Event::Type::put : Event::Type::erase,
          .entry = from_wire(std::move(*wire.mutable_kv()))};
}

}  // namespace keelson::proto
