// controllers/reach/network.h: a server's reach to every node: its own machine, the agents that
// have a line to it, and whatever another instance can reach.
//
//   GET /keelson/v1/reach/NODE   A WebSocket, by which another instance makes a call through this
//   one.
#pragma once
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/http_client.h"
#include "controllers/process/streams.h"
#include "controllers/reach/answerer.h"
#include "controllers/reach/conversation.h"
#include "controllers/reach/switchboard.h"

namespace keelson::reach {

inline constexpr std::string_view peer_calls_path = "/keelson/v1/reach/";

struct NetworkOptions {
  std::string own_node;
  // The other instances' addresses, with the likeliest way to `node` first.
  std::function<std::vector<std::string>(const std::string& node)> peers;
  net::HttpClientOptions peer_options = {};
  std::string own_socket = {};  // The Unix socket that serves this machine's logs and exec.
};

// Callable from any thread. Stop the server before destroying it.
class Network final : public Reach {
 public:
  explicit Network(std::shared_ptr<Reach> local) : local_(std::move(local)) {}
  // Call it before anything else does. Without it, only places with no node can be reached.
  [[nodiscard]] Result<> connect(NetworkOptions options);

  [[nodiscard]] Result<Outcome> run(const Place& place, const Command& command) override;
  [[nodiscard]] std::vector<Result<CpuSample>> cpu(const std::vector<Place>& places) override;

  [[nodiscard]] bool is_here(const std::string& node) const;
  struct Call {
    SocketPtr socket;
    Answer answer;
  };
  // Says `ask` to another node, and waits up to `patience` for an answer that is no failure.
  [[nodiscard]] Result<Call> call(const std::string& node, const Ask& ask, net::Duration patience,
                                  const std::stop_token& stop);

  [[nodiscard]] Switchboard& switchboard() { return switchboard_; }
  void serve_peer(const net::ExchangePtr& exchange);

 private:
  static constexpr size_t max_peer_calls = 1024;

  [[nodiscard]] Result<SocketPtr> dial(const std::string& node, const std::stop_token& stop);
  [[nodiscard]] std::vector<Result<CpuSample>> cpu_on(const std::string& node,
                                                      const std::vector<Place>& places);

  const std::shared_ptr<Reach> local_;
  NetworkOptions options_;
  std::unique_ptr<Answerer> answerer_;
  Switchboard switchboard_;
  process::Streams peer_calls_{max_peer_calls};
};

}  // namespace keelson::reach
