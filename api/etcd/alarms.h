// api/etcd/alarms.h: etcd's alarms, which stay raised, over restarts too, until they are disarmed.
#pragma once
#include <atomic>
#include <mutex>
#include <set>

#include "api/proto/cluster.pb.h"
#include "store/store.h"

namespace keelson::etcd {

struct Alarm {
  etcdserverpb::AlarmType type = etcdserverpb::NONE;
  uint64_t member = 0;

  void add_to(etcdserverpb::AlarmResponse& list) const;
  auto operator<=>(const Alarm&) const = default;
};

// Callable from any thread. Only `save` waits for the disk.
class Alarms {
 public:
  explicit Alarms(Store& store);

  [[nodiscard]] bool no_space() const { return no_space_; }
  [[nodiscard]] bool corrupt() const { return corrupt_; }
  [[nodiscard]] std::set<Alarm> list() const;

  // True if that changed anything. It holds at once, and after a restart once saved.
  bool set(Alarm alarm, bool raised);
  [[nodiscard]] Result<> save();

 private:
  Store& store_;
  std::mutex save_mutex_;
  mutable std::mutex mutex_;
  std::set<Alarm> raised_;
  std::atomic<bool> no_space_ = false;
  std::atomic<bool> corrupt_ = false;
};

}  // namespace keelson::etcd
