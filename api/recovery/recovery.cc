#include "api/recovery/recovery.h"

#include <absl/strings/numbers.h>
#include <spdlog/spdlog.h>

#include <mutex>
#include <nlohmann/json.hpp>
#include <tuple>

#include "api/metrics/page.h"
#include "api/net/pipe.h"
#include "api/net/worker_pool.h"
#include "api/recovery/answers.h"
#include "api/recovery/last_backup.h"
#include "api/recovery/lines.h"
#include "store/backup/snapshot.h"

namespace keelson {
namespace {

constexpr std::chrono::seconds unhealthy_lag{3};
constexpr size_t recovery_threads = 4;
constexpr size_t waiting_requests = 16;

int64_t whole_seconds(std::chrono::microseconds time) {
  return std::chrono::duration_cast<std::chrono::seconds>(time).count();
}

class RecoveryService final : public Recovery {
 public:
  RecoveryService(Store& store, RecoveryOptions options, std::optional<Error> unfinished)
      : store_(store), options_(std::move(options)), unfinished_(std::move(unfinished)) {
    if (!options_.archive.directory.empty()) archiver_ = start_archiver(store, options_.archive);
  }

  ~RecoveryService() override {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      for (const auto& open : pipes_) {
        if (const auto pipe = open.lock()) break_off(*pipe);
      }
    }
    workers_.stop();
  }

  RecoveryService(const RecoveryService&) = delete;
  RecoveryService& operator=(const RecoveryService&) = delete;

  void handle(net::ExchangePtr exchange) override {
    if (!workers_.submit([this, exchange] { route(exchange); })) {
      exchange->respond(net::text_response(503, "too many recovery requests; try again\n"));
    }
  }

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
    if (const auto backup = recovery::last_backup(store.files, store.directory)) {
      status["lastBackup"] = {{"time", format_time(backup->time)},
                              {"ageSeconds", whole_seconds(store.clock->now() - backup->time)},
                              {"revision", backup->revision.value}};
    }
    if (archiver_) {
      const ArchiveStatus archive = archiver_->status();
      status["archive"] = {{"directory", options_.archive.directory.string()},
                           {"revision", archive.revision.value},
                           {"lagSeconds", whole_seconds(archive.lag)}};
    }
    return status;
  }

 private:
  static void break_off(net::Pipe& pipe) {
    pipe.fail();
    pipe.abandon();
  }

  void route(const net::ExchangePtr& exchange) {
    const net::Request& request = exchange->request();
    const std::string_view path = request.path();
    const std::string_view name = path.substr(std::min(path.size(), recovery_routes.size()));
    if (exchange->closed()) return;
    if (name != "snapshot" && name != "backed-up" && name != "history" && name != "rewind") {
      return exchange->respond(net::text_response(404, "there is no such recovery route\n"));
    }
    const std::string_view method = name == "rewind" || name == "backed-up" ? "POST" : "GET";
    if (request.method != method) {
      return exchange->respond(net::text_response(405, fmt::format("use {} here\n", method)));
    }
    if (name == "backed-up") return exchange->respond(note_backup(request));
    if (name == "snapshot") return send_snapshot(exchange);
    if (name == "history") return send_lines(exchange, recovery::parse_history(request));
    send_lines(exchange, recovery::parse_rewind(request));
  }

  net::Response note_backup(const net::Request& request) {
    Revision revision;
    if (!absl::SimpleAtoi(request.query("revision").value_or(""), &revision.value)) {
      return net::text_response(400, "give the backup's revision\n");
    }
    const StoreOptions& store = store_.options();
    const std::lock_guard lock(noting_);
    const Result<> noted =
        recovery::note_backup(store.files, store.directory, {store.clock->now(), revision});
    return noted ? net::text_response(200, "") : net::text_response(500, noted.error().message);
  }

  std::shared_ptr<net::Pipe> open_pipe(const net::ExchangePtr& exchange, net::Response head) {
    auto pipe = net::respond_piped(exchange, std::move(head));
    const std::lock_guard lock(mutex_);
    if (stopping_) break_off(*pipe);
    std::erase_if(pipes_, [](const auto& open) { return open.expired(); });
    pipes_.push_back(pipe);
    return pipe;
  }

  static Result<> write_to(net::Pipe& pipe, std::string_view bytes) {
    if (pipe.write(bytes)) return {};
    return fail(Code::cancelled, "the client has gone");
  }

  void send_snapshot(const net::ExchangePtr& exchange) {
    std::shared_ptr<net::Pipe> pipe;
    const auto sent = image_of(store_).and_then([&](const std::unique_ptr<Image>& image) {
      return write_snapshot(*image, [&](std::string_view piece, uint64_t remaining) {
        if (!pipe) {
          net::Response head = net::make_response(200, "application/octet-stream", "");
          head.headers.add("keelson-revision", std::to_string(image->info().revision.value));
          head.headers.add("keelson-keys", std::to_string(image->info().keys));
          head.headers.add("keelson-bytes", std::to_string(piece.size() + remaining));
          pipe = open_pipe(exchange, std::move(head));
        }
        return write_to(*pipe, piece);
      });
    });
    if (sent) return pipe->finish();
    spdlog::warn("a backup was broken off: {}", sent.error().message);
    if (pipe) return pipe->fail();
    exchange->respond(net::text_response(500, sent.error().message + "\n"));
  }

  template <typename Request>
  void send_lines(const net::ExchangePtr& exchange, const Result<Request>& request) {
    if (!request) return exchange->respond(net::text_response(400, request.error().message + "\n"));
    const auto pipe = open_pipe(exchange, net::make_response(200, "application/x-ndjson", ""));
    const recovery::LineSink sink = [&](const recovery::Line& line) {
      return write_to(*pipe, recovery::to_text(line) + "\n");
    };
    if (const Result<> answered = answer(*request, sink); !answered) {
      std::ignore = sink({{"type", "error"}, {"message", answered.error().message}});
    }
    pipe->finish();
  }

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
  std::mutex noting_;

  mutable std::mutex mutex_;
  std::optional<Error> unfinished_;  // Why the rewind that a crash interrupted is still not whole.
  std::vector<std::weak_ptr<net::Pipe>> pipes_;
  bool stopping_ = false;

  net::WorkerPool workers_{recovery_threads, waiting_requests};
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
