#include "controllers/plane/control_plane.h"
#include "store/disk.h"
#include "tests/tools/drill/check/rig.h"

namespace keelson::drill {
namespace {

// A disk with a volatile cache: what is written reaches the real file at its sync or its closing,
// and not at all once the power is off.
class CachingDisk final : public Disk {
 public:
  std::atomic<bool> skips_syncs = false;
  std::atomic<bool> has_power = true;

  Result<std::unique_ptr<FileWriter>> create(const Path& path) override {
    return cached(real_->create(path));
  }
  Result<std::unique_ptr<FileWriter>> update(const Path& path) override {
    return cached(real_->update(path));
  }
  Result<> rename(const Path& from, const Path& to) override {
    return has_power ? real_->rename(from, to) : no_power();
  }
  Result<> remove(const Path& path) override {
    return has_power ? real_->remove(path) : no_power();
  }

  Result<std::unique_ptr<FileReader>> open(const Path& path) override { return real_->open(path); }
  Result<Info> info(const Path& path) override { return real_->info(path); }
  Result<std::vector<std::string>> list(const Path& path) override { return real_->list(path); }
  Result<uint64_t> free_bytes(const Path& path) override { return real_->free_bytes(path); }
  Result<std::unique_ptr<FileLock>> lock(const Path& path) override { return real_->lock(path); }
  Result<> make_directory(const Path& path) override { return real_->make_directory(path); }
  Result<> link(const Path& from, const Path& to) override { return real_->link(from, to); }
  Result<> exchange(const Path& one, const Path& two) override { return real_->exchange(one, two); }
  Result<> sync_directory(const Path& path) override { return real_->sync_directory(path); }

 private:
  class CachedFile final : public FileWriter {
   public:
    CachedFile(CachingDisk& disk, std::unique_ptr<FileWriter> real)
        : disk_(disk), real_(std::move(real)) {}
    ~CachedFile() override { std::ignore = flush(); }

    Result<> write(uint64_t offset, std::string_view bytes) override {
      cache_.emplace_back(offset, bytes);
      end_ = std::max(end_, offset + bytes.size());
      return {};
    }
    Result<> allocate(uint64_t bytes) override { return real_->allocate(bytes); }
    Result<> sync() override { return disk_.skips_syncs && disk_.has_power ? Result<>() : flush(); }
    [[nodiscard]] uint64_t size() const override { return std::max(end_, real_->size()); }

   private:
    Result<> flush() {
      if (!disk_.has_power) return no_power();
      for (const auto& [offset, bytes] : std::exchange(cache_, {})) {
        KEELSON_TRY(real_->write(offset, bytes));
      }
      return {};
    }

    CachingDisk& disk_;
    std::unique_ptr<FileWriter> real_;
    std::vector<std::pair<uint64_t, std::string>> cache_;
    uint64_t end_ = 0;
  };

  static Result<> no_power() { return fail(Code::io, "the power is off"); }

  Result<std::unique_ptr<FileWriter>> cached(Result<std::unique_ptr<FileWriter>> file) {
    KEELSON_TRY(file);
    return std::make_unique<CachedFile>(*this, std::move(*file));
  }

  const std::shared_ptr<Disk> real_ = system_disk();
};

class PowerCut : public LoadRig {
 protected:
  Names failed_after_a_cut(bool skips_syncs) {
    const auto disk = std::make_shared<CachingDisk>();
    auto plane =
        test::must(ControlPlane::open({.data_dir = data, .passive = true, .files = Files(disk)}));
    connect({.unix_path = data / "keelson.sock"});
    options.watchers = options.caches = 0;
    start_load();
    await_writes();
    disk->skips_syncs = skips_syncs;
    await_writes();
    disk->has_power = false;
    plane.reset();
    plane = test::must(ControlPlane::open({.data_dir = data, .passive = true}));
    await_writes();
    return failed();
  }
};

TEST_F(PowerCut, loses_nothing_if_the_store_syncs) {
  EXPECT_EQ(failed_after_a_cut(false), Names{}) << said;
}

TEST_F(PowerCut, shows_a_skipped_sync) {
  EXPECT_THAT(failed_after_a_cut(true), testing::Contains("durability"));
  EXPECT_THAT(said, testing::HasSubstr("an acknowledged write was lost"));
}

}  // namespace
}  // namespace keelson::drill
