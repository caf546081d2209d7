// tests/api/remote/suite/suite.h: what the remote Kv must do when its server dies or goes back in
// time, whether that server is Keelson or etcd. The parameter is the server's command.
#pragma once
#include <atomic>
#include <functional>

#include "api/remote/remote_kv.h"
#include "tests/api/kv/suite/suite.h"
#include "tests/support/peers.h"

namespace keelson::test {

using ServerCommand = std::function<std::vector<std::string>()>;

class RemoteSuite : public testing::TestWithParam<ServerCommand> {};

[[nodiscard]] std::unique_ptr<Kv> connect_kv(const std::vector<std::string>& urls,
                                             remote::Options options = {});

// Each Kv that it makes has a new server of its own.
[[nodiscard]] KvFactory kv_through(const ServerCommand& command);

// Polls a watcher only when told to, as a real reader does, so a lost wake-up fails the test.
class WatchReader {
 public:
  WatchReader(Kv& kv, const WatchSpec& spec);
  // The keys of the events up to `through`, or up to the watcher's end.
  std::vector<std::string> keys_through(Revision through);
  [[nodiscard]] Revision compacted() const { return compacted_; }

 private:
  std::atomic<bool> ready_ = true;
  std::unique_ptr<Watcher> watcher_;
  Revision compacted_;
};

}  // namespace keelson::test
