#include "store/backup/bolt_writer.h"

#include <span>

namespace keelson::bolt {
namespace {

constexpr size_t page_bytes = 4096;
// Leaves of several pages waste less padding and need fewer reads. bbolt splits them as it writes.
constexpr size_t leaf_bytes = 8 * page_bytes;
constexpr size_t branch_children = 100;

struct Child {
  std::string first_key;
  uint64_t page = 0;
};

// Gives out page numbers in order, and passes the pages on if there is anywhere to send them.
class Pager {
 public:
  using Output = std::function<Result<>(std::string_view)>;
  explicit Pager(Output output) : output_(std::move(output)) {}

  [[nodiscard]] uint64_t pages() const { return next_; }

  // Each element's position counts from the start of `data`.
  template <typename Element>
  Result<uint64_t> add_node(uint16_t kind, std::span<const Element> elements,
                            std::string_view data) {
    const size_t used = sizeof(PageHeader) + elements.size_bytes() + data.size();
    const size_t count = (used + page_bytes - 1) / page_bytes;
    const uint64_t id = std::exchange(next_, next_ + count);
    if (!output_) return id;

    node_ = bytes_of(PageHeader{id, kind, static_cast<uint16_t>(elements.size()),
                                static_cast<uint32_t>(count - 1)});
    size_t to_data = elements.size_bytes();
    for (Element element : elements) {
      element.position += to_data;
      to_data -= element_bytes;
      node_ += bytes_of(element);
    }
    node_ += data;
    node_.resize(count * page_bytes);
    KEELSON_TRY(output_(node_));
    return id;
  }

 private:
  Output output_;
  uint64_t next_ = meta_pages;
  std::string node_;
};

// Builds one tree from the leaves up.
class Tree {
 public:
  Tree(Pager& pager, uint32_t leaf_flags) : pager_(pager), leaf_flags_(leaf_flags) {}

  Result<> add(std::string_view key, std::string_view value) {
    const size_t grown = sizeof(PageHeader) + (elements_.size() + 1) * element_bytes +
                         data_.size() + key.size() + value.size();
    if (grown > leaf_bytes && !elements_.empty()) KEELSON_TRY(end_leaf());
    elements_.push_back({leaf_flags_, static_cast<uint32_t>(data_.size()),
                         static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size())});
    data_.append(key).append(value);
    return {};
  }

  // Returns the root.
  Result<uint64_t> finish() {
    KEELSON_TRY(end_leaf());
    while (level_.size() > 1) {
      const std::vector<Child> children = std::exchange(level_, {});
      // Even shares, since bbolt cannot rebalance a branch that has one child.
      const size_t branches = (children.size() + branch_children - 1) / branch_children;
      for (size_t index = 0; index < branches; ++index) {
        const size_t first = index * children.size() / branches;
        const size_t end = (index + 1) * children.size() / branches;
        KEELSON_TRY(add_branch(std::span(children).subspan(first, end - first)));
      }
    }
    return level_.front().page;
  }

 private:
  Result<> end_leaf() {
    KEELSON_LET(page, pager_.add_node<LeafElement>(leaf_page, elements_, data_));
    level_.push_back({data_.substr(0, elements_.empty() ? 0 : elements_[0].key_bytes), page});
    elements_.clear();
    data_.clear();
    return {};
  }

  Result<> add_branch(std::span<const Child> children) {
    std::vector<BranchElement> elements;
    std::string keys;
    for (const Child& child : children) {
      elements.push_back({static_cast<uint32_t>(keys.size()),
                          static_cast<uint32_t>(child.first_key.size()), child.page});
      keys += child.first_key;
    }
    KEELSON_LET(page, pager_.add_node<BranchElement>(branch_page, elements, keys));
    level_.push_back({children.front().first_key, page});
    return {};
  }

  Pager& pager_;
  uint32_t leaf_flags_;
  std::vector<LeafElement> elements_;
  std::string data_;
  std::vector<Child> level_;
};

// Returns the root of the tree of buckets.
Result<uint64_t> lay_out(const Buckets& buckets, Pager& pager) {
  Tree directory(pager, bucket_element);
  for (const auto& [name, source] : buckets) {
    Tree tree(pager, 0);
    KEELSON_TRY(
        source([&](std::string_view key, std::string_view value) { return tree.add(key, value); }));
    KEELSON_LET(root, tree.finish());
    KEELSON_TRY(directory.add(name, bytes_of(BucketHeader{root, 0})));
  }
  return directory.finish();
}

std::string make_meta_page(uint64_t id, uint64_t root, uint64_t pages) {
  Meta meta{magic, version, page_bytes, 0, {root, 0}, no_freelist, pages, id, 0};
  meta.checksum = checksum(meta);
  std::string page(bytes_of(PageHeader{id, meta_page, 0, 0}));
  page += bytes_of(meta);
  page.resize(page_bytes);
  return page;
}

}  // namespace

Result<> write(const Buckets& buckets, PageSink sink) {
  Pager rehearsal(nullptr);
  KEELSON_LET(root, lay_out(buckets, rehearsal));
  const uint64_t total_bytes = rehearsal.pages() * page_bytes;
  for (uint64_t id = 0; id < meta_pages; ++id) {
    KEELSON_TRY(sink(make_meta_page(id, root, rehearsal.pages()), total_bytes));
  }
  Pager pager([&](std::string_view pages) { return sink(pages, total_bytes); });
  KEELSON_LET(written_root, lay_out(buckets, pager));
  if (written_root != root || pager.pages() != rehearsal.pages()) {
    return fail(Code::internal, "the data changed while its snapshot was being written");
  }
  return {};
}

}  // namespace keelson::bolt
