#include "controllers/leader/roster.h"

#include <nlohmann/json.hpp>

#include "api/resource/object.h"

namespace keelson::leader {
namespace {

// A record that cannot be read still shows that its writer is alive.
Record read_record(const std::string& text) {
  const auto json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  const auto text_at = [&](const char* key) {
    return std::string(resource::text_of(resource::member(json, key)));
  };
  return {{text_at("name"), text_at("url")},
          text_at("place"),
          resource::parse_version(text_at("followed")).value_or(Revision{})};
}

}  // namespace

std::string to_text(const Record& record) {
  return nlohmann::json{{"name", record.instance.name},
                        {"url", record.instance.url},
                        {"place", record.place},
                        {"followed", std::to_string(record.followed.value)}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void Roster::note(const std::vector<Entry>& records, Instant now) {
  std::map<std::string, Sighting> latest;
  for (const Entry& entry : records) {
    const Sighting* earlier = find(entry.key);
    latest[entry.key] = earlier != nullptr && earlier->written == entry.mod_revision
                            ? *earlier
                            : Sighting{read_record(entry.value), entry.create_revision,
                                       entry.mod_revision, now, earlier != nullptr};
  }
  sightings_ = std::move(latest);
  read_at_ = now;
}

const Sighting* Roster::find(const std::string& key) const {
  const auto found = sightings_.find(key);
  return found == sightings_.end() ? nullptr : &found->second;
}

}  // namespace keelson::leader
