// controllers/service/parts.h: what stands on a machine's Gateway.
#pragma once
#include <memory>

#include "controllers/process/departure.h"
#include "controllers/runtime/controller.h"
#include "controllers/service/gateway.h"

namespace keelson::service {

// Keeps the status of each Service. A Service is Ready only once this gateway serves it.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_controller(
    std::shared_ptr<Gateway> gateway);

// Keeps the gateway as the statuses say, and reports what it cannot listen on.
[[nodiscard]] std::shared_ptr<controllers::Reconciler> make_gateway_controller(
    std::shared_ptr<Gateway> gateway);

// A replica is in use until this gateway has let go of it, and its proxied ports have had no
// connection for as long as a DNS record lives. The kernel is asked, since other machines' proxies
// and clients that used DNS connect to it too.
[[nodiscard]] std::shared_ptr<process::Departures> make_departures(
    std::shared_ptr<const Gateway> gateway);

}  // namespace keelson::service
