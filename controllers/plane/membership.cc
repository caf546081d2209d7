#include "controllers/plane/membership.h"

#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <nlohmann/json.hpp>

#include "api/access/certificates.h"
#include "api/metrics/page.h"
#include "api/net/grpc_server.h"
#include "api/net/stranger.h"
#include "api/remote/remote_kv.h"
#include "api/rest/api.h"
#include "controllers/node/identity.h"
#include "controllers/plane/address.h"
#include "controllers/plane/lineage.h"
#include "controllers/shim/proc.h"
#include "store/checksum.h"

namespace keelson::plane {
namespace {

using namespace std::chrono_literals;

// Longer than etcd's own, 7 s by default, so that its answer is heard.
constexpr std::chrono::seconds store_request_timeout = 10s;
constexpr std::chrono::seconds housekeeping_interval = 1s;
constexpr int compactions_per_history = 5;
constexpr std::chrono::seconds least_leader_timeout = 1s;
constexpr std::chrono::seconds most_leader_timeout = 10min;

Result<std::string> read_optional(const Path& file) {
  if (file.empty()) return {};
  KEELSON_LET(text, Files().read(file));
  if (text.empty()) return fail(Code::invalid_argument, "{} is empty", file.string());
  return text;
}

Result<remote::Options> remote_options(const SharedStore& store) {
  if (store.cert_file.empty() != store.key_file.empty()) {
    return fail(Code::invalid_argument, "give --store-cert and --store-key together");
  }
  KEELSON_LET(endpoints, remote::parse_endpoints(
                             store.url, !store.ca_file.empty() || !store.cert_file.empty()));
  KEELSON_LET(authority, read_optional(store.ca_file));
  KEELSON_LET(certificate, read_optional(store.cert_file));
  KEELSON_LET(key, read_optional(store.key_file));
  return remote::Options{.endpoints = endpoints,
                         .tls = {.ca_pem = authority, .cert_pem = certificate, .key_pem = key},
                         .connect_timeout = 2s,
                         .request_timeout = store_request_timeout,
                         .refuse_going_back = true};
}

Result<> check_shared_options(const PlaneOptions& options) {
  if (options.listen.empty()) {
    return fail(Code::invalid_argument, "--store needs --listen, since instances call each other");
  }
  if (!options.archive.directory.empty()) {
    return fail(
        Code::invalid_argument,
        "--archive needs the embedded store; with --store, run `keelson backup` on a timer");
  }
  if (options.passive) {
    return fail(Code::invalid_argument, "a passive control plane needs the embedded store");
  }
  const auto timeout = options.shared_store.leader_timeout;
  if (timeout < least_leader_timeout || timeout > most_leader_timeout) {
    return fail(Code::invalid_argument, "--leader-timeout must be between 1s and 10m");
  }
  return {};
}

// Several instances on one host, or on hosts of one name, each need a name of their own.
Result<std::string> instance_name(const PlaneOptions& options) {
  constexpr size_t max_stem = 56;
  KEELSON_LET(identity, node::Identity::find(options.data_dir, options.node_name));
  const Files files;
  if (!options.node_name.empty() || files.exists(node::node_directory(options.data_dir)) ||
      files.exists(store_path(options.data_dir))) {
    return identity.name;
  }
  return fmt::format("{}-{}", identity.name.substr(0, max_stem), identity.secret.substr(0, 4));
}

// Only one process at a time holds the lock on one directory in one boot of one machine.
std::string place_of(const Path& data_dir) {
  struct stat directory{};
  const std::string boot = shim::boot_id();
  if (boot.empty() || ::stat(data_dir.c_str(), &directory) != 0) return {};
  return fmt::format("{}/{}/{}", boot, directory.st_dev, directory.st_ino);
}

}  // namespace

Result<std::unique_ptr<Membership>> Membership::create(PlaneOptions& options,
                                                       std::function<void()> on_change) {
  KEELSON_TRY(check_shared_options(options));
  const SharedStore& store = options.shared_store;
  auto membership = std::make_unique<Membership>(options);
  if (!store.advertise.empty()) {
    KEELSON_LET(address, parse_address(store.advertise, "advertise"));
    if (address.port == 0 || access::is_wildcard(address.host)) {
      return fail(Code::invalid_argument,
                  "--advertise needs an address that others can connect to");
    }
    membership->advertise_ = address;
    options.extra_names.push_back(address.host);
  }
  KEELSON_LET(name, instance_name(options));
  options.node_name = name;

  KEELSON_LET(remote, remote_options(store));
  remote.closing = membership->leaving_.get_token();
  // After a freeze, events may arrive before the news that a watcher's token has been revoked.
  remote.may_deliver = [self = membership.get()] { return self->election_->health(); };
  KEELSON_LET(kv, remote::make_kv(remote));
  membership->kv_ = std::move(kv);
  remote.request_timeout = std::chrono::milliseconds(store.leader_timeout) * 3 / 10;
  KEELSON_LET(election_kv, remote::make_kv(remote));
  membership->election_kv_ = std::move(election_kv);
  Kv& quick = *membership->election_kv_;
  membership->election_ =
      leader::Election::create(quick, {.timeout = store.leader_timeout,
                                       .followed_key = std::string(access::tokens_key),
                                       .on_change = std::move(on_change),
                                       .on_contact = [&quick] { return announce_restore(quick); }});
  return membership;
}

Result<> Membership::open() {
  const Files files;
  KEELSON_TRY(files.make_directories(options_.data_dir));
  KEELSON_LET(lock, lock_directory(files, options_.data_dir));
  lock_ = std::move(lock);
  if (const auto reached = kv_->get(leader::pulse_key); !reached) {
    return fail(reached.error().code,
                "cannot read the store: {}. Check --store and its TLS options, and that most of "
                "etcd's members are running",
                reached.error().message);
  }
  return check_shared_lineage(*kv_, options_.data_dir);
}

net::Endpoint Membership::advertised(net::Endpoint bound) const {
  if (advertise_) return *advertise_;
  // The certificate covers the host's name in this case.
  std::array<char, HOST_NAME_MAX + 1> name{};
  if (access::is_wildcard(bound.host) && gethostname(name.data(), name.size() - 1) == 0) {
    bound.host = name.data();
  }
  return bound;
}

Result<> Membership::join(const std::string& url) {
  url_ = url;
  KEELSON_LET(origin, read_origin(*kv_));
  origin_ = std::move(origin);
  KEELSON_TRY(election_->join({options_.node_name, url}, place_of(options_.data_dir)));
  KEELSON_TRY(note_pulse(options_.data_dir, election_->last_pulse(), origin_));
  housekeeper_ = std::jthread([this](const std::stop_token& stop) { keep_house(stop); });
  return {};
}

void Membership::leave() {
  leaving_.request_stop();
  if (election_) election_->leave();
  housekeeper_ = {};
}

std::shared_ptr<const access::Sharing> Membership::sharing() {
  return std::make_shared<access::Sharing>(access::Sharing{
      .kv = *kv_,
      .acknowledge = [this](Revision revision) { election_->acknowledge(revision); },
      .await_others = [this](Revision revision) { election_->await_others(revision); },
      .other_urls =
          [this] {
            std::vector<std::string> urls;
            for (leader::Instance& other : election_->others())
              urls.push_back(std::move(other.url));
            return urls;
          }});
}

void Membership::keep_house(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  Revision noted;
  bool has_complained = false;
  for (bool last = false; !last;) {
    last =
        stopped.wait_for(lock, stop, housekeeping_interval, [&] { return stop.stop_requested(); });
    const Revision pulse = election_->last_pulse();
    if (std::exchange(noted, pulse) == pulse) continue;
    const Result<> saved = note_pulse(options_.data_dir, pulse, origin_);
    if (!std::exchange(has_complained, !saved) && !saved)
      spdlog::error("{}", saved.error().message);
    if (!last) compact_history();
  }
}

// Every instance keeps the milestones, so that a new leader goes on where the last one stopped.
void Membership::compact_history() {
  const std::chrono::milliseconds history = options_.shared_store.history;
  if (history == history.zero()) return;
  const auto now = std::chrono::steady_clock::now();
  if (milestones_.empty() || now - milestones_.back().first >= history / compactions_per_history) {
    milestones_.emplace_back(now, election_->last_pulse());
  }
  Revision floor;
  for (; now - milestones_.front().first > history; milestones_.pop_front()) {
    floor = milestones_.front().second;
  }
  if (!floor || !election_->term()) return;
  const Result<> done = kv_->compact(floor);
  if (!done && done.error().code != Code::compacted) {
    spdlog::warn("cannot compact etcd's history: {}", done.error().message);
  }
}

bool Membership::screen(const net::ExchangePtr& exchange) const {
  const net::Request& request = exchange->request();
  const std::string_view path = request.path();
  const bool is_probe = (request.method == "GET" || request.method == "HEAD") &&
                        (path == "/readyz" || path == "/healthz" || path == "/health");
  if (path == "/livez" || (!is_probe && request.peer->is_owner)) return false;
  const bool is_well = election_->health().has_value();
  if (is_well && !is_probe) return false;
  net::mark_as_strangers(*exchange);
  // A stranger is not told why, since that names etcd's addresses.
  const std::string trouble = "this instance is out of touch with its store; its log says why";
  if (!is_probe) {
    exchange->respond(rest::status_response({resource::Reason::unavailable, trouble}));
  } else if (path == "/health") {
    exchange->respond(rest::json_response(
        is_well ? 200 : 503,
        {{"health", is_well ? "true" : "false"}, {"reason", is_well ? "" : trouble}}));
  } else {
    exchange->respond(is_well ? net::text_response(200, "ok") : net::text_response(503, trouble));
  }
  exchange->after(store_request_timeout, [&open = *exchange] { open.abort(); });
  return true;
}

bool Membership::refuse_etcd_protocol(const net::ExchangePtr& exchange) {
  const std::string message =
      "this server keeps its state in an etcd cluster, and does not serve etcd's protocol; connect "
      "to that cluster";
  const net::Request& request = exchange->request();
  if (net::is_grpc(request)) {
    net::GrpcCall(exchange).fail({net::GrpcCode::unimplemented, message});
  } else if (request.path().starts_with("/v3/") || request.path().starts_with("/v3beta/")) {
    exchange->respond(net::text_response(501, message + "\n"));
  } else {
    return false;
  }
  return true;
}

std::string Membership::metrics() const {
  metrics::Page page;
  page.gauge("keelson_is_leader", "1 if this instance leads.", election_->term() ? 1 : 0);
  page.gauge("keelson_has_leader", "1 if it knows of a leader.", election_->leader() ? 1 : 0);
  page.gauge("keelson_instances", "Instances that it takes for alive, itself included.",
             election_->others().size() + 1);
  page.gauge("keelson_store_in_touch", "1 if its pulses reach the store.",
             election_->health() ? 1 : 0);
  return page.text;
}

void Membership::describe(nlohmann::json& status) const {
  status["store"]["url"] = options_.shared_store.url;
  status["store"]["revision"] = election_->last_pulse().value;
  const std::optional<leader::Instance> leader = election_->leader();
  std::vector<leader::Instance> instances = election_->others();
  instances.insert(instances.begin(), {options_.node_name, url_});
  for (const leader::Instance& instance : instances) {
    status["instances"].push_back(
        {{"name", instance.name}, {"url", instance.url}, {"leader", instance == leader}});
  }
  if (const Result<> health = election_->health(); !health) {
    status["problems"].push_back(health.error().message);
  } else if (!leader) {
    status["problems"].push_back("no instance leads, so nothing is being reconciled");
  }
}

}  // namespace keelson::plane
