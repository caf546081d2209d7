// tools/drill/check/model.h (internal): the load's writes, and what a correct store makes of them.
//
// Keys here lack the load's prefix, and a value is the label of the write that put it, as in "#17".
#pragma once
#include <map>
#include <optional>

#include "tools/drill/report/report.h"

namespace keelson::drill {

using KeyState = std::map<std::string, Entry>;

// One transaction. Each also puts its writer's receipt key, on condition that the receipt is as the
// writer last left it. So it can be sent again and still takes effect once, and the receipt tells
// whether, and at which revision, a try whose answer was lost has committed.
struct LoadWrite {
  enum class Kind {
    put,    // Puts `key`.
    erase,  // Erases `key`.
    swap,   // If `key` last changed at `expected`, puts it and `other`.
    move,   // If `key` exists, erases it and puts `other`. Otherwise puts `key`.
  };
  struct Answer {
    bool held = true;             // The condition of a swap or a move.
    std::optional<Entry> before;  // Of `key`.
  };

  int64_t id = 0;  // Rises through the whole round.
  Kind kind = Kind::put;
  std::string receipt;
  std::string key;
  std::string other;
  Revision expected;

  Elapsed begun{};
  Revision floor;  // The latest that any client had seen by then.
  Elapsed ended{};
  Revision revision;             // Zero while its outcome is unknown.
  std::optional<Answer> answer;  // Empty if only its receipt was seen.
};

struct KeyChange {
  std::string key;
  std::optional<Entry> before;
  std::optional<Entry> after;
};

struct WriteEffect {
  LoadWrite::Answer answer;
  std::vector<KeyChange> changes;  // In the order of a watch's events.
};

// Commits `write` to `state` at its revision.
WriteEffect apply_write(const LoadWrite& write, KeyState& state);
void set_key(KeyState& state, const std::string& key, const std::optional<Entry>& entry);
[[nodiscard]] std::optional<Entry> find_key(const KeyState& state, const std::string& key);
[[nodiscard]] KeyState state_of(std::vector<Entry> entries);
// Every key that either has, in order.
[[nodiscard]] std::vector<std::string> keys_of(const KeyState& one, const KeyState& other);

[[nodiscard]] std::string receipt_key(int writer);
[[nodiscard]] bool is_receipt(std::string_view key);
[[nodiscard]] std::string label_of(int64_t id);
// The write that put an entry. Zero if there is no entry, or no write put such a value.
[[nodiscard]] int64_t author_of(const std::optional<Entry>& entry);

// "k3 = #17 (revision 52, version 2, created at 40)", or "no k3".
[[nodiscard]] std::string describe(const std::string& key, const std::optional<Entry>& entry);
// "write #17 (put k3), sent at 1.20 s, was acknowledged at 1.21 s with revision 52".
[[nodiscard]] std::string describe(const LoadWrite& write);

}  // namespace keelson::drill
