#include <algorithm>

#include "api/access/access.h"
#include "api/rest/client_api.h"
#include "controllers/agent/node_client.h"
#include "controllers/plane/wiring.h"
#include "controllers/process/processes.h"
#include "controllers/reach/relay.h"

namespace keelson::plane {
namespace {

// What a server keeps for its agents. None of it has a thread before the first one calls.
class AgentDesk {
 public:
  AgentDesk(const Wiring& wiring, std::shared_ptr<process::Processes> processes)
      : leadership_(wiring.leadership),
        socket_(wiring.options.data_dir / "keelson.sock"),
        processes_(std::move(processes)),
        network_(std::make_shared<reach::Network>(reach::make_local_reach(processes_->machine()))) {
  }

  [[nodiscard]] std::shared_ptr<reach::Reach> reach() const { return network_; }

  Result<> start(Starting& plane) {
    serve_nodes(plane);
    KEELSON_TRY(
        network_->connect({.own_node = processes_->node_name(),
                           .peers = [this](const std::string& node) { return peers_for(node); },
                           .peer_options = plane.peer_options,
                           .own_socket = socket_}));
    for (rest::SubresourceRoute& local : processes_->routes(plane.client)) {
      relays_.push_back(std::make_unique<reach::Relay>(std::move(local), plane.client, *network_));
      plane.api.subresources.push_back(relays_.back()->route());
    }
    plane.routes.push_back(
        {std::string(reach::peer_calls_path),
         [this](const net::ExchangePtr& exchange) { network_->serve_peer(exchange); }});
    plane.routes.push_back({std::string(reach::calls_path),
                            [this, &access = plane.access](const net::ExchangePtr& exchange) {
                              const auto caller = access.authenticate(exchange->request());
                              if (!caller || !admits(*exchange, *caller)) return;
                              network_->switchboard().handle(exchange, caller->subject);
                            }});
    return {};
  }

  void stop() {
    relays_.clear();
    api_.reset();
    assignments_.reset();
  }

 private:
  void serve_nodes(Starting& plane) {
    assignments_ = std::make_unique<agent::Assignments>(plane.client);
    api_ = rest::make_client_api([this, &store = plane.client](const resource::Caller& caller) {
      return agent::make_node_client(store, *assignments_, caller.subject);
    });
    plane.access.serve_role(resource::Role::node, [this](const net::ExchangePtr& exchange,
                                                         const resource::Caller& caller) {
      if (admits(*exchange, caller)) api_->handle(exchange, caller);
    });
  }

  // A token that was made out to a server's own name must not open that server's Secrets.
  [[nodiscard]] bool admits(net::Exchange& exchange, const resource::Caller& caller) const {
    const std::vector<leader::Instance> others = leadership_.others();
    if (caller.role == resource::Role::node && caller.subject != processes_->node_name() &&
        std::ranges::find(others, caller.subject, &leader::Instance::name) == others.end()) {
      return true;
    }
    exchange.respond(rest::status_response(
        {resource::Reason::forbidden,
         "this needs the credential of an agent, under a name that no server has"}));
    return false;
  }

  [[nodiscard]] std::vector<std::string> peers_for(const std::string& node) const {
    std::vector<std::string> urls;
    for (leader::Instance& other : leadership_.others()) {
      if (other.name == node) return {std::move(other.url)};
      urls.push_back(std::move(other.url));
    }
    return urls;
  }

  const leader::Leadership& leadership_;
  const Path socket_;
  const std::shared_ptr<process::Processes> processes_;
  const std::shared_ptr<reach::Network> network_;
  std::unique_ptr<agent::Assignments> assignments_;
  std::unique_ptr<rest::ClientApi> api_;
  std::vector<std::unique_ptr<reach::Relay>> relays_;
};

}  // namespace

Result<> wire_agents(Wiring& wiring) {
  const auto desk = std::make_shared<AgentDesk>(wiring, wiring.find<process::Processes>());
  wiring.offer<reach::Reach>(desk->reach());
  wiring.on_start([desk](Starting& plane) { return desk->start(plane); });
  wiring.on_stop([desk] { desk->stop(); });
  return {};
}

}  // namespace keelson::plane
