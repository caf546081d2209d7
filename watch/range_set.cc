#include "watch/range_set.h"

namespace keelson::watch {

// A treap in order of start, in which each node knows the range below it that ends last.
struct RangeSet::Node {
  KeyRange* range = nullptr;
  uint64_t priority = 0;
  const KeyRange* furthest = range;
  std::unique_ptr<Node> left;
  std::unique_ptr<Node> right;
};

namespace {

using Tree = std::unique_ptr<RangeSet::Node>;

bool ends_after(const KeyRange& range, std::string_view key) {
  return range.is_unbounded() || range.end > key;
}

bool is_before(const KeyRange& one, const KeyRange& other) {
  return one.key != other.key ? one.key < other.key : std::less<>()(&one, &other);
}

Tree refreshed(Tree tree) {
  tree->furthest = tree->range;
  for (const auto* child : {tree->left.get(), tree->right.get()}) {
    if (child != nullptr && !tree->furthest->is_unbounded() &&
        ends_after(*child->furthest, tree->furthest->end)) {
      tree->furthest = child->furthest;
    }
  }
  return tree;
}

Tree joined(Tree low, Tree high) {
  if (!low || !high) return low ? std::move(low) : std::move(high);
  if (low->priority > high->priority) {
    low->right = joined(std::move(low->right), std::move(high));
    return refreshed(std::move(low));
  }
  high->left = joined(std::move(low), std::move(high->left));
  return refreshed(std::move(high));
}

// The ranges before `pivot` and those after it. The pivot itself is dropped.
std::pair<Tree, Tree> parted(Tree tree, const KeyRange& pivot) {
  if (!tree) return {};
  if (tree->range == &pivot) return {std::move(tree->left), std::move(tree->right)};
  if (is_before(*tree->range, pivot)) {
    auto [low, high] = parted(std::move(tree->right), pivot);
    tree->right = std::move(low);
    return {refreshed(std::move(tree)), std::move(high)};
  }
  auto [low, high] = parted(std::move(tree->left), pivot);
  tree->left = std::move(high);
  return {std::move(low), refreshed(std::move(tree))};
}

void find_in(const RangeSet::Node* node, std::string_view key,
             absl::FunctionRef<void(KeyRange&)> visit) {
  for (; node != nullptr && ends_after(*node->furthest, key); node = node->right.get()) {
    find_in(node->left.get(), key, visit);
    if (node->range->key > key) return;
    if (ends_after(*node->range, key)) visit(*node->range);
  }
}

}  // namespace

RangeSet::RangeSet() = default;
RangeSet::~RangeSet() = default;

void RangeSet::add(KeyRange& range) {
  if (range.is_single()) return singles_[range.key].push_back(&range);
  auto [low, high] = parted(std::move(root_), range);
  auto node = std::make_unique<Node>(Node{&range, priorities_()});
  root_ = joined(joined(std::move(low), std::move(node)), std::move(high));
}

void RangeSet::remove(const KeyRange& range) {
  if (range.is_single()) {
    const auto same_key = singles_.find(range.key);
    std::erase(same_key->second, &range);
    if (same_key->second.empty()) singles_.erase(same_key);
    return;
  }
  auto [low, high] = parted(std::move(root_), range);
  root_ = joined(std::move(low), std::move(high));
}

void RangeSet::find(std::string_view key, absl::FunctionRef<void(KeyRange&)> visit) const {
  const auto same_key = singles_.find(absl::string_view(key.data(), key.size()));
  if (same_key != singles_.end()) {
    for (KeyRange* range : same_key->second) visit(*range);
  }
  find_in(root_.get(), key, visit);
}

}  // namespace keelson::watch
