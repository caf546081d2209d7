// controllers/service/replicas.h: which Processes a Service stands for, and where they listen.
#pragma once
#include <map>
#include <string>
#include <vector>

#include "controllers/process/kind.h"
#include "controllers/runtime/context.h"
#include "controllers/runtime/setup.h"
#include "controllers/service/routing.h"

namespace keelson::service {

[[nodiscard]] bool has_labels(const controllers::Metadata& metadata,
                              const std::map<std::string, std::string>& labels);

// False while it is joining, draining or being deleted. No Autoscaler counts it then either.
[[nodiscard]] bool is_serving(const controllers::Metadata& process);

// The Process's number for each of the Service's ports that it has.
[[nodiscard]] std::map<std::string, int> target_ports(const Service::Spec& spec,
                                                      const process::ProcessObject& process);

struct Selected {
  std::vector<Replica> replicas;  // At most `max_listed_replicas`, the ready ones first if more.
  size_t matching = 0;            // With those that have no address yet, and those left out.
  size_t left_out = 0;
};

// Declares what `find_replicas` reads.
void index_replicas(controllers::Setup& setup);
[[nodiscard]] Result<Selected> find_replicas(const ServiceObject& service, const Host& host,
                                             controllers::Context& context);

}  // namespace keelson::service
