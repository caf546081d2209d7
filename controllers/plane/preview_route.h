// controllers/plane/preview_route.h: serves `controllers::preview_path`, for `keelson plan`.
#pragma once
#include <functional>
#include <vector>

#include "api/net/exchange.h"
#include "api/net/worker_pool.h"
#include "controllers/runtime/runtime.h"

namespace keelson {

// Adds the steps of a feature that is no controller.
using PreviewPart = std::function<Result<>(const controllers::Proposal&, controllers::Preview&)>;

// It checks no credentials. The runtime must outlive it; stop the server before destroying it.
class PreviewRoute {
 public:
  static constexpr size_t max_body_bytes = size_t{64} << 20;
  static constexpr size_t max_waiting = 16;

  explicit PreviewRoute(controllers::Runtime& runtime, std::vector<PreviewPart> parts = {})
      : runtime_(runtime), parts_(std::move(parts)) {}

  void handle(const net::ExchangePtr& exchange);

 private:
  controllers::Runtime& runtime_;
  const std::vector<PreviewPart> parts_;
  net::WorkerPool workers_{2, max_waiting};
};

}  // namespace keelson
