#include "store/backup/bolt_reader.h"

#include <optional>

namespace keelson::bolt {
namespace {

constexpr uint32_t min_page_bytes = 512;
constexpr uint32_t max_page_bytes = 65536;
constexpr int max_depth = 64;

Result<std::optional<Meta>> read_meta(const FileReader& file, uint64_t offset) {
  KEELSON_LET(bytes, file.read(offset + sizeof(PageHeader), sizeof(Meta)));
  if (bytes.size() < sizeof(Meta)) return std::nullopt;
  const auto meta = load<Meta>(bytes);
  const bool valid = meta.magic == magic && meta.version == version &&
                     meta.checksum == checksum(meta) && std::has_single_bit(meta.page_bytes) &&
                     meta.page_bytes >= min_page_bytes && meta.page_bytes <= max_page_bytes;
  return valid ? std::optional(meta) : std::nullopt;
}

Result<Meta> newest_meta(const FileReader& file) {
  KEELSON_LET(newest, read_meta(file, 0));
  // The first meta may be torn, and with it the page size that says where the second is.
  for (uint32_t offset = min_page_bytes; offset <= max_page_bytes; offset *= 2) {
    if (newest && newest->page_bytes != offset) continue;
    KEELSON_LET(second, read_meta(file, offset));
    if (!second || second->page_bytes != offset) continue;
    if (!newest || second->transaction > newest->transaction) newest = second;
  }
  if (!newest) return fail(Code::corrupt, "it does not start like an etcd snapshot");
  return *newest;
}

// One pass over one tree.
class Walk {
 public:
  Walk(const FileReader& file, const Meta& meta, uint32_t leaf_flags, RecordVisitor visit)
      : file_(file), meta_(meta), leaf_flags_(leaf_flags), visit_(visit), seen_(meta.pages) {}

  Result<> page(uint64_t id, int depth) {
    if (depth > max_depth) return fail(Code::corrupt, "its tree is too deep");
    KEELSON_LET(bytes, read_node(id));
    return node(bytes, depth);
  }

  Result<> node(std::string_view bytes, int depth) {
    if (bytes.size() < sizeof(PageHeader)) return fail(Code::corrupt, "a bucket is cut short");
    const auto header = load<PageHeader>(bytes);
    if ((header.kind != branch_page && header.kind != leaf_page) ||
        sizeof(PageHeader) + header.count * element_bytes > bytes.size()) {
      return fail(Code::corrupt, "page {} has a bad header", header.id);
    }
    size_t free =
        bytes.size();  // Records may not overlap, or a small file could yield a great deal.
    for (size_t index = 0; index < header.count; ++index) {
      const size_t offset = sizeof(PageHeader) + index * element_bytes;
      if (header.kind == branch_page) {
        KEELSON_TRY(page(load<BranchElement>(bytes, offset).child, depth + 1));
        continue;
      }
      const auto element = load<LeafElement>(bytes, offset);
      const size_t start = offset + element.position;
      const size_t length = size_t{element.key_bytes} + element.value_bytes;
      if (element.flags != leaf_flags_ || start + length > bytes.size() || length > free) {
        return fail(Code::corrupt, "page {} has a bad record", header.id);
      }
      free -= length;
      KEELSON_TRY(record(bytes.substr(start, element.key_bytes),
                         bytes.substr(start + element.key_bytes, element.value_bytes)));
    }
    return {};
  }

 private:
  Result<> record(std::string_view key, std::string_view value) {
    if (key <= last_key_) return fail(Code::corrupt, "its keys are out of order");
    last_key_ = key;
    return visit_(key, value);
  }

  Result<std::string> read_node(uint64_t id) {
    if (id < meta_pages || id >= meta_.pages) {
      return fail(Code::corrupt, "it refers to page {}, which it does not have", id);
    }
    KEELSON_LET(bytes, read_pages(id, 1));
    const auto header = load<PageHeader>(bytes);
    if (header.id != id || header.overflow >= meta_.pages - id) {
      return fail(Code::corrupt, "page {} has a bad header", id);
    }
    for (uint64_t used = id; used <= id + header.overflow; ++used) {
      if (seen_[used]) return fail(Code::corrupt, "page {} is used twice", used);
      seen_[used] = true;
    }
    if (header.overflow == 0) return std::move(bytes);
    return read_pages(id, uint64_t{header.overflow} + 1);
  }

  Result<std::string> read_pages(uint64_t first, uint64_t count) {
    KEELSON_LET(bytes, file_.read(first * meta_.page_bytes, count * meta_.page_bytes));
    if (bytes.size() != count * meta_.page_bytes) {
      return fail(Code::corrupt, "it shrank while it was being read");
    }
    return std::move(bytes);
  }

  const FileReader& file_;
  const Meta& meta_;
  uint32_t leaf_flags_;
  RecordVisitor visit_;
  std::vector<bool> seen_;
  std::string last_key_;
};

}  // namespace

Result<Reader> Reader::open(const FileReader& file, uint64_t bytes) {
  KEELSON_LET(meta, newest_meta(file));
  if (meta.pages > bytes / meta.page_bytes) {
    return fail(Code::corrupt, "it is cut short, with {} of its {} pages", bytes / meta.page_bytes,
                meta.pages);
  }
  Reader reader(file, meta);
  const auto keep = [&](std::string_view name, std::string_view value) -> Result<> {
    if (value.size() < sizeof(BucketHeader)) return fail(Code::corrupt, "a bucket is cut short");
    reader.buckets_.emplace(name, value);
    return {};
  };
  KEELSON_TRY(Walk(file, meta, bucket_element, keep).page(meta.buckets.root, 0));
  return reader;
}

Result<> Reader::scan(std::string_view bucket, RecordVisitor visit) const {
  const auto found = buckets_.find(bucket);
  if (found == buckets_.end()) return {};
  const std::string_view value = found->second;
  const uint64_t root = load<BucketHeader>(value).root;
  Walk walk(*file_, meta_, 0, visit);
  return root == 0 ? walk.node(value.substr(sizeof(BucketHeader)), 0) : walk.page(root, 0);
}

}  // namespace keelson::bolt
