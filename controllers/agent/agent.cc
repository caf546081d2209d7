#include "controllers/agent/agent.h"

#include <netdb.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <array>
#include <filesystem>

#include "api/access/join.h"
#include "api/client/remote_client.h"
#include "api/net/server.h"
#include "api/resource/wire.h"
#include "api/rest/parameters.h"
#include "controllers/node/identity.h"
#include "controllers/process/machine.h"
#include "controllers/reach/receiver.h"
#include "controllers/runtime/runtime.h"
#include "controllers/service/services.h"
#include "controllers/volume/keeper/keeper.h"

namespace keelson::agent {
namespace {

constexpr std::chrono::seconds credential_check_time{2};

// Connecting a datagram socket sends nothing, and has the kernel choose the source address.
Result<std::string> address_towards(const net::Endpoint& server) {
  const addrinfo wanted{.ai_socktype = SOCK_DGRAM};
  addrinfo* first = nullptr;
  const int failure =
      ::getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &wanted, &first);
  if (failure != 0) {
    return fail(Code::unavailable, "cannot look up {} ({}), and no --address was given",
                server.host, ::gai_strerror(failure));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, ::freeaddrinfo);
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    const Descriptor socket(::socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* own = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof storage;
    std::array<char, NI_MAXHOST> text{};
    if (::connect(socket.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        ::getsockname(socket.get(), own, &size) == 0 &&
        ::getnameinfo(own, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0) {
      return text.data();
    }
  }
  return fail(Code::unavailable, "this machine has no route to {}, and no --address was given",
              server.host);
}

// What a start needs, and the lock that keeps a second one out.
struct Enrolment {
  std::unique_ptr<FileLock> lock;
  std::vector<std::string> urls = {};
  std::vector<net::Endpoint> endpoints = {};
  node::Facts facts = {};
  access::Credential credential = {};
};

Result<std::unique_ptr<FileLock>> take_directory(const Path& directory) {
  const Files files;
  if (directory.empty()) return fail(Code::invalid_argument, "a data directory is needed");
  if (files.exists(directory / "store")) {
    return fail(Code::invalid_argument,
                "{} belongs to a server, whose machine is a node already. Give the agent another",
                directory.string());
  }
  KEELSON_TRY(files.make_directories(directory));
  std::error_code error;
  std::filesystem::permissions(directory, std::filesystem::perms::owner_all, error);
  if (error) {
    return fail(Code::permission_denied, "cannot make {} private: {}; it must belong to this user",
                directory.string(), error.message());
  }
  auto lock = files.lock(directory / "agent.lock");
  if (lock || lock.error().code != Code::in_use) return lock;
  return fail(Code::in_use, "another agent is using {}", directory.string());
}

Result<Enrolment> enrol_machine(const AgentOptions& options) {
  if (options.servers.empty()) return fail(Code::invalid_argument, "a server's address is needed");
  Enrolment enrolment{.facts = options.facts};
  for (const std::string& server : options.servers) {
    KEELSON_LET(url, access::server_url(server));
    KEELSON_LET(endpoint, net::Endpoint::parse(url));
    enrolment.urls.push_back(url);
    enrolment.endpoints.push_back(endpoint);
  }
  // A mistake in the options must not use the token up.
  KEELSON_TRY(node::check_facts(node::completed(options.facts)));
  KEELSON_LET(lock, take_directory(options.data_dir));
  enrolment.lock = std::move(lock);
  KEELSON_LET(credential, access::join({options.data_dir, resource::Role::node, enrolment.urls,
                                        options.token}));
  enrolment.credential = std::move(credential);

  Result<std::string> address = options.facts.address;
  for (const net::Endpoint& server : enrolment.endpoints) {
    if (!address || address->empty()) address = address_towards(server);
  }
  if (!address) return fail(address.error());
  enrolment.facts.address = *address;
  return enrolment;
}

// The members are in the order in which they are opened, and each may use those before it.
class LocalAgent final : public Agent {
 public:
  LocalAgent(AgentOptions options, Enrolment enrolment)
      : options_(std::move(options)), enrolment_(std::move(enrolment)) {}

  ~LocalAgent() override {
    receivers_.clear();
    server_.stop();
    runtime_.reset();
  }

  Result<> open() {
    const access::Credential& credential = enrolment_.credential;
    KEELSON_LET(connection, client::Connection::open({.servers = enrolment_.urls,
                                                      .tls = {.ca_pem = credential.ca_pem},
                                                      .token = credential.secret}));
    KEELSON_TRY(check_credential(*connection));
    client_ = client::make_client(connection);
    KEELSON_LET(processes, process::Processes::open({.data_dir = options_.data_dir,
                                                     .node_name = credential.subject,
                                                     .facts = enrolment_.facts,
                                                     .link = node::make_link(connection),
                                                     .is_agent = true}));
    processes_ = std::move(processes);
    KEELSON_TRY(start_controllers());

    routes_ = processes_->routes(*client_);
    const net::Endpoint socket{.unix_path = options_.data_dir / "keelson.sock"};
    KEELSON_TRY(
        server_.listen(socket, [this](const net::ExchangePtr& exchange) { route(exchange); }));
    return take_calls(socket);
  }

  [[nodiscard]] const std::string& node_name() const override {
    return enrolment_.credential.subject;
  }

 private:
  Result<> check_credential(const client::Connection& connection) const {
    const auto kinds = connection.call(
        {.target = std::string(resource::wire::kinds_path), .timeout = credential_check_time});
    if (kinds) return {};
    if (kinds.error().reason == resource::Reason::forbidden) return fail(Error(kinds.error()));
    if (kinds.error().reason == resource::Reason::unauthorized) {
      // It must not exit: a server that has forgotten it may start its programs elsewhere.
      spdlog::error(
          "this node's credential has been revoked, so its programs will be stopped. To join "
          "again, run `keelson node token {}` on the server, and give the agent that token",
          node_name());
    } else {
      spdlog::warn("starting with no server in reach, and will keep trying: {}",
                   kinds.error().message);
    }
    return {};
  }

  Result<> start_controllers() {
    KEELSON_LET(services,
                service::open_services(options_.services, options_.data_dir, *processes_));
    controllers::Controllers all = volume::all_controllers(options_.data_dir, *processes_);
    all.insert(all.end(), {processes_->controller(), services.gateway});
    KEELSON_LET(runtime, controllers::Runtime::create(std::move(all)));
    runtime_ = std::move(runtime);
    return runtime_->start(*client_);
  }

  Result<> take_calls(const net::Endpoint& socket) {
    KEELSON_LET(own_routes, net::HttpClient::create(socket));
    answerer_ = std::make_unique<reach::Answerer>(reach::make_local_reach(processes_->machine()),
                                                  std::move(own_routes));
    const net::HttpClientOptions as_node{
        .tls = {.ca_pem = enrolment_.credential.ca_pem},
        .headers = {{"authorization", "Bearer " + enrolment_.credential.secret}}};
    for (const net::Endpoint& server : enrolment_.endpoints) {
      KEELSON_LET(http, net::HttpClient::create(server, as_node));
      receivers_.push_back(std::make_unique<reach::Receiver>(std::move(http), *answerer_));
    }
    return {};
  }

  // Only the directory's owner reaches the socket.
  void route(const net::ExchangePtr& exchange) const {
    const net::Request& request = exchange->request();
    if (request.path() == "/readyz") return exchange->respond(net::text_response(200, "ok"));
    std::vector<std::string> segments = request.segments();
    const std::optional<rest::ObjectPath> path = rest::parse_api_path(segments);
    for (const rest::SubresourceRoute& served : routes_) {
      if (!path || path->ref.type != served.type || path->subresource != served.name) continue;
      const std::string_view user = request.headers.get(reach::caller_header);
      return served.handle(exchange, path->ref,
                           {std::string(user.empty() ? "owner" : user), resource::Role::admin});
    }
    exchange->respond(rest::status_response(
        {resource::Reason::bad_request,
         "this directory is an agent's, which serves only `logs` and `exec`. Ask the server"}));
  }

  const AgentOptions options_;
  const Enrolment enrolment_;
  net::Loop loop_;
  std::unique_ptr<resource::Client> client_;
  std::unique_ptr<process::Processes> processes_;
  std::unique_ptr<controllers::Runtime> runtime_;
  std::vector<rest::SubresourceRoute> routes_;
  net::Server server_{loop_};
  std::unique_ptr<reach::Answerer> answerer_;
  std::vector<std::unique_ptr<reach::Receiver>> receivers_;
};

}  // namespace

Result<> Agent::enrol(const AgentOptions& options) {
  KEELSON_TRY(enrol_machine(options));
  return {};
}

Result<std::unique_ptr<Agent>> Agent::open(AgentOptions options) {
  KEELSON_LET(enrolment, enrol_machine(options));
  options.data_dir = std::filesystem::absolute(options.data_dir);
  auto agent = std::make_unique<LocalAgent>(std::move(options), std::move(enrolment));
  KEELSON_TRY(agent->open());
  return agent;
}

}  // namespace keelson::agent
