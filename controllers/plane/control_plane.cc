#include "controllers/plane/control_plane.h"

#include <atomic>
#include <filesystem>
#include <ranges>

#include "api/access/access.h"
#include "api/access/etcd_access.h"
#include "api/etcd/service.h"
#include "api/kv/kv.h"
#include "api/net/server.h"
#include "api/recovery/shared_recovery.h"
#include "api/resource/registry.h"
#include "api/rest/api.h"
#include "controllers/plane/address.h"
#include "controllers/plane/controller_metrics.h"
#include "controllers/plane/controller_status.h"
#include "controllers/plane/forwarder.h"
#include "controllers/plane/lineage.h"
#include "controllers/plane/membership.h"
#include "controllers/plane/preview_route.h"
#include "controllers/plane/wiring.h"
#include "watch/memory_budget.h"

namespace keelson {
namespace {

// A directory that the user made beforehand may be open to others.
Result<> make_private(const Path& directory) {
  std::error_code error;
  std::filesystem::permissions(directory, std::filesystem::perms::owner_all, error);
  if (!error) return {};
  return fail(Code::permission_denied, "cannot make {} private: {}; it must belong to this user",
              directory.string(), error.message());
}

bool is_at_or_below(std::string_view path, std::string_view top) {
  return path.starts_with(top) &&
         (path.size() == top.size() || top.ends_with('/') || path[top.size()] == '/');
}

// The members are in the order in which they are opened, and each may use those before it.
class LocalPlane final : public ControlPlane {
 public:
  explicit LocalPlane(PlaneOptions options) : options_(std::move(options)) {}

  ~LocalPlane() override {
    server_.stop();
    if (membership_) membership_->leave();
    // A rewind that is under way still calls the runtime, as do the metrics.
    etcd_.reset();
    recovery_.reset();
    previews_.reset();
    rest_.reset();
    runtime_.reset();
    if (!wiring_) return;
    for (const auto& stop : std::views::reverse(wiring_->stops)) stop();
  }

  Result<> open() {
    std::optional<net::Endpoint> tcp;
    if (!options_.listen.empty()) {
      KEELSON_LET(endpoint, plane::parse_address(options_.listen, "listen on"));
      tcp = endpoint;
      options_.extra_names.push_back(endpoint.host);
    }
    if (options_.data_dir.empty())
      return fail(Code::invalid_argument, "a data directory is needed");
    options_.data_dir = std::filesystem::absolute(options_.data_dir);
    if (!options_.shared_store.url.empty()) {
      KEELSON_LET(membership, plane::Membership::create(options_, [this] { follow_leader(); }));
      membership_ = std::move(membership);
    }

    KEELSON_TRY(create_runtime());
    KEELSON_TRY(membership_ ? open_shared_store() : open_embedded_store());
    KEELSON_TRY(make_private(options_.data_dir));
    KEELSON_TRY(open_registry());

    // Binding comes before the controllers, so that a taken port leaves everything as it was.
    KEELSON_LET(socket, net::Listener::bind({.unix_path = options_.data_dir / "keelson.sock"}));
    std::optional<net::Listener> listener;
    if (tcp) {
      KEELSON_LET(bound, net::Listener::bind(*tcp));
      listener = std::move(bound);
    }
    KEELSON_TRY(open_access(listener ? &listener->endpoint() : nullptr));
    KEELSON_LET(handler, start());
    KEELSON_TRY(server_.serve(std::move(socket), handler));
    if (listener) KEELSON_TRY(server_.serve(std::move(*listener), handler, access_->tls()));
    return {};
  }

  [[nodiscard]] std::string url() const override { return url_; }
  resource::Client& client() override { return *client_; }
  controllers::Runtime& runtime() override { return *runtime_; }
  Store& store() override {
    invariant(store_ != nullptr, "only a control plane on the embedded store has a Store");
    return *store_;
  }
  Kv& kv() override { return membership_ ? membership_->kv() : *kv_; }

 private:
  [[nodiscard]] const leader::Leadership& leadership() const {
    return membership_ ? membership_->election() : *sole_leadership_;
  }

