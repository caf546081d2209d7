#include "controllers/service/poller.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <future>
#include <span>

#include "controllers/shim/posix.h"

namespace keelson::service {
namespace {

constexpr int events_per_wait = 256;
constexpr int generation_shift = 32;
constexpr uint64_t wakeup_token = UINT64_MAX;

// `splice` has no MSG_NOSIGNAL, and the library leaves the process's handlers alone.
void block_sigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

void Poller::Handler::set_alarm(net::Duration delay) {
  cancel_alarm();
  alarm_ = poller_.alarms_.emplace(net::Clock::now() + delay, this);
}

void Poller::Handler::cancel_alarm() {
  if (alarm_) poller_.alarms_.erase(*alarm_);
  alarm_.reset();
}

Result<std::unique_ptr<Poller>> Poller::start(const char* thread_name) {
  std::unique_ptr<Poller> poller(new Poller);
  poller->epoll_ = Descriptor(::epoll_create1(EPOLL_CLOEXEC));
  poller->wakeup_ = Descriptor(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = wakeup_token}};
  if (!poller->epoll_ || !poller->wakeup_ ||
      ::epoll_ctl(poller->epoll_.get(), EPOLL_CTL_ADD, poller->wakeup_.get(), &event) != 0) {
    return fail(Code::unavailable, "cannot wait on sockets: {}", shim::errno_text());
  }
  poller->thread_ = std::thread(&Poller::run, poller.get());
  ::pthread_setname_np(poller->thread_.native_handle(), thread_name);
  return poller;
}

Poller::~Poller() {
  if (!thread_.joinable()) return;
  post([this] { stopping_ = true; });
  thread_.join();
}

void Poller::post(net::Task task) {
  const std::lock_guard lock(mutex_);
  tasks_.push_back(std::move(task));
  if (tasks_.size() == 1) ::eventfd_write(wakeup_.get(), 1);
}

void Poller::run_and_wait(net::Task task) {
  std::packaged_task<void()> packaged(std::move(task));
  std::future<void> done = packaged.get_future();
  post(std::move(packaged));
  done.get();
}

bool Poller::watch(const Descriptor& socket, uint32_t events, Handler& handler) {
  const auto index = static_cast<size_t>(socket.get());
  if (index >= slots_.size()) slots_.resize(index + 1);
  Slot& slot = slots_[index];
  const uint64_t token = uint64_t{++slot.generation} << generation_shift | index;
  epoll_event event{.events = events | EPOLLET, .data = {.u64 = token}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, socket.get(), &event) != 0) return false;
  slot.handler = &handler;
  return true;
}

void Poller::close(Descriptor& socket) {
  const Descriptor closing = std::move(socket);
  const auto index = static_cast<size_t>(closing.get());
  if (closing && index < slots_.size()) slots_[index].handler = nullptr;
}

void Poller::run() {
  block_sigpipe();
  std::array<epoll_event, events_per_wait> events{};
  while (!stopping_) {
    const int count =
        ::epoll_wait(epoll_.get(), events.data(), events_per_wait, wait_milliseconds());
    for (const epoll_event& event : std::span(events.data(), std::max(count, 0))) {
      const uint64_t token = event.data.u64;
      if (token == wakeup_token) {
        run_tasks();
        continue;
      }
      const auto index = static_cast<uint32_t>(token);
      const Slot slot = slots_[index];
      if (slot.handler != nullptr && slot.generation == token >> generation_shift) {
        slot.handler->on_ready(static_cast<int>(index), event.events);
      }
    }
    ring_alarms();
  }
}

void Poller::run_tasks() {
  std::vector<net::Task> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
  }
  for (net::Task& task : tasks) task();
}

void Poller::ring_alarms() {
  if (alarms_.empty()) return;
  const Instant now = net::Clock::now();
  while (!alarms_.empty() && alarms_.begin()->first < now) {
    Handler& handler = *alarms_.begin()->second;
    handler.cancel_alarm();
    handler.on_alarm();
  }
}

int Poller::wait_milliseconds() const {
  if (alarms_.empty()) return -1;
  const net::Duration left = std::max(alarms_.begin()->first - net::Clock::now(), net::Duration());
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(left).count());
}

}  // namespace keelson::service
