// controllers/runtime/cache.h: the objects of one kind, shared by the controllers that read it.
//
// Changes arrive by two ways: from the watch, in order, and from a pass's own commits, which may be
// ahead of it. Each is applied once, by whichever way brings it first, and never undone by an older
// one.
#pragma once
#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "api/resource/selector.h"
#include "controllers/runtime/setup.h"

namespace keelson::controllers {

struct Consumer {
  size_t controller = 0;  // Its place among the runtime's.
  const Input* input = nullptr;
};

// An object's new state, or its last.
struct Update {
  Object object;
  bool gone = false;
  Revision revision;
};

struct Applied {
  Change change;
  Revision revision;
};

[[nodiscard]] inline bool keeps(const Input& input, const Object& object) {
  return !input.keep || input.keep(object.metadata);
}

// Callable from any thread. The inputs must outlive it, and the selection must be one that parses.
class Cache {
 public:
  Cache(KindPtr kind, resource::Selection selection, std::vector<Consumer> consumers);
  // For a preview to change, on one thread; it must not outlive this cache. It holds only its own
  // changes and reads the rest from here, until they are so many that a whole copy is cheaper.
  [[nodiscard]] std::unique_ptr<Cache> clone() const;

  [[nodiscard]] const KindPtr& kind() const { return kind_; }
  [[nodiscard]] const resource::Selection& selection() const { return selection_; }
  [[nodiscard]] const std::vector<Consumer>& consumers() const { return consumers_; }
  [[nodiscard]] bool is_of(const resource::Type& type) const;  // In any version.
  [[nodiscard]] bool selects(const Json& object) const;
  [[nodiscard]] bool keeps_all() const { return keeps_all_; }  // So a miss means absence.
  [[nodiscard]] bool needs_content() const { return needs_content_; }
  [[nodiscard]] bool is_filled() const { return filled_; }
  [[nodiscard]] Revision latest() const;  // The store has reached at least this.

  // An object kept only for its metadata has null content.
  [[nodiscard]] ObjectPtr get(const Key& key) const;
  [[nodiscard]] std::vector<ObjectPtr> list(std::string_view ns = {}) const;
  // `not_found` if `input` has no such index.
  [[nodiscard]] Result<std::vector<ObjectPtr>> find(const Input& input, std::string_view index,
                                                    std::string_view value, size_t limit) const;

  // False if a change to `key` at `revision` has been applied, or overtaken.
  [[nodiscard]] bool is_news(const Key& key, Revision revision) const;
  // These return what changed. The first takes every event up to `through`.
  std::vector<Applied> apply_watched(std::vector<Update> updates, Revision through);
  std::vector<Applied> apply_written(Update update);
  // Call before reading the list that `replace` will be given: earlier writes are either in that
  // list, or from a lost future.
  void expect_list();
  std::vector<Applied> replace(std::vector<Object> objects, Revision revision);
  [[nodiscard]] bool is_wanted(const Object& object) const;

 private:
  struct Index {
    const Input* input = nullptr;  // Null for the index that all share.
    std::string name;
    Input::Indexer values;
    absl::btree_set<std::pair<std::string, Key>> entries;
  };

  [[nodiscard]] bool is_news_locked(const Key& key, Revision revision) const;
  Applied store(Update update);
  void take_from_base(const Key& key);
  [[nodiscard]] std::vector<ObjectPtr> over_base(std::vector<ObjectPtr> own,
                                                 const std::vector<ObjectPtr>& below) const;
  void reindex(const Key& key, const Object* before, const Object* after);
  void advance(Revision position);

  const KindPtr kind_;
  const resource::Selection selection_;
  const resource::Matcher matcher_;
  const std::vector<Consumer> consumers_;
  bool keeps_all_ = false;
  bool needs_content_ = false;
  std::atomic<bool> filled_ = false;

  mutable std::mutex mutex_;
  absl::btree_map<Key, ObjectPtr> objects_;
  std::vector<Index> indexes_;
  absl::flat_hash_map<Key, Revision> ahead_;  // Writes that the watch has yet to bring.
  Revision position_;                         // Of the watch.
  Revision latest_;
  const Cache* base_ = nullptr;  // Of a clone: where the objects not in `taken_` are.
  absl::btree_set<Key> taken_;
};

}  // namespace keelson::controllers
