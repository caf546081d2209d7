#include "controllers/process/port_claims.h"

#include <algorithm>
#include <string>

#include "api/resource/object.h"
#include "controllers/process/ports.h"

namespace keelson::process {
namespace {

constexpr const char* claim_index = "port";

std::string claim_on(const Port& port) {
  return fmt::format("{}/{}", port.port, port.protocol == Protocol::tcp ? "TCP" : "UDP");
}

Result<bool> is_to_run(const ProcessObject& process, controllers::Context& context) {
  if (process.deleting() || has_ended_for_good(process)) return false;
  const auto kinds = context.kinds();
  for (const controllers::KindPtr& kind : *kinds) {
    if (kind->type != resource::types::namespaces()) continue;
    KEELSON_LET(ns, context.fetch(kind, {{}, process.metadata.ns}));
    return ns && !resource::is_inert(ns->to_json());
  }
  return true;
}

}  // namespace

void index_port_claims(controllers::Setup& setup) {
  setup.index<Process>(claim_index, [](const ProcessObject& process) {
    std::vector<std::string> claims;
    for (const Port& port : process.spec.ports) {
      if (port.port != 0) claims.push_back(claim_on(port));
    }
    return claims;
  });
}

bool keeps_port(const Process::Spec& spec, const Port& given) {
  return std::ranges::any_of(spec.ports, [&](const Port& port) {
    return port.protocol == given.protocol &&
           (port.port == 0 ? port.name == given.name : port.port == given.port);
  });
}

Result<std::optional<Obstacle>> find_rival_claim(const ProcessObject& process,
                                                 const std::vector<Port>& held,
                                                 controllers::Context& context) {
  for (const Port& port : process.spec.ports) {
    if (port.port == 0 || includes_number(held, port)) continue;
    KEELSON_LET(claimants, context.find<Process>(claim_index, claim_on(port)));
    for (const ProcessObject& other : claimants) {
      if (other.metadata.key() == process.metadata.key()) continue;
      KEELSON_LET(is_rival, is_to_run(other, context));
      if (!is_rival) continue;
      return Obstacle{"PortInUse", fmt::format("port {} ({}) is also asked for by Process {}",
                                               port.port, port.name, other.metadata.key().text())};
    }
  }
  return std::nullopt;
}

}  // namespace keelson::process
