#include "controllers/service/kind.h"

namespace keelson::service {
namespace {

constexpr int highest_port = 65535;
constexpr int max_service_ports = 16;
constexpr int max_selector_labels = 64;
constexpr int max_port_name_bytes = 62;  // With its underscore, it is a DNS label.
constexpr int max_address_bytes = 45;
constexpr int most_connections = 1'000'000;
constexpr int max_connect_seconds = 3600;
constexpr size_t max_fault_bytes = 512;

}  // namespace

void ServicePort::fields(Fields& field) {
  field("name", name)
      .required()
      .pattern("^[a-z]([-a-z0-9]*[a-z0-9])?$")
      .max(max_port_name_bytes)
      .doc("The port `http` has the SRV records `_http._tcp`.");
  field("port", port)
      .min(0)
      .max(highest_port)
      .doc("Where the proxy listens, on every machine. Leave it out to be given a free one.");
  field("targetPort", target_port)
      .with({{"x-kubernetes-int-or-string", true}})
      .rule("type(self) == string ? self != '' : self >= 1 && self <= 65535",
            "give a port's name, or a number from 1 to 65535")
      .doc("The replicas' port: a number, or a name from their `ports`. By default, `name`.");
}

void NamedPort::fields(Fields& field) {
  field("name", name);
  field("port", port);
}

void Replica::fields(Fields& field) {
  field("name", name).doc("Of its Process.");
  field("node", node);
  field("address", address);
  field("ready", ready).always().doc("Whether it is sent new connections.");
  field("ports", ports).doc("Its number for each of the Service's ports that it has.");
}

void Service::Spec::fields(Fields& field) {
  field("selector", selector)
      .required()
      .min(1)
      .max(max_selector_labels)
      .doc("The replicas are the Processes in this namespace that have all of these labels.");
  field("ports", ports).keyed_by("name").max(max_service_ports).doc("TCP ports.");
  field("headless", headless).doc("Names only, and no proxy.");
  field("address", address)
      .pattern(
          R"(^((25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])(\.(25[0-5]|(2[0-4]|1[0-9]|[1-9])?[0-9])){3}|[0-9a-fA-F]*:[0-9a-fA-F.:]+)$)")
      .max(max_address_bytes)
      .doc("The IP address that the proxy listens on. By default, loopback; 0.0.0.0 is all.");
  field("maxConnections", max_connections)
      .min(1)
      .max(most_connections)
      .doc("For each port on each machine. Further connections are reset.");
  field("connectTimeoutSeconds", connect_timeout)
      .min(1)
      .max(max_connect_seconds)
      .doc("How long a new connection waits for some replica to accept it.");
  field.rule(
      "!has(self.headless) || !self.headless || !has(self.ports) || "
      "self.ports.all(p, !has(p.port) || p.port == 0)",
      "a headless Service has no proxy, so give targetPort in place of port");
}

void Service::Status::fields(Fields& field) {
  field("name", name).doc("Its name in DNS.");
  field("dns", dns).doc("Where the DNS server listens on the leader's machine.");
  field("ports", ports).doc("Where the proxy listens.");
  field("readyReplicas", ready_replicas).always();
  field("replicas", replicas).doc("Those that have an address, ready or not.");
  field("faults", faults).doc("For each node that cannot listen, the reason.");
}

controllers::Kind Service::kind() {
  return {
      .group = "keelson.dev",
      .name = "Service",
      .doc = "DNS records and a TCP port for the ready replicas. It is not Kubernetes' v1 Service.",
      .short_names = {"svc"},
      .categories = {"all"},
      .columns = {{"Ready", R"(.status.conditions[?(@.type=="Ready")].status)"},
                  {"Reason", R"(.status.conditions[?(@.type=="Ready")].reason)"},
                  {"Replicas", ".status.readyReplicas", "integer"},
                  {"Port", ".status.ports[0].port", "integer"},
                  {"Age", ".metadata.creationTimestamp", "date"},
                  {"DNS name", ".status.name", "string", true},
                  {"DNS server", ".status.dns", "string", true}}};
}

resource::Write fault_report(const Key& service, const std::string& node,
                             const std::string& fault) {
  Json patch;
  patch["status"]["faults"][node] = fault.empty() ? Json() : Json(fault);
  return resource::Write::patch({controllers::type_of<Service>(), service.ns, service.name},
                                std::move(patch), resource::Subresource::status);
}

bool is_own_fault_report(const resource::Write& write, std::string_view node) {
  const std::string fault(
      resource::text_of(resource::member(write.body, "status", "faults", node)));
  const resource::Write own =
      fault_report({write.ref.ns, write.ref.name}, std::string(node), fault);
  return fault.size() <= max_fault_bytes && write.verb == own.verb && write.ref == own.ref &&
         write.subresource == own.subresource && write.body == own.body;
}

}  // namespace keelson::service