  Result<> create_runtime() {
    KEELSON_TRY(plane::wire_all(wiring_.emplace(options_, leadership())));
    controllers::RuntimeOptions running{.leadership = membership_ ? &leadership() : nullptr,
                                        .machine_controllers = wiring_->machine_controllers};
    if (options_.passive) running.mode = controllers::RuntimeOptions::Mode::plan_only;
    KEELSON_LET(runtime,
                controllers::Runtime::create(std::move(wiring_->controllers), std::move(running)));
    runtime_ = std::move(runtime);
    return {};
  }

  Result<> open_embedded_store() {
    KEELSON_TRY(plane::check_embedded_lineage(options_.data_dir));
    StoreOptions stored{.directory = options_.data_dir,
                        .retention = options_.history,
                        .files = options_.files,
                        .clock = options_.clock};
    WatchHubOptions watching;
    KEELSON_TRY(fit_memory_budget(options_.memory_budget, stored, watching));
    KEELSON_LET(store, open_store(std::move(stored)));
    store_ = std::move(store);
    const auto around_rewind = [this](bool rewinding) {
      if (!is_running_) return;
      if (rewinding) runtime_->pause();
      for (const auto& notify : around_rewind_) notify(rewinding);
      if (!rewinding) runtime_->resume();
    };
    KEELSON_LET(recovery, start_recovery(*store_, {options_.archive, around_rewind}));
    recovery_ = std::move(recovery);
    hub_ = make_watch_hub(*store_, watching);
    kv_ = make_embedded_kv(*store_, *hub_);
    return plane::leave_shared_store(*kv_, options_.data_dir);
  }

  Result<> open_shared_store() {
    KEELSON_TRY(membership_->open());
    recovery_ = start_shared_recovery(kv(), options_.data_dir);
    return {};
  }

  Result<> open_registry() {
    resource::RegistryOptions kinds{.builtin_definitions = runtime_->definitions(),
                                    .checks = std::move(wiring_->checks)};
    for (resource::Json& one : wiring_->definitions)
      kinds.builtin_definitions.push_back(std::move(one));
    KEELSON_LET(registry, resource::Registry::open(kv(), std::move(kinds)));
    registry_ = std::move(registry);
    client_ = registry_->client();
    return {};
  }

  // `bound` is null if there is only the Unix socket, which a shared store does not allow.
  Result<> open_access(const net::Endpoint* bound) {
    access::AccessOptions chosen{options_.data_dir, options_.extra_names};
    std::optional<net::Endpoint> address;
    if (bound != nullptr) {
      address = membership_ ? membership_->advertised(*bound) : *bound;
      url_ = address->url();
    }
    if (membership_) {
      KEELSON_TRY(membership_->join(url_));
      chosen.sharing = membership_->sharing();
    }
    KEELSON_LET(access, access::Access::open(std::move(chosen)));
    access_ = std::move(access);
    return address ? access_->write_kubeconfig(*address) : Result<>();
  }

  // Starts the features and the controllers, and returns the handler of all requests.
  Result<net::Handler> start() {
    plane::Starting starting{
        *client_, *registry_, *access_, url_, {.tls = {.ca_pem = access_->authority()}}};
    if (membership_) {
      starting.peer_options.headers.add("authorization", "Bearer " + access_->instance_token());
      forwarder_.emplace(leadership(), starting.peer_options);
    }
    starting.api.authenticate = [this](const net::Request& request) {
      return access_->authenticate(request);
    };
    if (options_.passive) wiring_->starts.clear();
    for (const auto& start_feature : wiring_->starts) KEELSON_TRY(start_feature(starting));
    around_rewind_ = std::move(starting.around_rewind);
    KEELSON_TRY(runtime_->start(*client_));
    is_running_ = true;
    if (membership_) membership_->election().stand();
    return make_handler(std::move(starting));
  }

  void follow_leader() {
    if (!is_running_) return;
    runtime_->begin_term();
    forwarder_->follow_leader();
  }

