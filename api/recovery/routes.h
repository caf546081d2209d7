// api/recovery/routes.h (internal): serves the requests under `recovery_routes`, whatever the
// store.
#pragma once
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "api/net/pipe.h"
#include "api/net/worker_pool.h"
#include "api/recovery/requests.h"
#include "store/clock.h"

namespace keelson::recovery {

// The functions are called on the routes' own threads, and may block.
struct Answers {
  std::function<Result<std::unique_ptr<Image>>()> image;
  std::function<Result<>(const HistoryRequest&, const LineSink&)> history;
  std::function<Result<>(const RewindRequest&, const LineSink&)> rewind;
  // For the note of the last backup.
  Files files;
  Path directory;
  std::shared_ptr<Clock> clock;
};

// Callable from any thread. Destroying it breaks off the requests in progress, and waits for them.
class Routes {
 public:
  explicit Routes(Answers answers) : answers_(std::move(answers)) {}
  ~Routes();
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;

  void handle(const net::ExchangePtr& exchange);
  // Adds `lastBackup` to the answer at `status_path`, if there has been one.
  void add_last_backup(nlohmann::json& status) const;

 private:
  static constexpr size_t threads = 4;
  static constexpr size_t max_waiting = 16;

  void route(const net::ExchangePtr& exchange);
  [[nodiscard]] net::Response note(const net::Request& request);
  [[nodiscard]] std::shared_ptr<net::Pipe> open_pipe(const net::ExchangePtr& exchange,
                                                     net::Response head);
  void send_snapshot(const net::ExchangePtr& exchange);
  template <typename Request, typename Answer>
  void send_lines(const net::ExchangePtr& exchange, const Result<Request>& request,
                  const Answer& answer);

  const Answers answers_;
  std::mutex noting_;
  std::mutex mutex_;  // Guards the next two.
  std::vector<std::weak_ptr<net::Pipe>> pipes_;
  bool stopping_ = false;
  net::WorkerPool workers_{threads, max_waiting};
};

}  // namespace keelson::recovery
