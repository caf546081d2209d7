// store/key_history.h: what the index remembers of one key.
#pragma once
#include <memory>
#include <span>

#include "store/record.h"

namespace keelson::store {

// One retained change of a key.
struct Version {
  Revision revision;
  uint32_t sub = 0;
  uint32_t bytes : 31 = 0;  // Of its key and value.
  bool erased : 1 = false;

  [[nodiscard]] Position position() const { return {revision, sub}; }
  bool operator==(const Version&) const = default;
};

// What a put must know of the entry that it replaces. All zero for an absent key.
struct KeyState {
  Revision create_revision;
  int64_t version = 0;
  LeaseId lease;
  bool operator==(const KeyState&) const = default;
};

// Which records a history compaction may remove.
struct Horizon {
  Revision floor;
  // A saved index that still lists a key needs the record that erased it.
  Revision saved;
  bool operator==(const Horizon&) const = default;
};

// Never empty. Most keys have one version, so that case takes no memory of its own.
class KeyHistory {
 public:
  KeyHistory(Version version, KeyState state) : latest_(version), state_(state) {}

  [[nodiscard]] const Version& latest() const { return latest_; }
  [[nodiscard]] const KeyState& state() const { return state_; }  // As of `latest`.
  [[nodiscard]] std::span<const Version> versions() const {       // Oldest first.
    return all_ ? std::span<const Version>(*all_) : std::span(&latest_, 1);
  }
  // How many versions there are up to `revision`.
  [[nodiscard]] size_t count_through(Revision revision) const;
  // The put that is in force at `revision`, or null.
  [[nodiscard]] const Version* at(Revision revision) const {
    if (latest_.revision <= revision) return latest_.erased ? nullptr : &latest_;
    const size_t count = count_through(revision);
    return count == 0 || versions()[count - 1].erased ? nullptr : &versions()[count - 1];
  }
  // How many of the oldest versions no read or watch at or above the floor can need.
  [[nodiscard]] size_t count_dead(Horizon horizon) const;

  void push(Version version, KeyState state);
  // These two must leave at least one version.
  void pop(KeyState state);
  void drop_oldest(size_t count);

 private:
  Version latest_;
  KeyState state_;
  std::unique_ptr<std::vector<Version>> all_;  // Null, or two or more.
};

}  // namespace keelson::store
