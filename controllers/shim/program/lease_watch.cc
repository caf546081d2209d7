#include "controllers/shim/program/lease_watch.h"

#include <sys/timerfd.h>

#include <algorithm>
#include <utility>

#include "controllers/shim/lease_file.h"

namespace keelson::shim {

LeaseWatch::LeaseWatch(Fence fence)
    : fence_(std::move(fence)), timer_(::timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC)) {
  if (!timer_) fail("cannot make a timer for its lease");
  set_alarm(fence_.until_ms);
}

bool LeaseWatch::has_run_out() {
  if (boot_millis() < fence_.until_ms) return false;
  const auto lease = read_lease(fence_.lease_path);
  if (lease && lease->since_ms <= fence_.until_ms && lease->until_ms > fence_.until_ms) {
    fence_.until_ms = lease->until_ms;
    fence_.grace_ms = lease->grace_ms;
  }
  const std::int64_t now = boot_millis();
  const std::int64_t kill_at = fence_.until_ms + fence_.grace_ms;
  const bool has_ended = now >= fence_.until_ms;
  set_alarm(!has_ended ? fence_.until_ms : now < kill_at ? kill_at : 0);
  return has_ended;
}

Millis LeaseWatch::time_until_kill() const {
  return Millis(std::max<std::int64_t>(fence_.until_ms + fence_.grace_ms - boot_millis(), 0));
}

void LeaseWatch::set_alarm(std::int64_t at_ms) {
  itimerspec when{};
  when.it_value.tv_sec = at_ms / 1000;
  when.it_value.tv_nsec = at_ms % 1000 * 1'000'000;
  ::timerfd_settime(timer_.get(), TFD_TIMER_ABSTIME, &when, nullptr);
}

}  // namespace keelson::shim
