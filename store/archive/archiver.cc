#include "store/archive/archiver.h"

#include <spdlog/spdlog.h>

#include <condition_variable>
#include <thread>

#include "store/archive/shipper.h"

namespace keelson {
namespace {

using SteadyTime = std::chrono::steady_clock::time_point;

constexpr std::chrono::seconds longest_wait_at_start{2};
constexpr std::chrono::milliseconds snapshot_poll{5};
// After a failure, in units of the ship interval.
constexpr int rounds_before_retry = 5;

Path plain_absolute(const Path& path) {
  std::error_code ignored;
  const Path normal = std::filesystem::absolute(path, ignored).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

class ThreadedArchiver final : public Archiver {
 public:
  ThreadedArchiver(Store& store, ArchiveOptions options)
      : store_(store), options_(std::move(options)), feed_(store), thread_([this] { run(); }) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, longest_wait_at_start, [&] { return rounds_done_ > 0; });
  }

  ~ThreadedArchiver() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  ThreadedArchiver(const ThreadedArchiver&) = delete;
  ThreadedArchiver& operator=(const ThreadedArchiver&) = delete;

  [[nodiscard]] ArchiveStatus status() const override {
    const std::lock_guard lock(mutex_);
    ArchiveStatus status = status_;
    if (status.revision != store_.head()) {
      status.lag = std::chrono::duration_cast<std::chrono::microseconds>(
          std::chrono::steady_clock::now() - level_at_);
    }
    return status;
  }

  [[nodiscard]] Result<> flush() override {
    std::unique_lock lock(mutex_);
    const uint64_t wanted = rounds_begun_ + 1;
    round_wanted_ = wanted;
    changed_.notify_all();
    changed_.wait(lock, [&] { return std::max(round_level_, round_failed_) >= wanted; });
    if (round_level_ >= wanted) return {};
    return fail(last_error_);
  }

 private:
  void run() {
    std::unique_lock lock(mutex_);
    while (!stopping_) {
      const uint64_t round = ++rounds_begun_;
      lock.unlock();
      const SteadyTime began = std::chrono::steady_clock::now();
      const Revision head = store_.head();
      const Result<> shipped = attach().and_then([&] { return shipper_->ship(head); });
      if (!shipped) shipper_.reset();
      lock.lock();
      const auto pause =
          shipped ? note_progress(round, head, began) : note_failure(shipped.error());
      rounds_done_ = round;
      changed_.notify_all();
      changed_.wait_until(lock, began + pause, [&] { return stopping_ || round_wanted_ > round; });
    }
    lock.unlock();
    const Result<> finished = attach().and_then([&] { return shipper_->finish(); });
    if (!finished) spdlog::warn("the archive is left behind: {}", finished.error().message);
    shipper_.reset();
  }

  Result<> attach() {
    if (shipper_) return {};
    KEELSON_LET(directory, archive::Directory::open(store_, options_.directory));
    shipper_ = std::make_unique<archive::Shipper>(store_, feed_, options_, std::move(directory));
    return shipper_->start();
  }

  // These two return how long after the start of this round the next should start.
  std::chrono::milliseconds note_progress(uint64_t round, Revision head, SteadyTime began) {
    status_.bytes = status_.snapshots = 0;
    for (const archive::Segment& segment : shipper_->manifest().segments) {
      status_.bytes += segment.log_bytes + segment.snapshot_bytes;
      status_.snapshots += segment.snapshot_bytes != 0 ? 1 : 0;
    }
    if (!shipper_->is_restorable()) {
      return round_wanted_ > std::max(round_level_, round_failed_) ? snapshot_poll
                                                                   : options_.ship_interval;
    }
    set_failure(shipper_->snapshot_failure());
    status_.revision = shipper_->shipped();
    if (status_.revision < head) return {};
    round_level_ = round;
    level_at_ = began;
    return options_.ship_interval;
  }

  std::chrono::milliseconds note_failure(const Error& error) {
    if (status_.revision == store_.head()) level_at_ = std::chrono::steady_clock::now();
    round_failed_ = rounds_begun_;
    last_error_ = error;
    set_failure(error);
    return options_.ship_interval * rounds_before_retry;
  }

  void set_failure(const std::optional<Error>& failure) {
    if (failure && !status_.failure) {
      ++status_.failures;
      spdlog::error("the archive is failing: {}", failure->message);
    }
    if (!failure && status_.failure) spdlog::info("the archive is working again");
    status_.failure = failure;
  }

  Store& store_;
  const ArchiveOptions options_;
  archive::Feed feed_;
  std::unique_ptr<archive::Shipper> shipper_;  // Only the thread uses it.

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  ArchiveStatus status_;
  SteadyTime level_at_ = std::chrono::steady_clock::now();  // All commits before it are shipped.
  Error last_error_;
  uint64_t rounds_begun_ = 0;
  uint64_t rounds_done_ = 0;
  uint64_t round_wanted_ = 0;
  uint64_t round_level_ = 0;  // The last that shipped all that was committed before it began.
  uint64_t round_failed_ = 0;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Archiver> start_archiver(Store& store, ArchiveOptions options) {
  options.directory = plain_absolute(options.directory);
  return std::make_unique<ThreadedArchiver>(store, std::move(options));
}

std::optional<Path> last_archive(const Files& files, const Path& data_directory) {
  const auto text = files.read(archive::marker_path(data_directory));
  return text ? std::optional<Path>(*text) : std::nullopt;
}

}  // namespace keelson
