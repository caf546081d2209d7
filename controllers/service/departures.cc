#include <mutex>

#include "controllers/service/open_connections.h"
#include "controllers/service/parts.h"
#include "controllers/service/replicas.h"

namespace keelson::service {
namespace {

// Cached names have run out by then, and other machines have had time to hear.
constexpr std::chrono::seconds quiet_time(dns_ttl_seconds);
// A departure that nobody asks about for this long is over, or was called off.
constexpr std::chrono::minutes departure_memory(1);

// No machine serves a Service that is being deleted, whatever its status still says.
bool lists_as_ready(const controllers::Object& service, const std::string& name) {
  if (service.deleting()) return false;
  for (const Json& replica : resource::member(service.content, "status", "replicas")) {
    if (resource::text_of(resource::member(replica, "name")) == name) {
      return resource::member(replica, "ready") == true;
    }
  }
  return false;
}

class ServiceDepartures final : public process::Departures {
 public:
  explicit ServiceDepartures(std::shared_ptr<const Gateway> gateway)
      : gateway_(std::move(gateway)) {}

  void setup(controllers::Setup& setup) override { setup.input<Service>(); }

  Result<bool> is_in_use(const process::ProcessObject& process,
                         controllers::Context& context) override {
    if (context.previewing()) return false;
    KEELSON_LET(claim, claim_on(process, context));
    // If the kernel cannot say, there may be some.
    const bool is_busy = claim.is_listed_as_ready || gateway_->uses(process.metadata.key()) ||
                         has_open_connections(claim.proxied_ports).value_or(true);
    const auto* ready = find_condition(process.conditions, process::ready_condition);
    const bool may_be_known =
        claim.is_selected && ready != nullptr &&
        (ready->status == controllers::Condition::Status::yes || ready->reason == "Leaving");
    if (!is_busy && !may_be_known) return false;

    const Time now = context.now();
    const std::lock_guard lock(mutex_);
    Departure& departure = departure_of(process, now);
    if (is_busy) departure.last_busy = now;
    return now - departure.last_busy < quiet_time &&
           now - departure.began < process.spec.termination_grace_period;
  }

 private:
  struct Claim {
    bool is_selected = false;
    bool is_listed_as_ready = false;
    std::set<int> proxied_ports;
  };

  struct Departure {
    Time began;
    Time last_busy = began;
    Time last_asked = began;
  };

  static Result<Claim> claim_on(const process::ProcessObject& process,
                                controllers::Context& context) {
    Claim claim;
    KEELSON_LET(services,
                context.list_objects(controllers::type_of<Service>(), process.metadata.ns));
    for (const controllers::ObjectPtr& service : services) {
      KEELSON_LET(spec, controllers::decode_fields<Service::Spec>(
                            resource::member(service->content, "spec")));
      if (!has_labels(process.metadata, spec.selector)) continue;
      claim.is_selected = true;
      if (lists_as_ready(*service, process.metadata.name)) claim.is_listed_as_ready = true;
      if (spec.headless) continue;
      for (const auto& [name, number] : target_ports(spec, process)) {
        claim.proxied_ports.insert(number);
      }
    }
    return claim;
  }

  Departure& departure_of(const process::ProcessObject& process, Time now) {
    // If the clock was set back, the wait begins anew, and so still ends.
    std::erase_if(departures_, [&](const auto& entry) {
      return now < entry.second.began - quiet_time ||
             now - entry.second.last_asked > departure_memory;
    });
    const auto run =
        std::make_tuple(process.metadata.uid, process.metadata.generation, process.status.pid);
    Departure& departure = departures_.try_emplace(run, Departure{now}).first->second;
    departure.last_asked = now;
    return departure;
  }

  const std::shared_ptr<const Gateway> gateway_;
  std::mutex mutex_;
  std::map<std::tuple<std::string, int64_t, int>, Departure> departures_;
};

}  // namespace

std::shared_ptr<process::Departures> make_departures(std::shared_ptr<const Gateway> gateway) {
  return std::make_shared<ServiceDepartures>(std::move(gateway));
}

}  // namespace keelson::service
