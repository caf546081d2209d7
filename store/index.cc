#include "store/index.h"

#include <algorithm>
#include <iterator>

#include "store/packed_keys.h"

namespace keelson::store {

struct Index::Node {
  // A leaf has one history for each key. A branch has one more child than keys, and each key is a
  // lower bound of the child after it.
  PackedKeys keys;
  std::vector<KeyHistory> histories;
  std::vector<std::unique_ptr<Node>> children;

  int64_t live = 0;
  Revision changed;  // No key below here has been created or erased since.
  // The last count at an older revision. Every page of a list asks for the same one.
  mutable Revision counted_at;
  mutable int64_t counted = 0;

  [[nodiscard]] bool is_leaf() const { return children.empty(); }
  [[nodiscard]] size_t size() const { return is_leaf() ? histories.size() : children.size(); }
  [[nodiscard]] size_t child_for(std::string_view key) const {
    const auto place = keys.find(key);
    return place.index + (place.found ? 1 : 0);
  }
  void note_change(int64_t live_change, Revision revision) {
    if (live_change == 0) return;
    live += live_change;
    changed = std::max(changed, revision);
    if (counted_at >= revision) counted_at = {};
  }
};

namespace {

using Node = Index::Node;
using Bound = std::optional<std::string_view>;  // Empty is unbounded.

constexpr size_t max_node_size = 64;
constexpr size_t max_node_bytes = 256 << 10;
constexpr int keys_per_visit = 1024;

Bound end_of(const KeyRange& keys) { return keys.is_unbounded() ? Bound() : Bound(keys.end); }

int64_t liveness(const KeyHistory& history) { return history.latest().erased ? 0 : 1; }
uint64_t live_bytes(const Version& version) { return version.erased ? 0 : version.bytes; }

Found found_in(const KeyHistory& history, const Version& version) {
  if (version != history.latest()) return {version};
  return {version, history.state()};
}

// The entries of `node` that a range touches, the last excluded.
std::pair<size_t, size_t> span_of(const Node& node, Bound from, Bound end) {
  if (node.is_leaf()) {
    return {from ? node.keys.find(*from).index : 0, end ? node.keys.find(*end).index : node.size()};
  }
  return {from ? node.child_for(*from) : 0, end ? node.keys.find(*end).index + 1 : node.size()};
}

int64_t count_in(const Node& node, Bound from, Bound end, Revision revision) {
  const bool whole = !from && !end;
  if (whole && node.changed <= revision) return node.live;
  if (whole && node.counted_at == revision) return node.counted;
  const auto [first, last] = span_of(node, from, end);
  int64_t count = 0;
  for (size_t i = first; i < last; ++i) {
    count += node.is_leaf() ? (node.histories[i].at(revision) != nullptr ? 1 : 0)
                            : count_in(*node.children[i], i == first ? from : Bound(),
                                       i + 1 == last ? end : Bound(), revision);
  }
  if (whole) {
    node.counted_at = revision;
    node.counted = count;
  }
  return count;
}

// One visit of the tree, which ends when its budget does.
struct Walk {
  std::optional<Revision> live_at;  // Leaves out the keys that are not live then.
  absl::FunctionRef<bool(std::string_view, const KeyHistory&)> visit;
  int budget = keys_per_visit;
  bool wanted = true;
  std::string key;

  Index::Resume slice(YieldingMutex& mutex, const std::unique_ptr<Node>& root, Bound from,
                      Bound end) {
    std::unique_lock lock(mutex);
    if (through(*root, from, end)) return std::nullopt;
    lock.unlock();
    if (budget <= 0) mutex.let_others_in();
    return std::move(key);
  }

  // Returns false, with `key` the first one not visited, if it stopped early.
  bool through(const Node& node, Bound from, Bound end) {
    if (live_at && node.live == 0 && node.changed <= *live_at) return true;
    const auto [first, last] = span_of(node, from, end);
    for (size_t i = first; i < last; ++i) {
      const bool went_on = node.is_leaf() ? step(node, i)
                                          : through(*node.children[i], i == first ? from : Bound(),
                                                    i + 1 == last ? end : Bound());
      if (!went_on) return false;
    }
    return true;
  }

