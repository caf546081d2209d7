// api/net/grpc_status.h: how a gRPC call ended.
#pragma once

#include <cstdint>
#include <string>

namespace keelson::net {

enum class GrpcCode : std::uint8_t {
  ok = 0,
  cancelled = 1,
  unknown = 2,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  already_exists = 6,
  permission_denied = 7,
  resource_exhausted = 8,
  failed_precondition = 9,
  aborted = 10,
  out_of_range = 11,
  unimplemented = 12,
  internal = 13,
  unavailable = 14,
  data_loss = 15,
  unauthenticated = 16,
};

struct GrpcStatus {
  GrpcCode code = GrpcCode::ok;
  std::string message;

  [[nodiscard]] bool ok() const { return code == GrpcCode::ok; }
  friend bool operator==(const GrpcStatus&, const GrpcStatus&) = default;
};

}  // namespace keelson::net
