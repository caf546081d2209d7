// controllers/process/obstacle.h: a reason why a Process cannot start.
//
// An obstacle is a fact about the world that users are shown, where an Error is a failure to find
// out. Neither may hold a secret.
#pragma once
#include <string>
#include <tl/expected.hpp>

#include "store/result.h"

namespace keelson::process {

struct Obstacle {
  std::string reason;  // In CamelCase.
  std::string message;
};

template <typename T = void>
using Possible = tl::expected<T, Obstacle>;

template <typename... Args>
[[nodiscard]] tl::unexpected<Obstacle> obstacle(std::string reason,
                                                fmt::format_string<Args...> format,
                                                Args&&... args) {
  return tl::unexpected<Obstacle>(
      Obstacle{std::move(reason), fmt::format(format, std::forward<Args>(args)...)});
}

}  // namespace keelson::process

namespace keelson {

// Lets KEELSON_TRY and KEELSON_LET pass an obstacle on.
[[nodiscard]] inline tl::unexpected<process::Obstacle> fail(process::Obstacle obstacle) {
  return tl::unexpected<process::Obstacle>(std::move(obstacle));
}

}  // namespace keelson