  bool step(const Node& leaf, size_t index) {
    leaf.keys.copy(index, key);
    if (!wanted || budget-- <= 0) return false;
    wanted = visit(key, leaf.histories[index]);
    return true;
  }
};

template <typename T>
std::vector<T> cut_tail(std::vector<T>& items, size_t from) {
  const auto start = items.begin() + static_cast<ptrdiff_t>(from);
  std::vector<T> tail(std::make_move_iterator(start), std::make_move_iterator(items.end()));
  items.erase(start, items.end());
  items.shrink_to_fit();
  return tail;
}

struct Split {
  std::string bound;
  std::unique_ptr<Node> right;
};

// Splits a node that has just grown too large at `grown_at`.
std::optional<Split> split_if_full(Node& node, size_t grown_at) {
  const size_t size = node.size();
  if (size <= max_node_size && (size < 4 || node.keys.bytes() <= max_node_bytes)) return {};
  // Keys that arrive in order leave full nodes behind them.
  const size_t at = grown_at + 1 == size ? size - 2 : size / 2;
  Split split{.right = std::make_unique<Node>()};
  Node& right = *split.right;
  right.keys = node.keys.slice(at, node.keys.size());
  if (node.is_leaf()) {
    node.keys.copy(at, split.bound);
    node.keys = node.keys.slice(0, at);
    right.histories = cut_tail(node.histories, at);
    for (const KeyHistory& history : right.histories) right.live += liveness(history);
  } else {
    node.keys.copy(at - 1, split.bound);
    node.keys = node.keys.slice(0, at - 1);
    right.children = cut_tail(node.children, at);
    for (const auto& child : right.children) right.live += child->live;
  }
  right.changed = node.changed;
  node.live -= right.live;
  node.counted_at = {};
  return split;
}

struct Insertion {
  std::string_view key;
  Version version;
  absl::FunctionRef<KeyState(const KeyState&)> next;
  KeyState earlier;
  uint64_t earlier_live_bytes = 0;
  int64_t live_change = version.erased ? 0 : 1;

  std::optional<Split> into(Node& node) {
    const auto grown_at = node.is_leaf() ? into_leaf(node) : into_branch(node);
    node.note_change(live_change, version.revision);
    return grown_at ? split_if_full(node, *grown_at) : std::nullopt;
  }

  std::optional<size_t> into_leaf(Node& leaf) {
    const auto [index, found] = leaf.keys.find(key);
    if (found) {
      KeyHistory& history = leaf.histories[index];
      earlier = history.state();
      earlier_live_bytes = live_bytes(history.latest());
      live_change -= liveness(history);
      history.push(version, next(earlier));
      return std::nullopt;
    }
    leaf.keys.insert(index, key);
    grow_gently(leaf.histories);
    leaf.histories.emplace(leaf.histories.begin() + static_cast<ptrdiff_t>(index), version,
                           next(earlier));
    return index;
  }

  std::optional<size_t> into_branch(Node& branch) {
    const size_t index = branch.child_for(key);
    auto split = into(*branch.children[index]);
    if (!split) return std::nullopt;
    branch.keys.insert(index, split->bound);
    branch.children.insert(branch.children.begin() + static_cast<ptrdiff_t>(index + 1),
                           std::move(split->right));
    return index + 1;
  }
};

// Takes versions away from one key. Nodes are removed when they are empty, and never merged.
struct Removal {
  std::string_view key;
  absl::FunctionRef<bool(KeyHistory&)> edit;  // False removes the key.
  Version was;
  Version now{.erased = true};

  // Returns whether the node is left empty.
  bool from(Node& node) {
    const bool emptied = node.is_leaf() ? from_leaf(node) : from_branch(node);
    node.note_change((now.erased ? 0 : 1) - (was.erased ? 0 : 1), was.revision);
    return emptied;
  }

  bool from_leaf(Node& leaf) {
    const auto [index, found] = leaf.keys.find(key);
    invariant(found, "a key that loses a version is in the index");
    KeyHistory& history = leaf.histories[index];
    was = history.latest();
    if (edit(history)) {
      now = history.latest();
      return false;
    }
    leaf.keys.erase(index);
    leaf.histories.erase(leaf.histories.begin() + static_cast<ptrdiff_t>(index));
    if (leaf.size() < leaf.histories.capacity() / 2) {
      leaf.histories.shrink_to_fit();
      leaf.keys = leaf.keys.slice(0, leaf.size());
    }
    return leaf.histories.empty();
  }

