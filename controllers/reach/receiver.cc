#include "controllers/reach/receiver.h"

#include <condition_variable>
#include <mutex>

#include "controllers/reach/switchboard.h"
#include "controllers/runtime/work_queue.h"

namespace keelson::reach {
namespace {

// More than the log and exec routes allow, so that those cannot crowd out hooks.
constexpr size_t max_calls_in_progress = 1024;
constexpr controllers::Backoff redial_backoff{std::chrono::milliseconds(50), longest_redial_pause};

}  // namespace

Receiver::Receiver(std::unique_ptr<net::HttpClient> server, const Answerer& answerer)
    : server_(std::move(server)),
      answerer_(answerer),
      calls_(max_calls_in_progress),
      listener_([this](const std::stop_token& stop) { keep_line(stop); }) {}

void Receiver::keep_line(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any sleeper;
  for (int failures = 0; !stop.stop_requested();) {
    failures = listen(stop) ? 1 : failures + 1;
    sleeper.wait_for(lock, stop, redial_backoff.after(failures), [] { return false; });
  }
}

bool Receiver::listen(const std::stop_token& stop) {
  const auto line =
      server_->open({.target = std::string(calls_path), .timeout = ring_time, .stop = stop});
  if (!line || (*line)->head().status != 200) return false;
  while (true) {
    auto id = (*line)->read_line(line_check_interval + ring_time);
    if (!id || !*id) return true;
    if ((*id)->empty()) continue;
    if (!calls_.submit([this, stop, id = std::move(**id)] { take_call(id, stop); })) return true;
  }
}

void Receiver::take_call(const std::string& id, const std::stop_token& stop) const {
  const auto taken =
      server_->open_websocket({.target = fmt::format("{}/{}", calls_path, net::percent_encode(id)),
                               .timeout = ring_time,
                               .stop = stop});
  if (taken && taken->socket) answerer_.answer(*taken->socket);
}

}  // namespace keelson::reach
