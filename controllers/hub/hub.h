// controllers/hub/hub.h: the hub of a fleet. It streams each site its mailbox, hears the sites'
// reports, and stores the statuses that follow from them. docs/edge.md has the design.
//
// Where instances share a store, each streams mailboxes from its own view of it, and the leader
// hears the reports.
#pragma once
#include <memory>
#include <string>
#include <vector>

#include "api/net/exchange.h"
#include "api/resource/checks.h"
#include "api/resource/client.h"
#include "api/resource/kind.h"
#include "controllers/leader/leadership.h"

namespace keelson::hub {

// Of Location, Placement, Mailbox and StatusSummary, for `RegistryOptions`.
[[nodiscard]] std::vector<resource::Json> definitions();
[[nodiscard]] resource::Checks checks();

// Callable from any thread, and no call waits. It checks no credentials. The client and the
// leadership must outlive it; stop the server before destroying it.
class Hub {
 public:
  [[nodiscard]] static std::unique_ptr<Hub> start(resource::Client& client,
                                                  const leader::Leadership& leadership,
                                                  resource::KindPtr mailbox_kind);
  virtual ~Hub() = default;

  // For the paths in controllers/placement/protocol.h. `location` comes from the site's credential.
  virtual void stream_mailbox(const net::ExchangePtr& exchange, const std::string& location) = 0;
  virtual void hear_reports(const net::ExchangePtr& exchange, const std::string& location) = 0;
  // For `mailboxes_path`.
  virtual void show_mailboxes(const net::ExchangePtr& exchange) = 0;
  // Call it before a rewind's first write, and after its last.
  virtual void note_rewind() = 0;
};

}  // namespace keelson::hub
