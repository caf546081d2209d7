// store/types.h: the values that the store keeps and gives out. The data model is etcd's.
#pragma once
#include <fmt/format.h>

#include <chrono>
#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "store/result.h"

namespace keelson {

// A place in the store's one order of commits. Revisions rise, with gaps between runs.
struct Revision {
  int64_t value = 0;

  [[nodiscard]] constexpr Revision next() const { return {value + 1}; }
  [[nodiscard]] constexpr Revision previous() const { return {value - 1}; }
  constexpr explicit operator bool() const { return value != 0; }
  constexpr auto operator<=>(const Revision&) const = default;
};

// Zero is no lease.
struct LeaseId {
  int64_t value = 0;

  constexpr explicit operator bool() const { return value != 0; }
  constexpr auto operator<=>(const LeaseId&) const = default;
};

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::microseconds>;

// Keys are non-empty byte strings in unsigned order. As in etcd, `end` is exclusive; empty means
// the one key `key`, and a single zero byte means no upper bound.
struct KeyRange {
  std::string key;
  std::string end;

  [[nodiscard]] static KeyRange prefix(std::string_view prefix);
  [[nodiscard]] static KeyRange all() { return prefix(""); }

  [[nodiscard]] bool is_single() const { return end.empty(); }
  [[nodiscard]] bool is_unbounded() const { return end.size() == 1 && end[0] == '\0'; }
  [[nodiscard]] bool contains(std::string_view other) const {
    return is_single() ? other == key : other >= key && (is_unbounded() || other < end);
  }
  bool operator==(const KeyRange&) const = default;
};

struct Entry {
  std::string key;
  std::string value;
  Revision create_revision;
  Revision mod_revision;
  int64_t version = 0;  // Counts puts since the key was created.
  LeaseId lease;
  bool operator==(const Entry&) const = default;
};

// One change of one key. A deletion's entry has only `key` and `mod_revision`.
struct Event {
  enum class Type { put, erase };
  Type type = Type::put;
  Entry entry;
  Time time;  // When it was committed. Never falls within a run.
  bool operator==(const Event&) const = default;
};

// The revisions given out between one opening of the store and the next. `first` is empty.
struct Run {
  Revision first;
  Revision last;
  bool operator==(const Run&) const = default;
};

struct Lease {
  LeaseId id;
  std::chrono::seconds ttl{};
  std::chrono::milliseconds remaining{};
  bool renewable = true;          // False for a restored lease.
  std::vector<std::string> keys;  // In order, if they were asked for.
};

}  // namespace keelson

template <>
struct fmt::formatter<keelson::Revision> : fmt::formatter<int64_t> {
  auto format(keelson::Revision revision, fmt::format_context& context) const {
    return fmt::formatter<int64_t>::format(revision.value, context);
  }
};
