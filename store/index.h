// store/index.h: every retained key, in order, with where its versions lie in the log.
//
// A B+ tree in memory. Each node knows how many of its keys are live and when that last changed, so
// a count at any revision looks only at the parts that have changed since. The writer adds versions
// before they are durable; readers ask at a durable revision, and so never see them.
#pragma once
#include <absl/functional/function_ref.h>

#include <optional>

#include "store/key_history.h"
#include "store/yielding_mutex.h"

namespace keelson::store {

// A key as it was at some revision.
struct Found {
  Version version;
  std::optional<KeyState> state;  // Known only if that version is the latest.
};

struct IndexTotals {
  int64_t keys = 0;  // Live ones.
  int64_t versions = 0;
  uint64_t bytes = 0;
  uint64_t live_bytes = 0;
  uint64_t changes = 0;  // Versions ever added or dropped.
};

// Callable from any thread. Visitors run under the index's lock, so they must be quick, and must
// not call it.
class Index {
 public:
  Index();
  ~Index();

  [[nodiscard]] std::optional<Found> find(std::string_view key, Revision revision) const;
  [[nodiscard]] int64_t count(const KeyRange& keys, Revision revision) const;
  [[nodiscard]] IndexTotals totals() const;

  // These two visit keys in order, from `from` on, until the visitor returns false or they have
  // held the lock long enough. They return the key to go on from, or nothing at the end.
  using Resume = std::optional<std::string>;
  [[nodiscard]] Resume visit_live(
      std::string_view from, const KeyRange& keys, Revision revision,
      absl::FunctionRef<bool(std::string_view, const Found&)> visit) const;
  [[nodiscard]] Resume visit_all(
      std::string_view from,
      absl::FunctionRef<bool(std::string_view, const KeyHistory&)> visit) const;

  // Adds the key's latest version, with the state that `next` makes of the one before. Returns that
  // earlier state.
  KeyState add(std::string_view key, Version version,
               absl::FunctionRef<KeyState(const KeyState&)> next);
  KeyState add(const Record& record);
  // Takes back the key's latest version.
  void undo(std::string_view key, KeyState earlier);
  // Forgets the key's oldest versions, which must be dead.
  void drop_oldest(std::string_view key, size_t count);

  struct Node;

 private:
  using Edit = absl::FunctionRef<bool(KeyHistory&)>;
  void shrink(std::string_view key, Edit edit);

  mutable YieldingMutex mutex_;
  std::unique_ptr<Node> root_;
  IndexTotals totals_;
};

[[nodiscard]] Version version_of(const Record& record);

}  // namespace keelson::store
