#include "tools/drill/steps/instruments.h"

#include <spdlog/spdlog.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <thread>

#include "controllers/plane/control_plane.h"
#include "store/faults/fault_files.h"

namespace keelson::drill {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Instruments, passive, faulty_disk, seed, world, serial,
                                   clock_offset_micros, disk_full, disk_capacity, cut_after)

namespace {

constexpr const char* settings_file = "instruments.json";
constexpr const char* answer_file = "instruments.serial";
constexpr std::chrono::milliseconds glance{5};

Result<Instruments> read_instruments(const Path& directory) {
  KEELSON_LET(text, Files().read(directory / settings_file));
  return Json::parse(text).get<Instruments>();
}

class ShiftedClock final : public Clock {
 public:
  [[nodiscard]] Time now() const override { return real_->now() + offset_.load(); }
  [[nodiscard]] Duration elapsed() const override { return real_->elapsed(); }
  void shift(Duration offset) { offset_ = offset; }

 private:
  const std::shared_ptr<Clock> real_ = system_clock();
  std::atomic<Duration> offset_{};
};

struct Fitted {
  Path directory;
  Path store;
  std::shared_ptr<ShiftedClock> clock = std::make_shared<ShiftedClock>();
  std::shared_ptr<FaultFiles> disk;
  Instruments settings;

  Result<> obey(const Instruments& next) {
    clock->shift(Duration(next.clock_offset_micros));
    if (disk && next.disk_full != settings.disk_full) {
      const std::uint64_t used = std::min(bytes_below(store), next.disk_capacity);
      disk->set_free_bytes(next.disk_full ? next.disk_capacity - used : UINT64_MAX);
    }
    settings = next;
    if (disk && next.cut_after >= 0) lose_power();
    return Files().replace(directory / answer_file, std::to_string(next.serial));
  }

  // An idle store changes no file, so the power goes after a moment in any case.
  void lose_power() const {
    disk->cut_power_after(static_cast<std::uint64_t>(settings.cut_after));
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
    while (disk->has_power() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    if (const Result<> lost = disk->lose_unsynced(); !lost) {
      spdlog::critical("cannot cut the power: {}", lost.error().message);
      ::_exit(1);
    }
    ::raise(SIGKILL);
  }

  void follow(const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(glance)) {
      const Result<> done = read_instruments(directory).and_then([&](const Instruments& next) {
        return next.serial == settings.serial ? Result<>() : obey(next);
      });
      if (!done) spdlog::error("{}", done.error().message);
    }
  }
};

}  // namespace

Result<> Instruments::write(const Path& directory) const {
  return Files().replace(directory / settings_file, Json(*this).dump());
}

bool Instruments::is_in_force(const Path& directory) const {
  return Files().read(directory / answer_file) == std::to_string(serial);
}

std::uint64_t bytes_below(const Path& directory) {
  const Files files;
  std::uint64_t bytes = 0;
  for (const std::string& name : files.list(directory).value_or(Words())) {
    const Path path = directory / name;
    bytes += files.is_directory(path) ? bytes_below(path) : files.size(path).value_or(0);
  }
  return bytes;
}

Result<> fit_instruments(const Path& directory, const Registry& registry, PlaneOptions& options) {
  KEELSON_LET(settings, read_instruments(directory));
  Fitted fitted{.directory = directory, .store = store_path(options.data_dir)};
  if (settings.faulty_disk) {
    KEELSON_TRY(Files().make_directories(options.data_dir));
    fitted.disk = make_fault_files(options.data_dir, settings.seed);
    options.files = fitted.disk->files();
  }
  options.clock = fitted.clock;
  options.passive = settings.passive;
  if (registry.controllers) options.controllers = registry.controllers(settings.world);
  KEELSON_TRY(fitted.obey(settings));

  // The thread belongs to the clock, and so ends with the server. It must take no stop signal.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, &before);
  const auto follower = std::make_shared<std::jthread>(
      [fitted](const std::stop_token& stop) mutable { fitted.follow(stop); });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  options.clock = std::shared_ptr<Clock>(follower, fitted.clock.get());
  return {};
}

}  // namespace keelson::drill
