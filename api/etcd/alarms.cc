#include "api/etcd/alarms.h"

#include <spdlog/spdlog.h>

#include <algorithm>

namespace keelson::etcd {
namespace {

constexpr const char* alarms_setting = "etcd/alarms";  // An AlarmResponse.

}  // namespace

void Alarm::add_to(etcdserverpb::AlarmResponse& list) const {
  etcdserverpb::AlarmMember& added = *list.add_alarms();
  added.set_alarm(type);
  added.set_memberid(member);
}

Alarms::Alarms(Store& store) : store_(store) {
  etcdserverpb::AlarmResponse saved;
  if (!saved.ParseFromString(store.settings(alarms_setting)[alarms_setting])) return;
  for (const auto& each : saved.alarms()) set({each.alarm(), each.memberid()}, true);
}

std::set<Alarm> Alarms::list() const {
  const std::lock_guard lock(mutex_);
  return raised_;
}

bool Alarms::set(Alarm alarm, bool raised) {
  const std::lock_guard lock(mutex_);
  if (raised ? !raised_.insert(alarm).second : raised_.erase(alarm) == 0) return false;
  no_space_ = std::ranges::count(raised_, etcdserverpb::NOSPACE, &Alarm::type) > 0;
  corrupt_ = std::ranges::count(raised_, etcdserverpb::CORRUPT, &Alarm::type) > 0;
  spdlog::warn("the {} alarm is {}", etcdserverpb::AlarmType_Name(alarm.type),
               raised ? "raised; remove its cause, then run `etcdctl alarm disarm`" : "disarmed");
  return true;
}

Result<> Alarms::save() {
  const std::lock_guard saving(save_mutex_);
  etcdserverpb::AlarmResponse saved;
  for (const Alarm& alarm : list()) alarm.add_to(saved);
  SettingChanges changes{{alarms_setting, std::nullopt}};
  if (saved.alarms_size() > 0) changes[alarms_setting] = saved.SerializeAsString();
  KEELSON_TRY(store_.change_settings(std::move(changes)));
  return {};
}

}  // namespace keelson::etcd
