// controllers/agent/node_client.h: the store as one node's credential may see and change it.
// docs/security.md has the table.
#pragma once
#include <memory>
#include <string>

#include "controllers/agent/assignments.h"

namespace keelson::agent {

// `store` is an admin's client. It and `assignments` must outlive the result, and its watches.
[[nodiscard]] std::unique_ptr<resource::Client> make_node_client(resource::Client& store,
                                                                 Assignments& assignments,
                                                                 std::string node);

}  // namespace keelson::agent
