// controllers/reach/switchboard.h: how a server calls a node that only ever dials out.
//
//   GET /keelson/v1/node/calls      The node's line: a reply that never ends, with the id of each
//                                   call on a line of text, and an empty line now and then.
//   GET /keelson/v1/node/calls/ID   A WebSocket, with which the node takes that call.
#pragma once
#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "api/net/websocket.h"

namespace keelson::reach {

inline constexpr std::string_view calls_path = "/keelson/v1/node/calls";
inline constexpr std::chrono::seconds line_check_interval{10};
inline constexpr std::chrono::seconds ring_time{5};
inline constexpr std::chrono::seconds longest_redial_pause{1};

using SocketPtr = std::shared_ptr<net::WebSocket>;

// Callable from any thread. A line costs no thread. Stop the server before destroying it.
class Switchboard {
 public:
  // Answers both routes, for a request that was made with `node`'s credential.
  void handle(const net::ExchangePtr& exchange, const std::string& node);

  // Waits until the node takes the call. `not_found` if it has no line here.
  [[nodiscard]] Result<SocketPtr> call(const std::string& node, const std::stop_token& stop);
  // False if the node still has no line after `patience`.
  [[nodiscard]] bool await_line(const std::string& node, net::Duration patience,
                                const std::stop_token& stop);

 private:
  class Line;
  struct Ringing {
    std::string node;
    SocketPtr socket = {};
  };

  void open_line(const net::ExchangePtr& exchange, const std::string& node);
  void take_call(const net::ExchangePtr& exchange, const std::string& node, const std::string& id);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  // A node may have several, as when an old connection has yet to be found dead.
  std::map<std::string, std::vector<std::weak_ptr<Line>>> lines_;
  std::map<std::string, Ringing> ringing_;  // By id.
};

}  // namespace keelson::reach
