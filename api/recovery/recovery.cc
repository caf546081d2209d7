#include "api/recovery/recovery.h"

#include <spdlog/spdlog.h>

#include <mutex>
#include <nlohmann/json.hpp>

#include "api/metrics/page.h"
#include "api/recovery/answers.h"
#include "api/recovery/routes.h"

namespace keelson {
namespace {

constexpr std::chrono::seconds unhealthy_lag{3};

int64_t whole_seconds(std::chrono::microseconds time) {
  return std::chrono::duration_cast<std::chrono::seconds>(time).count();
}

class RecoveryService final : public Recovery {
 public:
  RecoveryService(Store& store, RecoveryOptions options, std::optional<Error> unfinished)
      : store_(store), options_(std::move(options)), unfinished_(std::move(unfinished)) {
    if (!options_.archive.directory.empty()) archiver_ = start_archiver(store, options_.archive);
  }

  void handle(net::ExchangePtr exchange) override { routes_.handle(exchange); }

  [[nodiscard]] Result<> health() const override {
    if (const std::lock_guard lock(mutex_); unfinished_) return fail(*unfinished_);
    if (!archiver_) return {};
    const ArchiveStatus status = archiver_->status();
    if (status.failure) return fail(*status.failure);
    if (status.lag < unhealthy_lag) return {};
    return fail(Code::unavailable, "the archive in {} is {} seconds behind",
                options_.archive.directory.string(), whole_seconds(status.lag));
  }

  [[nodiscard]] std::string metrics() const override {
    if (!archiver_) return "";
    const ArchiveStatus status = archiver_->status();
    metrics::Page page;
    page.gauge("keelson_archive_healthy", "1 if the archive works and keeps up.",
               !status.failure && status.lag < unhealthy_lag ? 1 : 0);
    page.gauge("keelson_archive_lag_seconds", "Age of the oldest commit not yet archived.",
               std::chrono::duration<double>(status.lag).count());
    page.gauge("keelson_archive_revision", "The latest revision that can be restored.",
               status.revision.value);
    page.gauge("keelson_archive_size_bytes", "Size of the archive's logs and snapshots.",
               status.bytes);
    page.gauge("keelson_archive_snapshots", "Snapshots in the archive.", status.snapshots);
    page.counter("keelson_archive_failures_total", "Times that the archive has begun to fail.",
                 status.failures);
    return page.text;
  }

  [[nodiscard]] nlohmann::json status() const override {
    const StoreStatus now = store_.status();
    const StoreOptions& store = store_.options();
    nlohmann::json status = {{"store",
                              {{"id", fmt::format("{:x}", now.store_id)},
                               {"revision", now.head.value},
                               {"oldestRevision", now.floor.value},
                               {"keys", now.keys},
                               {"usedBytes", now.used_bytes},
                               {"diskBytes", now.disk_bytes}}},
                             {"problems", nlohmann::json::array()}};
    if (now.failure) status["problems"].push_back("writes are refused: " + now.failure->message);
    if (store.quota_bytes != 0 && now.used_bytes >= store.quota_bytes / 10 * 9) {
      status["problems"].push_back("the store has used nine tenths of its quota; compact it");
    }
    if (const Result<> healthy = health(); !healthy) {
      status["problems"].push_back(healthy.error().message);
    }
    routes_.add_last_backup(status);
    if (archiver_) {
      const ArchiveStatus archive = archiver_->status();
      status["archive"] = {{"directory", options_.archive.directory.string()},
                           {"revision", archive.revision.value},
                           {"lagSeconds", whole_seconds(archive.lag)}};
    }
    return status;
  }

 private:
  Result<> answer(const recovery::HistoryRequest& request, const recovery::LineSink& sink) {
    const auto read = [&](const HistoryQuery& query, EventVisitor visit) {
      return read_history(store_, query, visit);
    };
    return recovery::answer_history(request, read, sink);
  }

  Result<> answer(const recovery::RewindRequest& request, const recovery::LineSink& sink) {
    std::unique_lock alone(rewinding_, std::defer_lock);
    if (!request.dry_run && !alone.try_lock()) {
      return fail(Code::conflict, "another rewind is in progress; wait for it to end");
    }
    KEELSON_TRY(recovery::answer_rewind(request, store_, archiver_.get(), options_, sink));
    if (const std::lock_guard lock(mutex_); !request.dry_run) unfinished_.reset();
    return {};
  }

  Store& store_;
  const RecoveryOptions options_;
  std::unique_ptr<Archiver> archiver_;
  std::mutex rewinding_;

  mutable std::mutex mutex_;
  std::optional<Error> unfinished_;  // Why the rewind that a crash interrupted is still not whole.

  // Last, since its threads use the rest.
  recovery::Routes routes_{
      {.image = [this] { return image_of(store_); },
       .history = [this](const auto& request, const auto& sink) { return answer(request, sink); },
       .rewind = [this](const auto& request, const auto& sink) { return answer(request, sink); },
       .files = store_.options().files,
       .directory = store_.options().directory,
       .clock = store_.options().clock}};
};

}  // namespace

Result<std::unique_ptr<Recovery>> start_recovery(Store& store, RecoveryOptions options) {
  const ArchiveOptions& archive = options.archive;
  if (archive.retention.count() <= 0 || archive.snapshot_interval.count() <= 0) {
    return fail(Code::invalid_argument,
                "the archive's retention and snapshot interval must be a second or more");
  }
  // A server that cannot finish the rewind still starts, or nobody could make room or try again.
  std::optional<Error> unfinished;
  if (const Result<bool> finished = finish_rewind(store); !finished) {
    unfinished = finished.error();
    unfinished->message += "; run `keelson rewind` again";
    spdlog::error("{}", unfinished->message);
  } else if (*finished) {
    spdlog::info("finished the rewind that was interrupted");
  }
  return std::make_unique<RecoveryService>(store, std::move(options), std::move(unfinished));
}

}  // namespace keelson
