// store/backup/messages.h: the few protobuf messages in snapshots, archives and rewind plans.
#pragma once
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "store/backup/image.h"

namespace keelson::messages {

// A number or some bytes. Whichever it is not reads as zero or empty.
struct Field {
  uint32_t tag = 0;
  int64_t number = 0;
  std::string_view bytes;
};

// Calls `visit` with each field. False if the message is malformed.
template <typename Visit>
[[nodiscard]] bool for_each_field(std::string_view message, Visit&& visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) {
      const uint32_t tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        visit(Field{.tag = tag, .number = reader.get_int64()});
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        visit(Field{.tag = tag, .bytes = {view.data(), view.size()}});
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

inline void add_bytes(std::string& message, uint32_t tag, std::string_view bytes) {
  protozero::pbf_writer(message).add_bytes(tag, bytes.data(), bytes.size());
}

inline void add_number(std::string& message, uint32_t tag, int64_t number) {
  protozero::pbf_writer(message).add_int64(tag, number);
}

// etcd's KeyValue. These two reuse the memory of their output. Each `decode` is false if the
// message is malformed.
void encode(const Entry& entry, std::string& message);
[[nodiscard]] bool decode(std::string_view message, Entry& entry);

// etcd's Lease.
[[nodiscard]] std::string encode_lease(LeaseId id, std::chrono::seconds ttl);
[[nodiscard]] bool decode_lease(std::string_view message, LeaseTtls& leases);

[[nodiscard]] std::string encode_settings(const Settings& settings);
[[nodiscard]] bool decode_settings(std::string_view message, Settings& settings);

}  // namespace keelson::messages
