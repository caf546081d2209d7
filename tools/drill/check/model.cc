#include "tools/drill/check/model.h"

#include <absl/strings/numbers.h>

#include <set>

#include "tools/drill/report/text.h"

namespace keelson::drill {
namespace {

std::string action_of(const LoadWrite& write) {
  switch (write.kind) {
    case LoadWrite::Kind::put:
      return "put " + write.key;
    case LoadWrite::Kind::erase:
      return "delete " + write.key;
    case LoadWrite::Kind::swap:
      return fmt::format("if {0} is at revision {1}, put {0} and {2}", write.key, write.expected,
                         write.other);
    case LoadWrite::Kind::move:
      break;
  }
  return fmt::format("if {0} exists, delete it and put {1}; else put {0}", write.key, write.other);
}

}  // namespace

WriteEffect apply_write(const LoadWrite& write, KeyState& state) {
  WriteEffect effect{.answer = {.before = find_key(state, write.key)}};
  const std::optional<Entry>& before = effect.answer.before;
  const auto put = [&](const std::string& key) {
    const std::optional<Entry> old = find_key(state, key);
    effect.changes.push_back({key, old,
                              Entry{.key = key,
                                    .value = label_of(write.id),
                                    .create_revision = old ? old->create_revision : write.revision,
                                    .mod_revision = write.revision,
                                    .version = old ? old->version + 1 : 1}});
  };
  const auto erase = [&] {
    if (before) effect.changes.push_back({write.key, before, std::nullopt});
  };

  put(write.receipt);
  switch (write.kind) {
    case LoadWrite::Kind::put:
      put(write.key);
      break;
    case LoadWrite::Kind::erase:
      erase();
      break;
    case LoadWrite::Kind::swap:
      effect.answer.held = (before ? before->mod_revision : Revision{}) == write.expected;
      if (effect.answer.held) {
        put(write.key);
        put(write.other);
      }
      break;
    case LoadWrite::Kind::move:
      effect.answer.held = before.has_value();
      erase();
      put(before ? write.other : write.key);
      break;
  }
  for (const KeyChange& change : effect.changes) set_key(state, change.key, change.after);
  return effect;
}

void set_key(KeyState& state, const std::string& key, const std::optional<Entry>& entry) {
  if (entry) {
    state[key] = *entry;
  } else {
    state.erase(key);
  }
}

std::optional<Entry> find_key(const KeyState& state, const std::string& key) {
  const auto found = state.find(key);
  return found == state.end() ? std::nullopt : std::optional(found->second);
}

KeyState state_of(std::vector<Entry> entries) {
  KeyState state;
  for (Entry& entry : entries) {
    const std::string key = entry.key;
    state.emplace_hint(state.end(), key, std::move(entry));
  }
  return state;
}

std::vector<std::string> keys_of(const KeyState& one, const KeyState& other) {
  std::set<std::string> keys;
  for (const auto& [key, entry] : one) keys.insert(key);
  for (const auto& [key, entry] : other) keys.insert(key);
  return {keys.begin(), keys.end()};
}

std::string receipt_key(int writer) { return fmt::format("w{}", writer); }

bool is_receipt(std::string_view key) { return key.starts_with('w'); }

std::string label_of(int64_t id) { return fmt::format("#{}", id); }

int64_t author_of(const std::optional<Entry>& entry) {
  int64_t id = 0;
  const bool is_label =
      entry && entry->value.starts_with('#') && absl::SimpleAtoi(entry->value.substr(1), &id);
  return is_label ? id : 0;
}

std::string describe(const std::string& key, const std::optional<Entry>& entry) {
  if (!entry) return "no " + key;
  return fmt::format("{} = {} (revision {}, version {}, created at {})", key, entry->value,
                     entry->mod_revision, entry->version, entry->create_revision);
}

std::string describe(const LoadWrite& write) {
  return fmt::format("write {} ({}), sent at {}, was {} at {} with revision {}", label_of(write.id),
                     action_of(write), format_moment(write.begun),
                     write.answer ? "acknowledged" : "found committed", format_moment(write.ended),
                     write.revision);
}

}  // namespace keelson::drill
