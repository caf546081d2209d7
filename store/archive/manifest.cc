#include "store/archive/manifest.h"

#include <algorithm>
#include <sstream>

#include "store/checksum.h"

namespace keelson::archive {
namespace {

constexpr std::string_view manifest_title = "keelson-archive";

std::string checksum_line(std::string_view text) {
  return fmt::format("checksum {:016x}\n", checksum(text));
}

int64_t micros_of(Time time) { return time.time_since_epoch().count(); }

std::istream& operator>>(std::istream& in, Time& time) {
  int64_t micros = 0;
  in >> micros;
  time = Time(std::chrono::microseconds(micros));
  return in;
}

Result<size_t> find_revision(const std::vector<Segment>& segments, Revision revision) {
  std::optional<size_t> found;
  std::optional<Revision> earlier;
  for (size_t index = 0; index < segments.size(); ++index) {
    const Segment& segment = segments[index];
    if (segment.last < revision) earlier = segment.last;
    if (revision < segment.start || revision > segment.last) continue;
    if (found && segments[index - 1].last != segment.start) {
      return fail(Code::failed_precondition,
                  "the store gave out revision {} more than once, as --revisions=dense allows; "
                  "name a time instead",
                  revision);
    }
    found = index;
  }
  if (found) return *found;
  if (!earlier) {
    return fail(Code::not_found, "the archive starts at revision {}, after {}",
                segments.front().start, revision);
  }
  return fail(Code::not_found, "the archive has no revision {}; the nearest before it is {}",
              revision, *earlier);
}

// A clock that was set back makes some times occur twice.
Result<std::optional<size_t>> find_time_within(const std::vector<Segment>& segments, Time time) {
  std::optional<size_t> found;
  for (size_t index = 0; index < segments.size(); ++index) {
    const Segment& segment = segments[index];
    if (time < segment.first_time || time > segment.last_time) continue;
    if (found && (*found + 1 != index || segments[*found].last_time > segment.first_time)) {
      return fail(Code::failed_precondition,
                  "the store's clock read {} twice, in revisions {} to {} and {} to {}; name a "
                  "revision instead",
                  format_time(time), segments[*found].start, segments[*found].last, segment.start,
                  segment.last);
    }
    found = index;
  }
  return found;
}

Result<size_t> find_time(const std::vector<Segment>& segments, Time time) {
  KEELSON_LET(within, find_time_within(segments, time));
  if (within) return *within;
  std::optional<size_t> before;
  for (size_t index = 0; index < segments.size(); ++index) {
    const Time end = segments[index].last_time;
    if (end <= time && (!before || end >= segments[*before].last_time)) before = index;
  }
  if (!before) {
    return fail(Code::not_found, "the archive starts at {} (revision {}), after {}",
                format_time(segments.front().first_time), segments.front().start,
                format_time(time));
  }
  if (*before + 1 == segments.size() || segments[*before + 1].continues) return *before;
  const Segment& ended = segments[*before];
  const Segment& next = segments[*before + 1];
  return fail(Code::not_found,
              "the archive has no record of {}: it breaks off at revision {} ({}) and starts again "
              "at revision {} ({}); name one of those revisions",
              format_time(time), ended.last, format_time(ended.last_time), next.start,
              format_time(next.first_time));
}

}  // namespace

std::string Segment::log_name() const { return fmt::format("{:010}.log", number); }

std::string Segment::snapshot_name() const { return fmt::format("{:010}.snapshot", number); }

std::optional<size_t> Manifest::base_of(size_t index) const {
  while (segments[index].snapshot_bytes == 0) {
    if (index == 0 || !segments[index].continues) return std::nullopt;
    --index;
  }
  return index;
}

void Manifest::drop_unfinished() {
  while (!segments.empty() && !base_of(segments.size() - 1)) segments.pop_back();
}

size_t Manifest::expired(Time oldest) const {
  std::vector<size_t> bases;
  for (size_t index = 0; index < segments.size(); ++index) {
    if (segments[index].snapshot_bytes != 0) bases.push_back(index);
  }
  size_t count = 0;
  for (size_t base = 1; base + 1 < bases.size(); ++base) {
    const auto is_old = [&](const Segment& segment) { return segment.last_time <= oldest; };
    const auto first = segments.begin() + static_cast<ptrdiff_t>(count);
    const auto kept = segments.begin() + static_cast<ptrdiff_t>(bases[base]);
    if (kept->opened > oldest || !std::all_of(first, kept, is_old)) break;
    count = bases[base];
  }
  return count;
}

Result<size_t> Manifest::find(const Moment& moment) const {
  if (const auto* revision = std::get_if<Revision>(&moment)) {
    return find_revision(segments, *revision);
  }
  return find_time(segments, std::get<Time>(moment));
}

std::string encode(const Manifest& manifest) {
  std::string text = fmt::format("{} {}\nstore {}\nhighest {}\n", manifest_title, archive_format,
                                 manifest.store_id, manifest.highest);
  for (const Segment& segment : manifest.segments) {
    text += fmt::format("segment {} {:d} {} {} {} {} {} {} {} {}\n", segment.number,
                        segment.continues, segment.start, segment.last, micros_of(segment.opened),
                        micros_of(segment.first_time), micros_of(segment.last_time),
                        segment.commits, segment.log_bytes, segment.snapshot_bytes);
  }
  return text + checksum_line(text);
}

Result<Manifest> decode_manifest(std::string_view text) {
  const std::string_view body = text.substr(0, text.rfind("checksum "));
  if (text.substr(body.size()) != checksum_line(body)) {
    return fail(Code::corrupt, "it does not match its checksum");
  }
  std::istringstream in{std::string(body)};
  in.imbue(std::locale::classic());
  Manifest manifest;
  std::string word;
  int format = 0;
  if (in >> word >> format && word == manifest_title && format > archive_format) {
    return fail(Code::unsupported, "its format, {}, needs a newer Keelson", format);
  }
  in >> word >> manifest.store_id >> word >> manifest.highest.value;
  for (Segment segment; in && !(in >> std::ws).eof(); manifest.segments.push_back(segment)) {
    in >> word >> segment.number >> segment.continues >> segment.start.value >>
        segment.last.value >> segment.opened >> segment.first_time >> segment.last_time >>
        segment.commits >> segment.log_bytes >> segment.snapshot_bytes;
  }
  if (in.fail()) return fail(Code::corrupt, "it is malformed");
  return manifest;
}

Result<Manifest> read_manifest(const Files& files, const Path& path) {
  KEELSON_LET(text, files.read(path));
  return decode_manifest(text).map_error([&](const Error& error) {
    return Error{error.code, fmt::format("cannot use {}: {}", path.string(), error.message)};
  });
}

}  // namespace keelson::archive
