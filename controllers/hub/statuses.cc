#include "controllers/hub/statuses.h"

#include <spdlog/spdlog.h>

#include <atomic>

namespace keelson::hub {
namespace {

Json status_from(Verdict verdict, const Json& stored) {
  using Conditions = std::vector<controllers::Condition>;
  Conditions conditions =
      controllers::decode_fields<Conditions>(resource::member(stored, "conditions"))
          .value_or(Conditions());
  std::erase_if(conditions, [&](const controllers::Condition& old) {
    return controllers::find_condition(verdict.conditions, old.type) == nullptr;
  });
  const auto now = std::chrono::time_point_cast<Time::duration>(std::chrono::system_clock::now());
  for (controllers::Condition& condition : verdict.conditions) {
    condition.observed_generation = verdict.generation;
    controllers::set_condition(conditions, std::move(condition), now);
  }
  verdict.members["conditions"] = controllers::encode_fields(conditions);
  verdict.members["observedGeneration"] = verdict.generation;
  return std::move(verdict.members);
}

}  // namespace

struct Statuses::Flight {
  Json status;
  Revision written;  // Zero if it failed. Read it once `done` is set.
  std::atomic<bool> done = false;
};

bool Statuses::land(Entry& entry) {
  constexpr std::chrono::seconds retry_delay{1};
  if (!entry.flight) return true;
  if (!entry.flight->done) return false;
  const auto flight = std::exchange(entry.flight, nullptr);
  if (!flight->written) {
    entry.retry_at = placement::Steady::now() + retry_delay;
  } else if (flight->written >= entry.version) {
    entry.status = std::move(flight->status);
    entry.version = flight->written;
  }
  return true;
}

bool Statuses::observe(const resource::Type& type, const Json& object, bool gone) {
  const std::pair key(type.plural, std::string(resource::name_of(object)));
  if (gone) {
    entries_.erase(key);
    return false;
  }
  Entry& entry = entries_[key];
  land(entry);
  const Revision version = resource::resource_version_of(object);
  if (version <= entry.version) return false;
  entry.uid = resource::uid_of(object);
  entry.status = resource::member(object, "status");
  entry.version = version;
  return true;
}

Statuses::Outcome Statuses::store(const resource::Type& type, const std::string& name,
                                  Verdict verdict, Revision term) {
  const auto found = entries_.find({type.plural, name});
  if (found == entries_.end()) return Outcome::stored;
  Entry& entry = found->second;
  if (!land(entry) || placement::Steady::now() < entry.retry_at) return Outcome::waiting;
  Json status = status_from(std::move(verdict), entry.status);
  if (status == entry.status) return Outcome::stored;

  auto write = resource::Write::update_status(
      type, {{"metadata", {{"name", name}, {"uid", entry.uid}}}, {"status", status}});
  write.manager = "placement";
  entry.flight = std::make_shared<Flight>();
  entry.flight->status = std::move(status);
  client_.commit_async(
      {.writes = {std::move(write)}, .term = term},
      [flight = entry.flight](resource::Reply<std::vector<resource::Written>> reply) {
        if (reply) {
          flight->written = reply->front().revision;
        } else {
          spdlog::debug("hub: a status was not stored: {}", reply.error().message);
        }
        flight->done = true;
      });
  return Outcome::writing;
}

}  // namespace keelson::hub
