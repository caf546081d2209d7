#include "store/saved_index.h"

#include "store/checksum.h"
#include "store/encoding.h"
#include "store/packed_keys.h"

namespace keelson::store {
namespace {

constexpr size_t index_block_bytes = 256 << 10;

// A block is its length, then its number, the saved revision and keys, sealed. The last has no
// keys.
class IndexWriter {
 public:
  IndexWriter(FileWriter& file, Revision revision) : file_(file), revision_(revision) { start(); }

  void add(std::string_view key, std::span<const Version> versions, const KeyState& state) {
    const size_t shared = common_prefix_size(key, last_key_);
    put_varint(block_, static_cast<int64_t>(shared));
    put_sized(block_, key.substr(shared));
    last_key_ = key;
    put_varint(block_, state.create_revision.value);
    put_varint(block_, state.version);
    put_varint(block_, state.lease.value);
    put_varint(block_, std::ssize(versions));
    Revision before;
    for (const Version& version : versions) {
      put_varint(block_, version.revision.value - std::exchange(before, version.revision).value);
      put_varint(block_, version.sub);
      put_varint(block_, int64_t{version.bytes} * 2 + (version.erased ? 1 : 0));
    }
  }

  [[nodiscard]] bool has_keys() const { return !last_key_.empty(); }
  [[nodiscard]] bool is_full() const { return block_.size() >= index_block_bytes; }

  Result<> end_block() {
    seal(block_);
    std::string length;
    put_fixed<uint64_t>(length, block_.size());
    KEELSON_TRY(file_.append(length));
    KEELSON_TRY(file_.append(block_));
    start();
    return {};
  }

 private:
  void start() {
    block_ = encode_numbers({blocks_++, revision_.value});
    last_key_.clear();
  }

  FileWriter& file_;
  Revision revision_;
  int64_t blocks_ = 0;
  std::string block_;
  std::string last_key_;
};

// A key that has changed since the saved revision. The index knows only its latest state, which may
// yet be undone, so the one to save comes from its record.
struct ChangedKey {
  std::string key;
  std::vector<Version> versions;

  Result<> add_to(IndexWriter& writer, const Reader& reader) const {
    const Position position = versions.back().position();
    return reader.read({&position, 1}, [&](size_t, const Record& record) {
      writer.add(key, versions, {record.create_revision, record.version, record.lease});
    });
  }
};

Result<> write_index(FileWriter& file, const Reader& reader) {
  IndexWriter writer(file, reader.head);
  for (Index::Resume from = ""; from;) {
    std::optional<ChangedKey> changed;
    from = reader.index->visit_all(*from, [&](std::string_view key, const KeyHistory& history) {
      const auto versions = history.versions().first(history.count_through(reader.head));
      if (versions.empty()) return true;
      if (versions.size() < history.versions().size() && !versions.back().erased) {
        changed = {std::string(key), {versions.begin(), versions.end()}};
        return false;
      }
      writer.add(key, versions, versions.back().erased ? KeyState{} : history.state());
      return !writer.is_full();
    });
    if (changed) KEELSON_TRY(changed->add_to(writer, reader));
    if (writer.is_full() || (!from && writer.has_keys())) KEELSON_TRY(writer.end_block());
  }
  return writer.end_block();
}

void load_keys(Decoder& block, Index& index) {
  std::string key;
  while (!block.rest().empty()) {
    key.resize(static_cast<size_t>(block.varint()));
    key.append(block.sized());
    const KeyState state{{block.varint()}, block.varint(), {block.varint()}};
    Version version;
    for (int64_t count = block.varint(); count > 0; --count) {
      version.revision.value += block.varint();
      version.sub = static_cast<uint32_t>(block.varint());
      const int64_t size_and_flag = block.varint();
      version.bytes = static_cast<uint32_t>(size_and_flag / 2);
      version.erased = size_and_flag % 2 != 0;
      index.add(key, version, [&](const KeyState&) { return state; });
    }
  }
}

}  // namespace

Result<> save_index(const Files& files, const Path& path, const Reader& reader) {
  return files.replace(path / "INDEX", [&](FileWriter& file) { return write_index(file, reader); });
}

Result<Revision> load_index(const Files& files, const Path& path, Index& index) {
  if (!files.exists(path / "INDEX")) return Revision{};
  KEELSON_LET(file, files.open(path / "INDEX"));
  uint64_t offset = 0;
  for (int64_t number = 0;; ++number) {
    KEELSON_LET(header, file->read(offset, sizeof(uint64_t)));
    const uint64_t length = std::min(Decoder(header).fixed<uint64_t>(), file->size());
    KEELSON_LET(sealed, file->read(offset + header.size(), length));
    offset += header.size() + length;

    Decoder block(unseal(sealed).value_or(""));
    const bool in_place = block.varint() == number;
    const Revision revision{block.varint()};
    if (!block.ok() || !in_place || offset > file->size()) {
      return fail(Code::corrupt, "its INDEX file is damaged");
    }
    if (block.rest().empty()) return revision;
    load_keys(block, index);
  }
}

Result<> discard_saved_index(const Files& files, const Path& path) {
  KEELSON_TRY(files.remove_all(path / "INDEX.partial"));
  if (!files.exists(path / "INDEX")) return {};
  KEELSON_TRY(files.remove_all(path / "INDEX"));
  return files.sync_directory(path);
}

}  // namespace keelson::store
