// api/proto/status.h: errors as gRPC codes with etcd's exact texts, which clients match on.
#pragma once
#include "store/result.h"

namespace keelson::proto {

struct Status {
  int code = 0;  // gRPC's.
  std::string message;
  bool operator==(const Status&) const = default;
};

// An error that etcd has a text for gets that text; any other keeps its message.
[[nodiscard]] Status to_status(const Error& error);
// The reverse, for a code other than 0.
[[nodiscard]] Error to_error(int code, std::string_view message);

}  // namespace keelson::proto
