#include "examples/machines/provider.h"

#include <algorithm>

namespace machines {
namespace {

constexpr int listings_to_boot = 3;

std::string address_of(int id) { return fmt::format("10.0.{}.{}", id / 256, id % 256); }

}  // namespace

template <typename Change>
Result<> Provider::unreliably(Change change) {
  const std::lock_guard lock(mutex_);
  if (fails_(random_)) return keelson::fail(keelson::Code::unavailable, "503: try again");
  change();
  if (fails_(random_)) return keelson::fail(keelson::Code::timeout, "504: no reply");
  return {};
}

Result<Inventory> Provider::list() {
  Inventory seen;
  KEELSON_TRY(unreliably([&] {
    for (auto& [id, machine] : inventory_.machines) {
      if (--listings_until_booted_[id] == 0) machine.address = address_of(id);
    }
    seen = inventory_;
  }));
  return seen;
}

Result<> Provider::create_machine(const std::string& tag) {
  return unreliably([&] {
    const int id = ++last_id_;
    inventory_.machines[id] = {id, tag, {}};
    listings_until_booted_[id] = listings_to_boot;
  });
}

Result<> Provider::destroy_machine(int id) {
  return unreliably([&] {
    if (inventory_.machines.erase(id) == 0) return;
    listings_until_booted_.erase(id);
    for (const auto& [host, record] : inventory_.records) {
      outages_ += static_cast<int>(std::ranges::count(record.addresses, address_of(id)));
    }
  });
}

Result<> Provider::set_record(const std::string& host, Record record) {
  return unreliably([&] {
    inventory_.records.erase(host);
    if (!record.addresses.empty()) inventory_.records[host] = std::move(record);
  });
}

void Provider::add_booted_machine(const std::string& tag) {
  const std::lock_guard lock(mutex_);
  const int id = ++last_id_;
  inventory_.machines[id] = {id, tag, address_of(id)};
}

Inventory Provider::truth() const {
  const std::lock_guard lock(mutex_);
  return inventory_;
}

int Provider::outages() const {
  const std::lock_guard lock(mutex_);
  return outages_;
}

}  // namespace machines
