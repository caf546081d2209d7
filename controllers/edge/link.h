// controllers/edge/link.h: a site's end of controllers/placement/protocol.h. It dials the hub,
// keeps dialling, hands over each whole mailbox, and sends the reports that it is given.
#pragma once
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/net/endpoint.h"
#include "controllers/placement/protocol.h"

namespace keelson::edge {

// Why a site is not following its hub.
struct Trouble {
  std::string reason;
  std::string message;
  bool operator==(const Trouble&) const = default;
};

// The functions are called on the link's own threads.
struct LinkOptions {
  std::vector<net::Endpoint> hubs;  // The instances of one hub.
  std::string ca_pem;
  std::string token;
  std::string hub_id;  // The only store to follow. Empty: the first that sends a mailbox.
  placement::Contents held;
  // Called at least once for each connection. After a failure, the link asks for it again.
  std::function<Result<>(const placement::Contents&)> on_contents;
  // Called when it changes, and with nothing once all is well.
  std::function<void(const std::optional<Trouble>&)> on_trouble;
};

// By key. Empty: there is nothing more to say of that object.
using ReportChanges = std::map<std::string, std::optional<placement::Report>>;

// Callable from any thread. Destroying it ends its calls at once.
class Link {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Link>> create(LinkOptions options);
  virtual ~Link() = default;

  virtual void start() = 0;
  // The first call must cover every object: until then, the hub counts the site as stale.
  virtual void report(ReportChanges changes) = 0;
};

}  // namespace keelson::edge
