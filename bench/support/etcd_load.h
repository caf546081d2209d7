// bench/support/etcd_load.h: loads in etcd's protocol, on numbered keys, with every reply checked.
#pragma once
#include <cstdint>
#include <string>
#include <string_view>

#include "bench/support/load.h"

namespace keelson::bench {

struct Keys {
  std::string prefix = "/bench/";  // Ends in '/'.
  std::int64_t count = 100'000;
  std::size_t value_bytes = 256;

  [[nodiscard]] std::string key(std::int64_t number) const;
  [[nodiscard]] std::string end() const;
  // Random bytes, which no compression helps with.
  [[nodiscard]] std::string_view value(std::int64_t number) const;
  // Visits every key once in `count` steps, in no useful order.
  [[nodiscard]] std::int64_t scattered(std::int64_t step) const;
};

// Each of these takes a load with its address, depth and length set, and completes it.
[[nodiscard]] Load put_load(Load load, const Keys& keys);
// Each slot rewrites a key of its own if it is unchanged, as kube-apiserver does. The keys must not
// exist yet.
[[nodiscard]] Load swap_load(Load load, const Keys& keys);
// These two need the keys to have been filled.
[[nodiscard]] Load get_load(Load load, const Keys& keys);
[[nodiscard]] Load page_load(Load load, const Keys& keys, std::int64_t page_keys);

// Grants leases that last an hour.
[[nodiscard]] Load grant_load(Load load);
// One request, which must erase every key.
[[nodiscard]] Load erase_load(Load load, const Keys& keys);
// A put and a get through the JSON gateway.
[[nodiscard]] Load json_put_load(Load load, const Keys& keys);
[[nodiscard]] Load json_get_load(Load load, const Keys& keys);

// Puts every key once, each in a revision of its own.
Measured fill_keys(const std::string& url, const Keys& keys);

}  // namespace keelson::bench
