// controllers/runtime/event_recorder.h: writes Events, which `kubectl describe` shows.
//
// Events are for people, so they are written in the background and dropped rather than queued. A
// repeat raises the count of the first, and each object has a ration.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <mutex>
#include <string>

#include "controllers/runtime/commits.h"
#include "controllers/runtime/plan.h"
#include "store/clock.h"

namespace keelson::controllers {

// Callable from any thread. It must outlive its commits.
class EventRecorder {
 public:
  static constexpr int burst = 25;  // For one object; then one each `refill`.
  static constexpr std::chrono::seconds refill{10};

  EventRecorder(Commits& commits, const Clock& clock) : commits_(commits), clock_(clock) {}

  void record(const std::string& controller, const Object& about, const Note& note, Revision term);

 private:
  struct Series {
    int count = 0;
    Time first;
  };

  // Counts the event. Empty if the object's ration is spent.
  [[nodiscard]] std::optional<Series> admit(const std::string& uid, const std::string& name);

  Commits& commits_;
  const Clock& clock_;
  std::atomic<int> in_flight_ = 0;
  std::mutex mutex_;
  absl::flat_hash_map<std::string, Series> series_;        // By the Event's name.
  absl::flat_hash_map<std::string, Duration> full_again_;  // When each uid's ration is.
};

}  // namespace keelson::controllers
