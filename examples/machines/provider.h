// examples/machines/provider.h: a small, flaky cloud with machines and DNS records.
//
// Any call may fail, and one that changes something may fail after it has taken effect. Creating is
// not idempotent, and a machine takes a while to boot.
#pragma once
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <vector>

#include "store/result.h"

namespace machines {

using keelson::Result;

struct Machine {
  int id = 0;
  std::string tag;
  std::string address;  // Empty until it has booted.
};

struct Record {
  std::string tag;
  std::vector<std::string> addresses;
};

struct Inventory {
  std::map<int, Machine> machines;
  std::map<std::string, Record> records;  // By host name.
};

// Callable from any thread.
class Provider {
 public:
  Provider(double failure_rate, uint64_t seed) : fails_(failure_rate), random_(seed) {}

  [[nodiscard]] Result<Inventory> list();
  [[nodiscard]] Result<> create_machine(const std::string& tag);
  [[nodiscard]] Result<> destroy_machine(int id);
  // No addresses removes the record.
  [[nodiscard]] Result<> set_record(const std::string& host, Record record);

  // Behind the API's back, for setting a scene and judging its end.
  void add_booted_machine(const std::string& tag);
  [[nodiscard]] Inventory truth() const;
  // How often a machine was destroyed while a record pointed at it.
  [[nodiscard]] int outages() const;

 private:
  template <typename Change>
  Result<> unreliably(Change change);

  mutable std::mutex mutex_;
  std::bernoulli_distribution fails_;
  std::mt19937_64 random_;
  Inventory inventory_;
  std::map<int, int> listings_until_booted_;
  int last_id_ = 0;
  int outages_ = 0;
};

}  // namespace machines
