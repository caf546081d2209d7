#include "api/net/loop.h"

#include <future>
#include <utility>

#include "api/net/reactor.h"

namespace keelson::net {

Loop::Loop() : reactor_(Reactor::start()) {}

Loop::~Loop() { stop(); }

void Loop::post(Task task) { reactor_->post(std::move(task)); }

void Loop::run_and_wait(Task task) {
  if (is_current()) return task();
  std::promise<void> promise;
  const auto finished = promise.get_future();
  // A task that is dropped or throws breaks its promise, which ends the wait too.
  post([&task, promise = std::move(promise)]() mutable {
    task();
    promise.set_value();
  });
  finished.wait();
}

Timer Loop::after(Duration delay, Task task) { return reactor_->after(delay, std::move(task)); }

bool Loop::is_current() const { return reactor_->is_current(); }

void Loop::stop() { reactor_->stop(); }

}  // namespace keelson::net
