// tools/client/wait.h: waits until objects are ready, or gone.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "tools/client/session.h"

namespace keelson::cli {

inline constexpr std::chrono::seconds default_wait = std::chrono::minutes(5);

struct Awaited {
  Named object;
  std::string uid;
  bool deleted = false;  // Wait for it to go; otherwise, for it to be ready.
};

struct Readiness {
  enum class State { ready, pending, failed };
  State state = State::ready;
  std::string why = {};
};

// A kind with a status subresource is ready once its controller has reported on the present
// generation, and no condition says otherwise. Any other kind is ready at once.
[[nodiscard]] Readiness readiness_of(const resource::KindInfo& kind, const Json& object);

// Why an object that has been deleted is still there.
[[nodiscard]] Readiness deletion_of(const Json& object);

// Says on standard error what it is waiting for, and rides out a restart of the server.
[[nodiscard]] Result<> wait_for(const Session& session, const std::vector<Awaited>& objects,
                                std::chrono::seconds timeout);

}  // namespace keelson::cli
