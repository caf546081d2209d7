#include "store/archive/log.h"

#include "store/backup/frames.h"
#include "store/backup/messages.h"

namespace keelson::archive {
namespace {

enum RecordTag : uint32_t {
  revision_tag = 1,
  time_tag,
  put_tag,
  erase_tag,
  lease_tag,
  settings_tag
};

std::string start_record(Revision revision, Time time) {
  std::string message;
  messages::add_number(message, revision_tag, revision.value);
  messages::add_number(message, time_tag, time.time_since_epoch().count());
  return message;
}

Result<Record> decode_record(std::string_view message) {
  Record record;
  bool sound = true;
  const bool whole = messages::for_each_field(message, [&](const messages::Field& field) {
    if (field.tag == revision_tag) record.revision = {field.number};
    if (field.tag == time_tag) record.time = Time(std::chrono::microseconds(field.number));
    if (field.tag == put_tag || field.tag == erase_tag) {
      Event& event = record.events.emplace_back();
      event.type = field.tag == put_tag ? Event::Type::put : Event::Type::erase;
      event.time = record.time;
      sound &=
          messages::decode(field.bytes, event.entry) && event.entry.mod_revision == record.revision;
    }
    if (field.tag == lease_tag) sound &= messages::decode_lease(field.bytes, record.leases);
    if (field.tag == settings_tag) {
      sound &= messages::decode_settings(field.bytes, record.settings.emplace());
    }
  });
  if (!whole || !sound) return fail(Code::corrupt, "a record is malformed");
  return record;
}

Result<std::optional<Record>> next_record(FrameReader& frames, const Segment& segment,
                                          Revision reached) {
  KEELSON_LET(message, frames.next());
  if (!message) return std::nullopt;
  KEELSON_LET(record, decode_record(*message));
  const Revision least = record.settings ? reached : reached.next();
  if (record.revision < least || record.revision > segment.last) {
    return fail(Code::corrupt, "revision {} does not belong there", record.revision);
  }
  return std::move(record);
}

}  // namespace

void append_commit(std::string& log, std::span<const Event> events, const LeaseTtls& leases) {
  std::string message = start_record(events.front().entry.mod_revision, events.front().time);
  std::string entry;
  for (const Event& event : events) {
    messages::encode(event.entry, entry);
    messages::add_bytes(message, event.type == Event::Type::put ? put_tag : erase_tag, entry);
  }
  for (const auto& [id, ttl] : leases) {
    messages::add_bytes(message, lease_tag, messages::encode_lease(id, ttl));
  }
  append_frame(log, message);
}

void append_settings(std::string& log, Revision revision, Time time, const Settings& settings) {
  std::string message = start_record(revision, time);
  messages::add_bytes(message, settings_tag, messages::encode_settings(settings));
  append_frame(log, message);
}

Result<> read_log(const Files& files, const Path& directory, const Segment& segment,
                  absl::FunctionRef<Result<bool>(Record&&)> visit) {
  if (segment.log_bytes == 0) return {};
  const Path path = directory / segment.log_name();
  KEELSON_LET(file, files.open(path));
  FrameReader frames(*file, segment.log_bytes);
  for (Revision reached = segment.start;;) {
    auto record = next_record(frames, segment, reached);
    if (!record) {
      return fail(record.error().code, "{} is damaged after revision {}: {}", path.string(),
                  reached, record.error().message);
    }
    if (!*record) return {};
    reached = (*record)->revision;
    KEELSON_LET(more, visit(std::move(**record)));
    if (!more) return {};
  }
}

}  // namespace keelson::archive
