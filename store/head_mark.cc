#include "store/head_mark.h"

#include "store/checksum.h"
#include "store/encoding.h"

namespace keelson::store {
namespace {

// Slot 0 is written after every commit. Slots 1 and 2 take turns to be synced, so one is always
// whole. Each has a sector to itself.
constexpr int mark_slots = 3;
constexpr size_t mark_slot_bytes = 512;

std::string encode_mark(Mark mark) {
  std::string bytes;
  bytes.reserve(mark_slot_bytes);
  put_fixed(bytes, mark.sequence);
  put_fixed(bytes, static_cast<uint64_t>(mark.head.value));
  bytes.resize(mark_slot_bytes - sizeof(uint64_t));
  seal(bytes);
  return bytes;
}

Result<> write_slot(FileWriter& file, int slot, Mark mark) {
  return file.write(slot * mark_slot_bytes, encode_mark(mark));
}

std::optional<Mark> decode_slot(std::string_view file, int slot) {
  if (file.size() != mark_slots * mark_slot_bytes) return std::nullopt;
  const auto bytes = unseal(file.substr(slot * mark_slot_bytes, mark_slot_bytes));
  if (!bytes) return std::nullopt;
  Decoder decoder(*bytes);
  return Mark{decoder.fixed<uint64_t>(), {static_cast<int64_t>(decoder.fixed<uint64_t>())}};
}

}  // namespace

Result<> create_head_mark(const Files& files, const Path& path, Mark mark) {
  const std::string slot = encode_mark(mark);
  return files.replace(path / "HEAD", slot + slot + slot);
}

Result<Mark> read_head_mark(const Files& files, const Path& path, bool strict) {
  if (!files.exists(path / "HEAD")) return fail(Code::corrupt, "its HEAD file is missing");
  KEELSON_LET(file, files.read(path / "HEAD"));
  std::optional<Mark> highest;
  bool whole = true;
  for (int slot = 0; slot < mark_slots; ++slot) {
    const auto mark = decode_slot(file, slot);
    highest = std::max(highest, mark);
    whole = whole && mark;
  }
  if (!highest || (strict && !whole)) return fail(Code::corrupt, "its HEAD file is damaged");
  return *highest;
}

Result<std::unique_ptr<HeadMark>> HeadMark::open(const Files& files, const Path& path, Mark mark) {
  KEELSON_TRY(create_head_mark(files, path, mark));
  KEELSON_LET(eager_file, files.update(path / "HEAD"));
  KEELSON_LET(lazy_file, files.update(path / "HEAD"));
  auto opened = std::make_unique<HeadMark>();
  opened->eager_file_ = std::move(eager_file);
  opened->lazy_file_ = std::move(lazy_file);
  opened->latest_ = opened->synced_ = mark;
  return opened;
}

Result<> HeadMark::advance(Mark mark) {
  KEELSON_TRY(write_slot(*eager_file_, 0, mark));
  const std::lock_guard lock(mutex_);
  latest_ = mark;
  return {};
}

Result<> HeadMark::sync() {
  std::unique_lock lock(mutex_);
  const Mark mark = latest_;
  lock.unlock();
  if (mark == synced_) return {};
  KEELSON_TRY(write_slot(*lazy_file_, lazy_slot_, mark));
  KEELSON_TRY(lazy_file_->sync());
  synced_ = mark;
  lazy_slot_ = mark_slots - lazy_slot_;
  return {};
}

}  // namespace keelson::store
