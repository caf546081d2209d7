// api/rest/api.h: the Kubernetes HTTP API over a Registry. docs/resources.md lists the routes.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/net/exchange.h"
#include "api/resource/caller.h"
#include "api/resource/status.h"

namespace keelson::resource {
class Registry;
}

namespace keelson::rest {

// A route below the objects of one kind, such as a Process's `log`. It is called on the loop, for
// any method, with the body unread, once the caller's role is known to allow it. `view` may only
// GET, and only one named "log". The object may not exist.
struct SubresourceRoute {
  resource::Type type;
  std::string name;
  std::function<void(const net::ExchangePtr&, const resource::Ref&, const resource::Caller&)>
      handle;
};

struct ApiOptions {
  // Says who sent a request, or nothing for a 401. It runs on the loop, so it must not wait. An
  // open watch asks again before it sends anything, so a revoked token gets no further event.
  std::function<std::optional<resource::Caller>(const net::Request&)> authenticate;
  std::vector<SubresourceRoute> subresources = {};
};

// Only /healthz, /livez and /readyz are served without credentials; a path that it does not know
// is a 404, so mount it last. The registry must outlive it. Stop the server before destroying it.
class Api {
 public:
  virtual ~Api() = default;
  // A net::Handler.
  virtual void handle(const net::ExchangePtr& exchange) = 0;
};

[[nodiscard]] std::unique_ptr<Api> make_api(resource::Registry& registry, ApiOptions options);

// For other routes that answer as this API does.
[[nodiscard]] net::Response json_response(int code, const resource::Json& body);
[[nodiscard]] net::Response status_response(const resource::Status& status);

}  // namespace keelson::rest
