#include "api/resource/scan.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "api/resource/keys.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_part_bytes = std::size_t{8} << 20;

tl::unexpected<Status> failed_read(const Error& error, Revision version) {
  if (error.code == Code::compacted) return expired(version);
  if (error.code != Code::future_revision) return fail(Status(error));
  Status status(Reason::timeout, fmt::format("Timeout: Too large resource version: {}", version));
  status.causes.push_back({std::string(cause_version_too_large), "Too large resource version", {}});
  return fail(std::move(status));
}

}  // namespace

Reply<> check_version(Kv& kv, Revision version) {
  const auto probe =
      kv.range({.keys = {std::string(keys::root), {}}, .revision = version, .count_only = true});
  if (!probe) return failed_read(probe.error(), version);
  return {};
}

Reply<Scan> Scan::open(Kv& kv, Filter filter, const ListOptions& options, LabelMemory* labels) {
  Scan scan(kv, std::move(filter));
  if (scan.filter_.selects_by_label()) scan.labels_ = labels;
  if (options.limit > 0) scan.room_ = options.limit;
  if (!options.continue_token.empty()) {
    if (options.version) {
      return refuse(Reason::bad_request,
                    "specifying resource version is not allowed when using continue");
    }
    KEELSON_TRY(scan.resume(options.continue_token));
  } else if (options.exact) {
    scan.meta_.version = options.version;
  } else if (options.version) {
    KEELSON_TRY(check_version(kv, options.version));
  }
  return scan;
}

// A token is "VERSION/REST", where REST is the next key without the selection's prefix. So no
// token can lead out of the selection.
Reply<> Scan::resume(const std::string& token) {
  std::string text;
  const bool readable = absl::WebSafeBase64Unescape(token, &text);
  const std::size_t slash = text.find('/');
  const Revision version = parse_version(text.substr(0, slash)).value_or(Revision{});
  if (!readable || slash == std::string::npos || !version || rest_.is_single()) {
    return refuse(Reason::bad_request, "continue key is not valid");
  }
  meta_.version = version;
  rest_.key += text.substr(slash + 1);
  return {};
}

Reply<std::vector<Entry>> Scan::next() {
  KEELSON_LET(part, read_part());
  if (!meta_.version) meta_.version = part.revision;
  std::vector<Entry> selected;
  selected.reserve(part.entries.size());
  std::int64_t keys_left = part.count;
  for (Entry& entry : part.entries) {
    --keys_left;
    rest_.key.assign(entry.key).push_back('\0');
    const bool was_left_unread = labels_ != nullptr && entry.value.empty();
    if (was_left_unread || !filter_.matches(entry)) continue;
    selected.push_back(std::move(entry));
    if (--room_ == 0) break;
  }
  if (room_ == 0 || keys_left == 0) end_page(keys_left);
  return selected;
}

Reply<RangeOutcome> Scan::read_part() {
  while (true) {
    Range range{.keys = rest_, .limit = part_keys_, .revision = meta_.version};
    if (filter_.selects_all_keys() && room_ < static_cast<std::size_t>(part_keys_)) {
      range.limit = static_cast<std::int64_t>(room_);
    }
    if (range.limit > 1) range.max_bytes = max_part_bytes;
    Result<RangeOutcome> part = labels_ != nullptr ? read_by_label(range) : kv_->range(range);
    if (part) return std::move(*part);
    if (part.error().code != Code::too_large || range.limit == 1) {
      return failed_read(part.error(), meta_.version);
    }
    part_keys_ = range.limit / 2;
  }
}

// Objects that are known not to match may come without their values.
Result<RangeOutcome> Scan::read_by_label(Range range) const {
  constexpr std::size_t cost_of_reading_alone = 4;
  range.keys_only = true;
  KEELSON_LET(part, kv_->range(range));
  range.keys_only = false;
  if (!range.revision) range.revision = part.revision;

  const std::vector<std::size_t> candidates = labels_->candidates(part.entries, filter_);
  if (candidates.size() * cost_of_reading_alone > part.entries.size()) {
    KEELSON_LET(whole, kv_->range(range));
    labels_->note(whole.entries);
    whole.revision = range.revision;
    return std::move(whole);
  }
  std::size_t bytes = 0;
  for (const std::size_t place : candidates) {
    Entry& entry = part.entries[place];
    KEELSON_LET(one, kv_->range({.keys = {entry.key, {}}, .revision = range.revision}));
    labels_->note(one.entries);
    entry = std::move(one.entries.at(0));
    bytes += entry.value.size();
    if (bytes < max_part_bytes) continue;
    part.entries.resize(place + 1);
    break;
  }
  return std::move(part);
}

void Scan::end_page(std::int64_t keys_left) {
  done_ = true;
  if (keys_left == 0) return;
  meta_.continue_token = absl::WebSafeBase64Escape(
      fmt::format("{}/{}", meta_.version, rest_.key.substr(filter_.keys().key.size())));
  if (filter_.selects_all_keys()) meta_.remaining = keys_left;
}

}  // namespace keelson::resource
