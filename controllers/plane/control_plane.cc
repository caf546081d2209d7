#include "controllers/plane/control_plane.h"

#include <atomic>
#include <filesystem>
#include <ranges>

#include "api/access/access.h"
#include "api/access/etcd_access.h"
#include "api/etcd/service.h"
#include "api/kv/kv.h"
#include "api/net/server.h"
#include "api/resource/registry.h"
#include "api/rest/api.h"
#include "controllers/plane/controller_metrics.h"
#include "controllers/plane/preview_route.h"
#include "controllers/plane/wiring.h"
#include "watch/hub.h"

namespace keelson {
namespace {

Result<net::Endpoint> parse_listen(const std::string& listen) {
  auto endpoint = net::Endpoint::parse("https://" + listen);
  const size_t colon = listen.rfind(':');
  const bool has_port = colon != std::string::npos && listen.find(']', colon) == std::string::npos;
  if (endpoint && has_port && listen.find('/') == std::string::npos) return endpoint;
  return fail(Code::invalid_argument, "cannot listen on '{}': give HOST:PORT, as in 127.0.0.1:7443",
              listen);
}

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
    // A rewind that is under way still calls the runtime, as do the metrics.
    etcd_.reset();
    recovery_.reset();
    previews_.reset();
    rest_.reset();
    runtime_.reset();
    for (const auto& stop : std::views::reverse(wiring_.stops)) stop();
  }

  Result<> open() {
    PlaneOptions& options = options_;
    std::optional<net::Endpoint> tcp;
    if (!options.listen.empty()) {
      KEELSON_LET(endpoint, parse_listen(options.listen));
      tcp = endpoint;
      options.extra_names.push_back(endpoint.host);
    }
    if (options.data_dir.empty()) return fail(Code::invalid_argument, "a data directory is needed");
    options.data_dir = std::filesystem::absolute(options.data_dir);

    KEELSON_TRY(create_runtime());
    KEELSON_TRY(open_storage(options));
    KEELSON_LET(access, access::Access::open({options.data_dir, options.extra_names}));
    access_ = std::move(access);

    // Binding comes before the controllers, so that a taken port leaves everything as it was.
    KEELSON_LET(socket, net::Listener::bind({.unix_path = options.data_dir / "keelson.sock"}));
    std::optional<net::Listener> listener;
    if (tcp) {
      KEELSON_LET(bound, net::Listener::bind(*tcp));
      KEELSON_TRY(access_->write_kubeconfig(bound.endpoint()));
      url_ = bound.endpoint().url();
      listener = std::move(bound);
    }
    plane::Starting starting{*client_, *registry_, *access_, url_, {}};
    starting.api.authenticate = [this](const net::Request& request) {
      return access_->authenticate(request);
    };
    if (options.passive) wiring_.starts.clear();
    for (const auto& start : wiring_.starts) KEELSON_TRY(start(starting));
    KEELSON_TRY(runtime_->start(*client_));
    is_running_ = true;

    const net::Handler handler = make_handler(std::move(starting));
    KEELSON_TRY(server_.serve(std::move(socket), handler));
    if (listener) KEELSON_TRY(server_.serve(std::move(*listener), handler, access_->tls()));
    return {};
  }

  [[nodiscard]] std::string url() const override { return url_; }
  resource::Client& client() override { return *client_; }
  controllers::Runtime& runtime() override { return *runtime_; }
  Store& store() override { return *store_; }

 private:
  Result<> create_runtime() {
    KEELSON_TRY(plane::wire_all(wiring_));
    controllers::RuntimeOptions running;
    if (options_.passive) running.mode = controllers::RuntimeOptions::Mode::plan_only;
    KEELSON_LET(runtime,
                controllers::Runtime::create(std::move(wiring_.controllers), std::move(running)));
    runtime_ = std::move(runtime);
    return {};
  }

  Result<> open_storage(const PlaneOptions& options) {
    StoreOptions stored{.directory = options.data_dir, .retention = options.history};
    stored.files = options.files;
    stored.clock = options.clock;
    KEELSON_LET(store, open_store(stored));
    store_ = std::move(store);
    KEELSON_TRY(make_private(options.data_dir));
    const auto around_rewind = [this](bool rewinding) {
      if (is_running_) rewinding ? runtime_->pause() : runtime_->resume();
    };
    KEELSON_LET(recovery, start_recovery(*store_, {options.archive, around_rewind}));
    recovery_ = std::move(recovery);
    hub_ = make_watch_hub(*store_);
    kv_ = make_embedded_kv(*store_, *hub_);
    KEELSON_LET(registry,
                resource::Registry::open(*kv_, {.builtin_definitions = runtime_->definitions()}));
    registry_ = std::move(registry);
    client_ = registry_->client();
    return {};
  }

  net::Handler make_handler(plane::Starting starting) {
    etcd::ServiceOptions service;
    if (!url_.empty()) service.client_urls = {url_};
    service.server_stats = [this] { return server_.stats(); };
    service.archive_health = [this] { return recovery_->health(); };
    service.more_metrics = [this, others = std::move(starting.metrics)] {
      std::string text = recovery_->metrics() + controller_metrics(runtime_->stats());
      for (const auto& other : others) text += other();
      return text;
    };
    policy_ = access::make_etcd_policy(*access_);
    etcd_ = etcd::make_service(*store_, *hub_, *policy_, std::move(service));

    routes_ = std::move(starting.routes);
    rest_ = rest::make_api(*registry_, std::move(starting.api));
    previews_ = std::make_unique<PreviewRoute>(*runtime_);
    return access_->guard([this](const net::ExchangePtr& exchange) { route(exchange); });
  }

  // The guard lets only admins reach paths under /keelson/.
  void route(const net::ExchangePtr& exchange) {
    const std::string_view path = exchange->request().path();
    if (etcd_->serve_api(exchange)) return;
    // The other probes, and /version, answer as Kubernetes does.
    if ((path == "/health" || path == "/metrics") && etcd_->serve_probe(exchange)) return;
    if (path.starts_with(recovery_routes)) return recovery_->handle(exchange);
    if (path == controllers::preview_path) return previews_->handle(exchange);
    for (const plane::Route& route : routes_) {
      if (is_at_or_below(path, route.path)) return route.handle(exchange);
    }
    rest_->handle(exchange);
  }

  PlaneOptions options_;
  std::unique_ptr<leader::Leadership> leadership_ = leader::sole_leadership();
  net::Loop loop_;
  std::unique_ptr<Store> store_;
  std::unique_ptr<Recovery> recovery_;
  std::unique_ptr<WatchHub> hub_;
  std::unique_ptr<Kv> kv_;
  std::unique_ptr<resource::Registry> registry_;
  std::unique_ptr<resource::Client> client_;
  std::unique_ptr<access::Access> access_;
  plane::Wiring wiring_{options_, *leadership_};
  std::vector<plane::Route> routes_;
  std::unique_ptr<controllers::Runtime> runtime_;
  std::atomic<bool> is_running_ = false;
  std::unique_ptr<auth::Policy> policy_;
  std::unique_ptr<etcd::Service> etcd_;
  std::unique_ptr<rest::Api> rest_;
  std::unique_ptr<PreviewRoute> previews_;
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
