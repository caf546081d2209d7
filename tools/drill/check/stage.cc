#include "tools/drill/check/stage.h"

#include <charconv>

namespace keelson::drill {

Put KeySpace::put(const std::string& key, int64_t write) const {
  return {.key = prefix_ + key, .value = value_of(write)};
}

Entry KeySpace::to_model(const Entry& stored) const {
  const std::string& value = stored.value;
  int64_t write = 0;
  std::from_chars(value.data(), value.data() + value.size(), write);
  Entry entry{stored.key.starts_with(prefix_) ? stored.key.substr(prefix_.size()) : stored.key,
              "",
              stored.create_revision,
              stored.mod_revision,
              stored.version,
              stored.lease};
  if (value == value_of(write)) {
    entry.value = label_of(write);
  } else if (!value.empty()) {
    entry.value = fmt::format("{} bytes that no write put", value.size());
  }
  return entry;
}

KeyState KeySpace::to_model(const RangeOutcome& outcome) const {
  std::vector<Entry> entries;
  entries.reserve(outcome.entries.size());
  for (const Entry& stored : outcome.entries) entries.push_back(to_model(stored));
  return state_of(std::move(entries));
}

// The filler depends on the write, so that damage shows anywhere, and does not compress, so that
// large values fill a disk.
std::string KeySpace::value_of(int64_t write) const {
  std::string value = fmt::format("{}:", write);
  const size_t label_bytes = value.size();
  value.resize(std::max(label_bytes, value_bytes_));
  auto noise = static_cast<uint64_t>(write);
  for (char *next = value.data() + label_bytes, *end = value.data() + value.size(); next < end;) {
    noise = noise * 6364136223846793005U + 1442695040888963407U;
    *next++ = static_cast<char>('0' + (noise >> 58));
  }
  return value;
}

Result<Glimpse> LoadStage::list(const std::string& who) {
  const Witness before = ledger.latest();
  KEELSON_LET(outcome, kv.range({.keys = keys.all()}));
  Glimpse glimpse{who, history.now(), KeyRange::all(), outcome.revision, keys.to_model(outcome)};
  ledger.read(before, outcome.revision, glimpse);
  return glimpse;
}

}  // namespace keelson::drill
