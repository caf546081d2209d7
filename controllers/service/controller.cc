#include <absl/random/random.h>

#include <algorithm>

#include "api/net/socket.h"
#include "controllers/node/kind.h"
#include "controllers/service/parts.h"
#include "controllers/service/replicas.h"

namespace keelson::service {
namespace {

using controllers::Context;
using controllers::Note;

constexpr const char* port_index = "port";
// Below the ports that Processes are given, and those of outgoing connections.
constexpr int first_free_port = 10'000;
constexpr int last_free_port = 19'999;
constexpr int tries_for_free_port = 1000;

struct ServiceView {
  Selected selected;
  std::vector<NamedPort> ports;  // Those that it may have.
  std::optional<Note> obstacle;
  std::map<std::string, std::string> faults;  // Of the nodes that still exist.
  Gateway::Standing standing;
};

bool can_bind(int port) {
  net::Endpoint anywhere{.host = "0.0.0.0", .port = static_cast<uint16_t>(port)};
  return net::bind_socket(anywhere).has_value();
}

int number_of(const std::vector<NamedPort>& ports, const std::string& name) {
  const auto found = std::ranges::find(ports, name, &NamedPort::name);
  return found == ports.end() ? 0 : found->port;
}

const Replica* replica_with(int number, const std::vector<Replica>& replicas) {
  for (const Replica& replica : replicas) {
    for (const auto& [name, own] : replica.ports) {
      if (own == number) return &replica;
    }
  }
  return nullptr;
}

bool is_judged(const ServiceObject& service) {
  return service.observed_generation == service.metadata.generation;
}

class ServiceController final : public controllers::Controller<Service, ServiceView> {
 public:
  explicit ServiceController(std::shared_ptr<Gateway> gateway)
      : Controller("service"), gateway_(std::move(gateway)), host_(gateway_->host()) {}

  void setup(controllers::Setup& setup) override {
    index_replicas(setup);
    setup.reads<Service>().indexes[port_index] = [](const controllers::Object& service) {
      std::vector<std::string> numbers;
      std::ranges::transform(
          resource::member(service.content, "status", "ports"), std::back_inserter(numbers),
          [](const Json& port) { return resource::member(port, "port").dump(); });
      return numbers;
    };
    // A port belongs to the Service whose status has it, on every machine and after any restart.
    setup.max_passes = 1;
    setup.workers = 1;
    gateway_->set_waker(setup.waker());
  }

  Result<ServiceView> measure(const ServiceObject& service, Context& context) override {
    KEELSON_LET(selected, find_replicas(service, host_, context));
    ServiceView view{.selected = std::move(selected),
                     .standing = gateway_->standing(service.metadata.key())};
    for (const auto& [name, fault] : service.status.faults) {
      KEELSON_LET(node, context.get_object({controllers::type_of<node::Node>(), {}, name}));
      if (node || name == host_.node) view.faults[name] = fault;
    }
    if (dns_name(service.metadata.key()).empty()) {
      view.obstacle =
          Note{"InvalidName", "its name must be one DNS label: no dot, at most 63 bytes"};
    } else if (!proxy_address(service.spec, host_, 0)) {
      view.obstacle = Note{"InvalidAddress", service.spec.address + " is not an IP address"};
    } else if (!service.spec.headless) {
      for (const ServicePort& port : service.spec.ports) {
        KEELSON_TRY(grant(service, port, view, context));
      }
    }
    return view;
  }

  void plan(const ServiceObject& service, const ServiceView& view, Plan& plan) const override {
    const std::vector<Replica>& replicas = view.selected.replicas;
    plan.status = {
        .name = dns_name(service.metadata.key()),
        .dns = host_.dns_address.endpoint().authority(),
        .ports = view.ports,
        .ready_replicas = static_cast<int>(std::ranges::count(replicas, true, &Replica::ready)),
        .replicas = replicas,
        .faults = view.faults};

    std::optional<Note> trouble = why_not_listening(service, view);
    const Note listening = trouble.value_or(Note{"Listening"});
    plan.condition(listening_condition, !trouble, listening.reason, listening.message);

    if (!trouble) trouble = why_not_ready(service, view);
    Note ready = trouble.value_or(Note{"Serving"});
    if (!trouble && view.selected.left_out > 0) {
      ready.message = fmt::format("{} replicas are left out, since a Service lists at most {}",
                                  view.selected.left_out, max_listed_replicas);
    }
    plan.condition(process::ready_condition, !trouble, ready.reason, ready.message);
  }

