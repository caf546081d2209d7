// controllers/process/launcher.h: starts shims from the executable that the library carries.
#pragma once
#include <chrono>

#include "controllers/shim/posix.h"
#include "controllers/shim/protocol.h"
#include "store/result.h"

namespace keelson::process {

// Callable from any thread. Every shim maps the same in-memory file, so they share its pages.
class Launcher {
 public:
  [[nodiscard]] static Result<Launcher> create();

  // Returns once the shim has recorded the run and started its programs, or has found that another
  // shim got there first. The shim is no child of the caller.
  [[nodiscard]] Result<> launch(const shim::Launch& launch,
                                std::chrono::milliseconds patience) const;

 private:
  explicit Launcher(shim::Fd image) : image_(std::move(image)) {}

  shim::Fd image_;
};

}  // namespace keelson::process