  bool from_branch(Node& branch) {
    const size_t index = branch.child_for(key);
    if (!from(*branch.children[index])) return false;
    branch.children.erase(branch.children.begin() + static_cast<ptrdiff_t>(index));
    if (branch.children.empty()) return true;
    branch.keys.erase(index == 0 ? 0 : index - 1);
    return false;
  }
};

}  // namespace

Version version_of(const Record& record) {
  return {record.position.revision, record.position.sub,
          static_cast<uint32_t>(record.key.size() + record.value.size()), record.erased};
}

Index::Index() : root_(std::make_unique<Node>()) {}
Index::~Index() = default;

std::optional<Found> Index::find(std::string_view key, Revision revision) const {
  const std::lock_guard lock(mutex_);
  const Node* node = root_.get();
  while (!node->is_leaf()) node = node->children[node->child_for(key)].get();
  const auto place = node->keys.find(key);
  if (!place.found) return std::nullopt;
  const KeyHistory& history = node->histories[place.index];
  const Version* version = history.at(revision);
  if (version == nullptr) return std::nullopt;
  return found_in(history, *version);
}

int64_t Index::count(const KeyRange& keys, Revision revision) const {
  if (keys.is_single()) return find(keys.key, revision) ? 1 : 0;
  const std::lock_guard lock(mutex_);
  return count_in(*root_, keys.key, end_of(keys), revision);
}

IndexTotals Index::totals() const {
  const std::lock_guard lock(mutex_);
  IndexTotals totals = totals_;
  totals.keys = root_->live;
  return totals;
}

Index::Resume Index::visit_live(
    std::string_view from, const KeyRange& keys, Revision revision,
    absl::FunctionRef<bool(std::string_view, const Found&)> visit) const {
  if (keys.is_single()) {
    if (const auto found = find(keys.key, revision)) visit(keys.key, *found);
    return std::nullopt;
  }
  const auto if_live = [&](std::string_view key, const KeyHistory& history) {
    const Version* version = history.at(revision);
    return version == nullptr || visit(key, found_in(history, *version));
  };
  Walk walk{revision, if_live};
  return walk.slice(mutex_, root_, from, end_of(keys));
}

Index::Resume Index::visit_all(
    std::string_view from,
    absl::FunctionRef<bool(std::string_view, const KeyHistory&)> visit) const {
  Walk walk{std::nullopt, visit};
  return walk.slice(mutex_, root_, from, {});
}

KeyState Index::add(std::string_view key, Version version,
                    absl::FunctionRef<KeyState(const KeyState&)> next) {
  Insertion insertion{key, version, next};
  const std::lock_guard lock(mutex_);
  if (auto split = insertion.into(*root_)) {
    auto root = std::make_unique<Node>();
    root->keys.insert(0, split->bound);
    root->live = root_->live + split->right->live;
    root->changed = root_->changed;
    root->children.push_back(std::move(root_));
    root->children.push_back(std::move(split->right));
    root_ = std::move(root);
  }
  ++totals_.versions;
  ++totals_.changes;
  totals_.bytes += version.bytes;
  totals_.live_bytes += live_bytes(version) - insertion.earlier_live_bytes;
  return insertion.earlier;
}

KeyState Index::add(const Record& record) {
  return add(record.key, version_of(record), [&](const KeyState&) {
    return KeyState{record.create_revision, record.version, record.lease};
  });
}

void Index::undo(std::string_view key, KeyState earlier) {
  shrink(key, [&](KeyHistory& history) {
    --totals_.versions;
    totals_.bytes -= history.latest().bytes;
    if (history.versions().size() == 1) return false;
    history.pop(earlier);
    return true;
  });
}

void Index::drop_oldest(std::string_view key, size_t count) {
  shrink(key, [&](KeyHistory& history) {
    for (const Version& version : history.versions().first(count)) totals_.bytes -= version.bytes;
    totals_.versions -= static_cast<int64_t>(count);
    totals_.changes += count;
    if (history.versions().size() == count) return false;
    history.drop_oldest(count);
    return true;
  });
}

void Index::shrink(std::string_view key, Edit edit) {
  Removal removal{key, edit};
  const std::lock_guard lock(mutex_);
  removal.from(*root_);
  totals_.live_bytes += live_bytes(removal.now) - live_bytes(removal.was);
  while (root_->children.size() == 1) root_ = std::move(root_->children.front());
}

}  // namespace keelson::store
