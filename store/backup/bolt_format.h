// store/backup/bolt_format.h: the pages of a bbolt database, as they lie on disk.
#pragma once
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace keelson::bolt {

static_assert(std::endian::native == std::endian::little, "bbolt files are in the machine's order");

constexpr uint32_t magic = 0xED0CDAED;
constexpr uint32_t version = 2;
constexpr uint64_t no_freelist = ~uint64_t{0};
constexpr uint64_t meta_pages = 2;

constexpr uint16_t branch_page = 1;
constexpr uint16_t leaf_page = 2;
constexpr uint16_t meta_page = 4;
constexpr uint32_t bucket_element = 1;

struct PageHeader {
  uint64_t id;
  uint16_t kind;
  uint16_t count;
  uint32_t overflow;  // Further pages, which have no headers.
};

// In both kinds of element, `position` leads from the element's own start to its key.
struct BranchElement {
  uint32_t position;
  uint32_t key_bytes;
  uint64_t child;
};

struct LeafElement {
  uint32_t flags;
  uint32_t position;
  uint32_t key_bytes;
  uint32_t value_bytes;
};

constexpr size_t element_bytes = 16;
static_assert(sizeof(BranchElement) == element_bytes && sizeof(LeafElement) == element_bytes);

struct BucketHeader {
  uint64_t root;  // Zero if the bucket's one leaf follows this header.
  uint64_t sequence;
};

struct Meta {
  uint32_t magic;
  uint32_t version;
  uint32_t page_bytes;
  uint32_t flags;
  BucketHeader buckets;
  uint64_t freelist;
  uint64_t pages;
  uint64_t transaction;
  uint64_t checksum;
};

template <typename T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

// The caller has checked that `bytes` reaches that far.
template <typename T>
T load(std::string_view bytes, size_t offset = 0) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

// FNV-1a over the fields before the checksum.
inline uint64_t checksum(const Meta& meta) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : bytes_of(meta).substr(0, offsetof(Meta, checksum))) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  return hash;
}

}  // namespace keelson::bolt
