// api/client/remote_client.h: the resource Client of a server in another process.
#pragma once

#include <memory>
#include <string>

#include "api/client/connection.h"
#include "api/resource/client.h"

namespace keelson::client {

// A broken connection is `unavailable`: a commit is never sent twice, and a watch ends. Each watch
// has a thread and a connection of its own. The destructor waits for the commits in flight.
[[nodiscard]] std::unique_ptr<resource::Client> make_client(std::shared_ptr<Connection> connection);

// The paths and queries that it sends, for callers that want another form of reply, such as a
// table.
[[nodiscard]] std::string list_target(const resource::Type& type,
                                      const resource::Selection& selection,
                                      const resource::ListOptions& options);
[[nodiscard]] std::string watch_target(const resource::Type& type,
                                       const resource::Selection& selection, Revision after);

}  // namespace keelson::client
