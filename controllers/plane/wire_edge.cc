// Every control plane can be a hub. One that is given a hub's address is an edge site too.
#include "api/access/access.h"
#include "api/resource/engine.h"
#include "controllers/edge/site.h"
#include "controllers/edge/uplink.h"
#include "controllers/hub/hub.h"
#include "controllers/hub/mailboxes.h"
#include "controllers/placement/reach.h"
#include "controllers/plane/wiring.h"

namespace keelson::plane {
namespace {

struct EdgeParts {
  std::unique_ptr<hub::Hub> hub;
  std::unique_ptr<edge::Site> site;
};

// Which mailbox a site reaches is decided by its credential alone.
net::Handler for_site(const access::Access& access, hub::Hub& hub,
                      void (hub::Hub::*answer)(const net::ExchangePtr&, const std::string&)) {
  return [&access, &hub, answer](const net::ExchangePtr& exchange) {
    const auto caller = access.authenticate(exchange->request());
    if (caller && caller->role == resource::Role::site)
      return (hub.*answer)(exchange, caller->subject);
    exchange->respond(rest::status_response(
        {resource::Reason::forbidden, "this route needs the credential of an edge site"}));
  };
}

void add_hub_routes(hub::Hub& hub, Starting& starting) {
  starting.routes.push_back({std::string(placement::mailbox_path),
                             for_site(starting.access, hub, &hub::Hub::stream_mailbox)});
  starting.routes.push_back({std::string(placement::reports_path),
                             for_site(starting.access, hub, &hub::Hub::hear_reports),
                             Route::Where::leader});
  // Only admins and viewers get this far, and both may read a Mailbox.
  starting.routes.push_back(
      {std::string(hub::mailboxes_path),
       [&hub](const net::ExchangePtr& exchange) { hub.show_mailboxes(exchange); },
       Route::Where::leader});
}

Result<> start_edge(const Wiring& wiring, Starting& starting, EdgeParts& parts) {
  KEELSON_LET(mailboxes, starting.registry.engine().catalog().find(
                             controllers::type_of<placement::Mailbox>()));
  parts.hub = hub::Hub::start(starting.client, wiring.leadership, mailboxes.kind);
  add_hub_routes(*parts.hub, starting);
  starting.around_rewind.emplace_back([&hub = *parts.hub](bool /*begins*/) { hub.note_rewind(); });
  starting.previews.emplace_back([&client = starting.client](const auto& proposal, auto& preview) {
    return placement::preview_reach(client, proposal, preview);
  });

  const PlaneOptions& options = wiring.options;
  if (options.edge.hubs.empty()) return {};
  KEELSON_LET(site,
              edge::Site::start(starting.client, options.files, options.data_dir, options.edge));
  parts.site = std::move(site);
  return {};
}

}  // namespace

Result<> wire_edge(Wiring& wiring) {
  if (!wiring.options.edge.hubs.empty()) {
    if (!wiring.options.shared_store.url.empty()) {
      return fail(Code::invalid_argument,
                  "an edge site keeps its own store, so it cannot use etcd");
    }
    wiring.definitions.push_back(controllers::definition_of<edge::Uplink>());
  }
  for (resource::Json& one : hub::definitions()) wiring.definitions.push_back(std::move(one));
  wiring.checks.merge(hub::checks());

  const auto parts = std::make_shared<EdgeParts>();
  wiring.on_start(
      [&wiring, parts](Starting& starting) { return start_edge(wiring, starting, *parts); });
  wiring.on_stop([parts] { *parts = {}; });
  return {};
}

}  // namespace keelson::plane
