#include "store/faults/unsynced_data.h"

#include <sys/stat.h>

#include "store/disk.h"

namespace keelson::faults {
namespace {

constexpr uint64_t sector_bytes = 512;

}  // namespace

UnsyncedData::UnsyncedData(Descriptor file) : file_(std::move(file)), durable_size_(size()) {}

uint64_t UnsyncedData::size() const {
  struct stat info{};
  invariant(::fstat(file_.get(), &info) == 0, "an open file can be examined");
  return static_cast<uint64_t>(info.st_size);
}

void UnsyncedData::note_write(uint64_t offset, uint64_t size) {
  for (uint64_t start = offset - offset % sector_bytes; start < offset + size;
       start += sector_bytes) {
    const auto [entry, is_new] = sectors_.try_emplace(start);
    Sector& sector = entry->second;
    sector.first = std::min(sector.first, std::max(start, offset));
    sector.end = std::max(sector.end, std::min(start + sector_bytes, offset + size));
    if (!is_new || start >= durable_size_) continue;
    sector.durable.resize(sector_bytes);
    const ssize_t got =
        ::pread(file_.get(), sector.durable.data(), sector_bytes, static_cast<off_t>(start));
    invariant(got >= 0, "an open file can be read");
  }
}

Result<> UnsyncedData::lose_some(std::mt19937_64& random) {
  // Some files lose everything, some nothing, and the rest a sector here and there.
  const uint64_t percent_lost = std::array<uint64_t, 4>{0, 5, 50, 100}.at(random() % 4);
  const uint64_t written_size = size();
  for (auto& [start, sector] : sectors_) {
    if (random() % 100 >= percent_lost) continue;
    sector.durable.resize(sector_bytes);
    std::string bytes = sector.durable.substr(sector.first - start, sector.end - sector.first);
    if (random() % 4 == 0) {
      for (size_t i = random() % bytes.size(); i < bytes.size(); ++i) {
        bytes[i] = static_cast<char>(random());
      }
    }
    if (::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(sector.first)) < 0) {
      return system_failure(errno, "tear", "a file");
    }
  }
  const uint64_t grown = written_size - durable_size_;
  const uint64_t kept = std::array{uint64_t{0}, random() % (grown + 1), grown}.at(random() % 3);
  if (::ftruncate(file_.get(), static_cast<off_t>(durable_size_ + kept)) < 0) {
    return system_failure(errno, "cut", "a file");
  }
  return {};
}

}  // namespace keelson::faults
