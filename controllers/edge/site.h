// controllers/edge/site.h: makes a store follow a hub, in or out of its reach.
//
//   D/edge/credential   what the join token was traded for
//   D/edge/mailbox      the last whole mailbox, from which drift is corrected while offline
#pragma once
#include <memory>

#include "api/resource/client.h"
#include "controllers/edge/options.h"
#include "store/files.h"

namespace keelson::edge {

// Destroying it stops following, and leaves every object in place. The client must outlive it.
class Site {
 public:
  // A bad address or token is a failure. A hub that is out of reach is not.
  [[nodiscard]] static Result<std::unique_ptr<Site>> start(resource::Client& client,
                                                           const Files& files, const Path& data_dir,
                                                           const Options& options);
  virtual ~Site() = default;
};

}  // namespace keelson::edge
