#include "controllers/set/census.h"

#include <absl/random/random.h>

#include <algorithm>

namespace keelson::set {
namespace {

using controllers::ObjectPtr;

std::string new_author() { return fmt::format("{:016x}", absl::Uniform<uint64_t>(absl::BitGen())); }

std::optional<int> ordinal_in(const SetObject& set, const controllers::Object& object) {
  const auto name = parse_replica_name(object.metadata.name);
  return name && name->set == set.metadata.name ? std::optional(name->ordinal) : std::nullopt;
}

std::optional<Time> became_ready(const ProcessObject& process) {
  if (process.deleting() || !process.is(process::ready_condition)) return std::nullopt;
  return std::max(controllers::find_condition(process.conditions, process::ready_condition)->since,
                  process.status.start_time.value_or(Time()));
}

}  // namespace

Census::Census() : author_(new_author()) {}

Result<> Census::see_process(const SetObject& set, int ordinal, const ObjectPtr& source, Time now,
                             Entry& entry) {
  if (entry.process_source == source) return {};
  KEELSON_LET(process, controllers::decode<process::Process>(*source));
  const std::optional<Time> ready = became_ready(process);
  if (!entry.process || ready != became_ready(*entry.process)) {
    // Its node's clock may be ahead of this one.
    entry.ready_since = ready ? std::optional(std::min(*ready, now)) : std::nullopt;
  }
  entry.is_outdated = controllers::encode_fields(process.spec) !=
                      controllers::encode_fields(process_spec(set, ordinal));
  entry.process = std::make_shared<const ProcessObject>(std::move(process));
  entry.process_source = source;
  return {};
}

Result<> Census::see_volume(const ObjectPtr& source, Entry& entry) {
  if (entry.volume_source == source) return {};
  KEELSON_LET(volume, controllers::decode<volume::Volume>(*source));
  if (!volume.status.data_id.empty()) {
    // After a rewind, an old status would still bear the signature.
    if (volume.status.serial < entry.serial) author_ = new_author();
    entry.serial = volume.status.serial;
  }
  entry.volume = std::make_shared<const VolumeObject>(std::move(volume));
  entry.volume_source = source;
  return {};
}

Result<Measured> Census::take(const SetObject& set, const std::vector<ObjectPtr>& processes,
                              const std::vector<ObjectPtr>& volumes, Time now) {
  controllers::Json shape = {controllers::encode_fields(set.spec.process), set.spec.port_step};
  if (shape != shape_) {
    for (auto& [ordinal, entry] : entries_) entry.process_source.reset();
    shape_ = std::move(shape);
  }

  Measured measured;
  std::map<int, Replica> replicas;
  for (int ordinal = 0; ordinal < set.spec.replicas; ++ordinal) replicas[ordinal];
  for (const ObjectPtr& source : processes) {
    const std::optional<int> ordinal = ordinal_in(set, *source);
    if (!ordinal) continue;
    Entry& entry = entries_[*ordinal];
    KEELSON_TRY(see_process(set, *ordinal, source, now, entry));
    Replica& replica = replicas[*ordinal];
    if (!source->metadata.is_owned_by(set.metadata.uid)) {
      replica.foreign = entry.process;
      continue;
    }
    if (entry.ready_since) entry.ready_since = std::min(*entry.ready_since, now);
    replica.process = entry.process;
    replica.is_outdated = entry.is_outdated;
    replica.ready_since = entry.ready_since;
  }
  for (const ObjectPtr& source : volumes) {
    const std::optional<int> ordinal = ordinal_in(set, *source);
    if (!ordinal) {
      measured.misnamed.push_back(source->metadata.name);
      continue;
    }
    Entry& entry = entries_[*ordinal];
    KEELSON_TRY(see_volume(source, entry));
    replicas[*ordinal].volume = entry.volume;
  }

  measured.author = author_;
  measured.replicas.reserve(replicas.size());
  for (auto& [ordinal, replica] : replicas) {
    replica.ordinal = ordinal;
    replica.name = replica_name(set.metadata.name, ordinal);
    measured.replicas.push_back(std::move(replica));
  }
  return measured;
}

}  // namespace keelson::set
