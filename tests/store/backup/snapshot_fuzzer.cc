// Overwrites bytes of a sound snapshot, which is then read without its hash.
#include <sys/mman.h>

#include "store/backup/bolt_format.h"
#include "store/backup/snapshot.h"

namespace keelson {
namespace {

class SampleImage final : public Image {
 public:
  [[nodiscard]] const ImageInfo& info() const override { return info_; }
  [[nodiscard]] Result<> scan(EntryVisitor visit) const override {
    for (int64_t index = 1; index <= 6; ++index) {
      const std::string value(index > 4 ? 20000 : 10, 'v');  // Enough for a branch page.
      KEELSON_TRY(visit({std::to_string(index), value, {index}, {index}, 1, {7}}));
    }
    return {};
  }

 private:
  ImageInfo info_{.store_id = 1,
                  .revision = {9},
                  .leases = {{LeaseId{7}, std::chrono::seconds(5)}},
                  .settings = {{"authUsers/root", "x"}, {"other", "y"}}};
};

std::string sound_database() {
  std::string bytes;
  const auto written =
      write_snapshot(SampleImage(), [&](std::string_view piece, uint64_t remaining) {
        if (remaining > 0) bytes += piece;
        return Result<>();
      });
  invariant(written.has_value(), "the sample can be written");
  return bytes;
}

// Each edit is a page, an offset near its start, where the structure is, and a new byte.
void read_edited(std::string_view edits) {
  constexpr size_t page_bytes = 4096;
  static const std::string sound = sound_database();
  static const Path path = fmt::format("/proc/self/fd/{}", memfd_create("snapshot", 0));
  std::string bytes = sound;
  for (; edits.size() >= 3; edits.remove_prefix(3)) {
    const size_t page = bolt::load<uint8_t>(edits) % (bytes.size() / page_bytes);
    bytes[page * page_bytes + bolt::load<uint8_t>(edits, 1)] = edits[2];
  }
  invariant(Files().update(path).value()->write(0, bytes).has_value(), "the file can be written");
  const auto image = open_snapshot(path, {.has_hash = false});
  if (!image) return;
  int64_t keys = 0;
  const auto scanned = (*image)->scan([&](const Entry&) {
    ++keys;
    return Result<>();
  });
  invariant(scanned && keys == (*image)->info().keys, "a snapshot that opens can be read whole");
}

}  // namespace
}  // namespace keelson

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  keelson::read_edited({reinterpret_cast<const char*>(data), size});
  return 0;
}