 private:
  // Gives the port its number, or says why not.
  Result<> grant(const ServiceObject& service, const ServicePort& port, ServiceView& view,
                 Context& context) const {
    const bool takes_any = port.port == 0;
    int number = takes_any ? number_of(service.status.ports, port.name) : port.port;
    absl::InsecureBitGen random;
    for (int tries = 0; tries < tries_for_free_port; ++tries) {
      if (number != 0) {
        KEELSON_LET(holder, holder_of(number, takes_any, service, view, context));
        if (holder.empty()) {
          view.ports.push_back({port.name, number});
          return {};
        }
        if (!takes_any) {
          view.obstacle = Note{"PortInUse", fmt::format("port {} belongs to {}", number, holder)};
          return {};
        }
      }
      number = absl::Uniform(absl::IntervalClosed, random, first_free_port, last_free_port);
      if (!context.previewing() && !can_bind(number)) number = 0;
    }
    view.obstacle = Note{"PortInUse", fmt::format("no port from {} to {} is free; give a number",
                                                  first_free_port, last_free_port)};
    return {};
  }

  // Empty if the number is free.
  Result<std::string> holder_of(int number, bool takes_any, const ServiceObject& service,
                                const ServiceView& view, Context& context) const {
    if (std::ranges::count(view.ports, number, &NamedPort::port) > 0 ||
        (takes_any && std::ranges::count(service.spec.ports, number, &ServicePort::port) > 0)) {
      return "another port of this Service";
    }
    const bool has_it = std::ranges::count(service.status.ports, number, &NamedPort::port) > 0;
    // The proxy would take the port while the replica restarts, and keep it from ever starting.
    const Replica* replica = has_it ? nullptr : replica_with(number, view.selected.replicas);
    if (replica != nullptr) return "its replica " + replica->name;

    const Address own = *proxy_address(service.spec, host_, number);
    KEELSON_LET(others, context.find<Service>(port_index, std::to_string(number)));
    for (const ServiceObject& other : others) {
      // The other may have been given the number for an address that it has since left.
      if (has_it && is_judged(service) && !is_judged(other)) continue;
      const std::optional<Address> theirs = proxy_address(other.spec, host_, number);
      if (other.metadata.key() != service.metadata.key() && theirs &&
          (theirs->covers(own) || own.covers(*theirs))) {
        return "Service " + other.metadata.key().text();
      }
    }
    return std::string();
  }

  [[nodiscard]] std::optional<Note> why_not_listening(const ServiceObject& service,
                                                      const ServiceView& view) const {
    if (view.obstacle) return view.obstacle;
    if (!view.faults.empty()) {
      const auto& [node, fault] = *view.faults.begin();
      const size_t more = view.faults.size() - 1;
      return Note{"CannotListen",
                  fmt::format("on node {}: {}{}", node, fault,
                              more == 0 ? "" : fmt::format("; and on {} more nodes", more))};
    }
    const auto is_open = [&](const NamedPort& port, const Routing::Port& open) {
      return open.address == proxy_address(service.spec, host_, port.port);
    };
    const auto& [routing, fault] = view.standing;
    if (routing && fault.empty() && std::ranges::equal(view.ports, routing->ports, is_open)) {
      return std::nullopt;
    }
    return Note{"Starting", "its ports are being opened"};
  }

  static std::optional<Note> why_not_ready(const ServiceObject& service, const ServiceView& view) {
    const std::vector<Replica>& replicas = view.selected.replicas;
    if (view.selected.matching == 0) {
      return Note{"NoReplicas", "no Process in its namespace has the labels of its selector"};
    }
    if (std::ranges::none_of(replicas, &Replica::ready)) {
      return Note{"NoReadyReplicas", "none of the Processes that it selects is ready"};
    }
    for (const ServicePort& port : service.spec.ports) {
      const auto has_port = [&](const Replica& one) {
        return one.ready && one.ports.contains(port.name);
      };
      if (std::ranges::any_of(replicas, has_port)) continue;
      return Note{"NoTargetPort",
                  fmt::format("no ready replica has a TCP port named {}; set targetPort",
                              port.target_port.is_null() ? port.name
                                                         : resource::text_of(port.target_port))};
    }
    if (view.standing.routing->ready_replicas > 0) return std::nullopt;
    return Note{"Starting", "this machine has no route to a ready replica yet"};
  }

  const std::shared_ptr<Gateway> gateway_;
  const Host& host_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_controller(std::shared_ptr<Gateway> gateway) {
  return std::make_shared<ServiceController>(std::move(gateway));
}

}  // namespace keelson::service
