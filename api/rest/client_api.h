// api/rest/client_api.h: serves any resource::Client to `client::make_client`, for the owner of a
// narrow role, who decides what the role may do by what its Client allows.
//
// It has only the routes of resource/wire.h: kinds, get, list, watch and commit. A watch tells
// its progress whenever the same caller has listed something, and otherwise every ten seconds.
#pragma once

#include <functional>
#include <memory>

#include "api/net/exchange.h"
#include "api/resource/caller.h"
#include "api/resource/client.h"

namespace keelson::rest {

// Stop the server before destroying it.
class ClientApi {
 public:
  virtual ~ClientApi() = default;
  // An access::RoleHandler.
  virtual void handle(const net::ExchangePtr& exchange, const resource::Caller& caller) = 0;
};

// Called on a worker for each request, so it should be cheap. A watch keeps its Client.
using ClientFactory = std::function<std::shared_ptr<resource::Client>(const resource::Caller&)>;

[[nodiscard]] std::unique_ptr<ClientApi> make_client_api(ClientFactory client_for);

}  // namespace keelson::rest
