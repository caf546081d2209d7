#include "controllers/service/replicas.h"

#include <algorithm>

#include "controllers/node/kind.h"
#include "controllers/set/kind.h"

namespace keelson::service {
namespace {

constexpr const char* label_index = "label";

std::string label_entry(const std::string& ns,
                        const std::pair<const std::string, std::string>& label) {
  return fmt::format("{} {}={}", ns, label.first, label.second);
}

struct Whereabouts {
  std::string address;  // Empty if unknown.
  bool is_up = false;
};

Result<Whereabouts> locate(const std::string& name, const Host& host,
                           controllers::Context& context) {
  if (name.empty() || name == host.node)
    return Whereabouts{host.node_address.endpoint().host, true};
  KEELSON_LET(node, context.get<node::Node>({}, name));
  if (!node) return Whereabouts();
  // After a restore every node is awaited, and most are running as before.
  const controllers::Condition* ready = find_condition(node->conditions, node::ready_condition);
  const bool is_down = ready != nullptr && ready->status == controllers::Condition::Status::no &&
                       ready->reason != node::awaited_reason;
  return Whereabouts{node->status.address, !is_down};
}

}  // namespace

bool has_labels(const controllers::Metadata& metadata,
                const std::map<std::string, std::string>& labels) {
  return std::ranges::includes(metadata.labels, labels);
}

bool is_serving(const controllers::Metadata& process) {
  const auto label = process.labels.find(set::serving_label);
  return !process.deleting() && (label == process.labels.end() || label->second != "false");
}

std::map<std::string, int> target_ports(const Service::Spec& spec,
                                        const process::ProcessObject& process) {
  std::map<std::string, int> numbers;
  for (const ServicePort& port : spec.ports) {
    if (port.target_port.is_number_integer()) {
      numbers[port.name] = port.target_port.get<int>();
      continue;
    }
    const std::string_view name =
        port.target_port.is_null() ? port.name : resource::text_of(port.target_port);
    for (const process::Port& own : process.status.ports) {
      if (own.name == name && own.protocol == process::Protocol::tcp) numbers[port.name] = own.port;
    }
  }
  return numbers;
}

void index_replicas(controllers::Setup& setup) {
  setup.reads<node::Node>();
  setup.reads<process::Process>().indexes[label_index] = [](const controllers::Object& process) {
    std::vector<std::string> entries;
    entries.reserve(process.metadata.labels.size());
    for (const auto& label : process.metadata.labels) {
      entries.push_back(label_entry(process.metadata.ns, label));
    }
    return entries;
  };
}

Result<Selected> find_replicas(const ServiceObject& service, const Host& host,
                               controllers::Context& context) {
  Selected selected;
  const auto& selector = service.spec.selector;
  if (selector.empty()) return selected;
  KEELSON_LET(candidates,
              context.find_objects(&controllers::type_of<process::Process>(), label_index,
                                   label_entry(service.metadata.ns, *selector.begin()),
                                   controllers::no_limit));
  std::map<std::string, Whereabouts> nodes;
  for (const controllers::ObjectPtr& candidate : candidates) {
    if (!has_labels(candidate->metadata, selector)) continue;
    ++selected.matching;
    KEELSON_LET(process, controllers::decode<process::Process>(*candidate));
    const std::string& node = process.status.node;
    if (node.empty() && process.status.pid == 0) continue;
    if (!nodes.contains(node)) {
      KEELSON_LET(whereabouts, locate(node, host, context));
      nodes[node] = std::move(whereabouts);
    }
    const Whereabouts& where = nodes[node];
    if (where.address.empty()) continue;
    selected.replicas.push_back({.name = process.metadata.name,
                                 .node = node,
                                 .address = where.address,
                                 .ready = where.is_up && process.is(process::ready_condition) &&
                                          is_serving(process.metadata),
                                 .ports = target_ports(service.spec, process)});
  }
  std::ranges::sort(selected.replicas, {}, &Replica::name);
  if (selected.replicas.size() > max_listed_replicas) {
    std::ranges::stable_partition(selected.replicas, &Replica::ready);
    selected.left_out = selected.replicas.size() - max_listed_replicas;
    selected.replicas.resize(max_listed_replicas);
  }
  return selected;
}

}  // namespace keelson::service