  net::Handler make_handler(plane::Starting starting) {
    metrics_ = std::move(starting.metrics);
    routes_ = std::move(starting.routes);
    rest_ = rest::make_api(*registry_, std::move(starting.api));
    previews_ = std::make_unique<PreviewRoute>(*runtime_, std::move(starting.previews));
    net::Handler guarded =
        access_->guard([this](const net::ExchangePtr& exchange) { route(exchange); });
    if (!membership_) {
      serve_etcd_protocol();
      return guarded;
    }
    return [this, guarded = std::move(guarded)](const net::ExchangePtr& exchange) {
      if (!membership_->screen(exchange)) guarded(exchange);
    };
  }

  void serve_etcd_protocol() {
    etcd::ServiceOptions service;
    if (!url_.empty()) service.client_urls = {url_};
    service.server_stats = [this] { return server_.stats(); };
    service.archive_health = [this] { return recovery_->health(); };
    service.more_metrics = [this] { return metrics(); };
    policy_ = access::make_etcd_policy(*access_);
    etcd_ = etcd::make_service(*store_, *hub_, *policy_, std::move(service));
  }

  [[nodiscard]] std::string metrics() const {
    std::string text = recovery_->metrics() + controller_metrics(runtime_->stats());
    if (membership_) text += membership_->metrics();
    for (const auto& more : metrics_) text += more();
    return text;
  }

  [[nodiscard]] net::Response status() const {
    nlohmann::json status = recovery_->status();
    if (membership_) membership_->describe(status);
    describe_controllers(runtime_->stats(), status);
    return rest::json_response(200, status);
  }

  // False, with the exchange untouched, unless it is for etcd's protocol or one of its probes.
  bool route_to_store(const net::ExchangePtr& exchange) {
    const std::string_view path = exchange->request().path();
    if (etcd_) {
      // The other probes, and /version, answer as Kubernetes does.
      return etcd_->serve_api(exchange) ||
             ((path == "/health" || path == "/metrics") && etcd_->serve_probe(exchange));
    }
    if (path != "/metrics") return plane::Membership::refuse_etcd_protocol(exchange);
    exchange->respond(net::make_response(200, "text/plain; version=0.0.4", metrics()));
    return true;
  }

  // The guard lets only admins reach paths under /keelson/.
  void route(const net::ExchangePtr& exchange) {
    const std::string_view path = exchange->request().path();
    if (route_to_store(exchange)) return;
    if (path.starts_with(recovery_routes)) return recovery_->handle(exchange);
    if (path == status_path) return exchange->respond(status());
    if (path == controllers::preview_path) return previews_->handle(exchange);
    for (const plane::Route& route : routes_) {
      if (!is_at_or_below(path, route.path)) continue;
      const bool is_ours = route.where == plane::Route::Where::here || leadership().term();
      return is_ours ? route.handle(exchange) : forwarder_->forward(exchange);
    }
    rest_->handle(exchange);
  }

  PlaneOptions options_;
  std::unique_ptr<leader::Leadership> sole_leadership_ = leader::sole_leadership();
  std::unique_ptr<plane::Membership> membership_;  // Only under a shared store.
  net::Loop loop_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Recovery> recovery_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<Kv> kv_;
  std::unique_ptr<resource::Registry> registry_;
  std::unique_ptr<resource::Client> client_;
  std::unique_ptr<access::Access> access_;
  std::optional<plane::Forwarder> forwarder_;
  std::optional<plane::Wiring> wiring_;
  std::vector<std::function<std::string()>> metrics_;
  std::vector<plane::Route> routes_;
  std::unique_ptr<controllers::Runtime> runtime_;
  std::atomic<bool> is_running_ = false;
  std::unique_ptr<auth::Policy> policy_;
  std::unique_ptr<etcd::Service> etcd_;
  std::unique_ptr<rest::Api> rest_;
  std::unique_ptr<PreviewRoute> previews_;
  std::vector<std::function<void(bool)>> around_rewind_;
  std::string url_;
  net::Server server_{loop_};
};

}  // namespace

Result<std::unique_ptr<ControlPlane>> ControlPlane::open(PlaneOptions options) {
  auto plane = std::make_unique<LocalPlane>(std::move(options));
  KEELSON_TRY(plane->open());
  return plane;
}

}  // namespace keelson
