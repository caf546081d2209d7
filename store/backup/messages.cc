#include "store/backup/messages.h"

#include <algorithm>

namespace keelson::messages {
namespace {

enum EntryTag : uint32_t { key_tag = 1, create_tag, mod_tag, version_tag, value_tag, lease_tag };
enum LeaseTag : uint32_t { lease_id_tag = 1, lease_ttl_tag };
enum SettingTag : uint32_t { setting_name_tag = 1, setting_value_tag };

}  // namespace

void encode(const Entry& entry, std::string& message) {
  message.clear();
  add_bytes(message, key_tag, entry.key);
  if (entry.create_revision) add_number(message, create_tag, entry.create_revision.value);
  if (entry.mod_revision) add_number(message, mod_tag, entry.mod_revision.value);
  if (entry.version != 0) add_number(message, version_tag, entry.version);
  if (!entry.value.empty()) add_bytes(message, value_tag, entry.value);
  if (entry.lease) add_number(message, lease_tag, entry.lease.value);
}

bool decode(std::string_view message, Entry& entry) {
  entry.key.clear();
  entry.value.clear();
  entry.create_revision = entry.mod_revision = {};
  entry.version = 0;
  entry.lease = {};
  const bool whole = for_each_field(message, [&](const Field& field) {
    if (field.tag == key_tag) entry.key = field.bytes;
    if (field.tag == create_tag) entry.create_revision = {field.number};
    if (field.tag == mod_tag) entry.mod_revision = {field.number};
    if (field.tag == version_tag) entry.version = field.number;
    if (field.tag == value_tag) entry.value = field.bytes;
    if (field.tag == lease_tag) entry.lease = {field.number};
  });
  return whole && !entry.key.empty();
}

std::string encode_lease(LeaseId id, std::chrono::seconds ttl) {
  std::string message;
  add_number(message, lease_id_tag, id.value);
  add_number(message, lease_ttl_tag, ttl.count());
  return message;
}

bool decode_lease(std::string_view message, LeaseTtls& leases) {
  LeaseId id;
  std::chrono::seconds ttl{};
  const bool whole = for_each_field(message, [&](const Field& field) {
    if (field.tag == lease_id_tag) id = {field.number};
    if (field.tag == lease_ttl_tag) ttl = std::chrono::seconds(field.number);
  });
  if (!whole || !id) return false;
  leases[id] = std::clamp(ttl, min_lease_ttl, max_lease_ttl);
  return true;
}

std::string encode_settings(const Settings& settings) {
  std::string message;
  for (const auto& [name, value] : settings) {
    add_bytes(message, setting_name_tag, name);
    add_bytes(message, setting_value_tag, value);
  }
  return message;
}

bool decode_settings(std::string_view message, Settings& settings) {
  std::string name;
  return for_each_field(message, [&](const Field& field) {
    if (field.tag == setting_name_tag) name = field.bytes;
    if (field.tag == setting_value_tag) settings[name] = field.bytes;
  });
}

}  // namespace keelson::messages
