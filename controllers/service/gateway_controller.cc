#include <absl/strings/str_join.h>

#include "controllers/service/parts.h"

namespace keelson::service {
namespace {

// Nothing says when a port has been given up.
constexpr std::chrono::seconds listen_again(1);

struct Publication {
  Key key;
  std::shared_ptr<const Routing> routing;
};

struct GatewayView {
  std::shared_ptr<const Routing> wanted;
  Gateway::Standing standing;
  std::string reported_fault;
};

std::string describe_routing(const Routing& routing) {
  const std::string ports =
      absl::StrJoin(routing.ports, "", [](std::string* out, const auto& port) {
        *out += " and on " + port.address.endpoint().authority();
      });
  return fmt::format("Serve {} ready replicas in DNS{}", routing.ready_replicas, ports);
}

// Its subject has no type, since the status is the leader's to keep.
class GatewayController final
    : public controllers::Controller<controllers::Object, GatewayView, Publication> {
 public:
  explicit GatewayController(std::shared_ptr<Gateway> gateway)
      : Controller("service-gateway"), gateway_(std::move(gateway)) {}

  void setup(controllers::Setup& setup) override {
    setup.subject().kind = controllers::shape_of<Service>().info();
    // One that a finalizer holds back gets no more passes, so its list of replicas goes stale.
    setup.subject().keep = [](const controllers::Metadata& service) { return !service.deleting(); };
    setup.workers = 1;
    setup.max_backoff = listen_again;
  }

  Result<GatewayView> measure(const controllers::Object& object,
                              controllers::Context& /*context*/) override {
    KEELSON_LET(service, controllers::decode<Service>(object));
    return GatewayView{std::make_shared<const Routing>(routing_for(service, gateway_->host())),
                       gateway_->standing(object.metadata.key()),
                       service.status.faults[gateway_->host().node]};
  }

  void plan(const controllers::Object& object, const GatewayView& view, Plan& plan) const override {
    const Key key = object.metadata.key();
    const auto& [routing, fault] = view.standing;
    const bool is_current = routing && *routing == *view.wanted;
    if (!is_current || !fault.empty()) {
      plan.act(describe_routing(*view.wanted), {key, view.wanted});
    }
    if (!is_current) return;
    if (!fault.empty()) plan.again_after(listen_again);
    if (fault == view.reported_fault) return;
    plan.write(fault.empty() ? "Report that this machine listens" : "Report: " + fault,
               fault_report(key, gateway_->host().node, fault));
  }

  Result<> actuate(const Publication& publication, controllers::Context& /*context*/) override {
    gateway_->publish(publication.key, publication.routing);
    return {};
  }

  void forget(const controllers::Metadata& last) override { gateway_->withdraw(last.key()); }

 private:
  const std::shared_ptr<Gateway> gateway_;
};

}  // namespace

std::shared_ptr<controllers::Reconciler> make_gateway_controller(std::shared_ptr<Gateway> gateway) {
  return std::make_shared<GatewayController>(std::move(gateway));
}

}  // namespace keelson::service
