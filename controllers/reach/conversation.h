// controllers/reach/conversation.h (internal): what a server and a node say during one call.
//
// The caller sends an Ask, and the node sends an Answer. For a log or an exec session, the stream's
// own messages follow, and an empty one ends them. The caller is the one that closes, so that no
// reset can overtake the node's last words.
#pragma once
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/net/websocket.h"
#include "controllers/reach/reach.h"
#include "controllers/runtime/fields.h"

namespace keelson::reach {

struct Ask {
  enum class Verb { run, cpu, log, exec };
  struct Process {
    std::string ns;
    std::string name;
    std::string uid;
    void fields(controllers::Fields& field);
  };

  Verb verb = Verb::run;
  std::vector<Process> processes = {};         // Several only for `cpu`.
  std::vector<controllers::Bytes> words = {};  // run
  int64_t timeout_ms = 0;                      // run
  std::string query = {};                      // log and exec: as the client sent it.
  std::string caller = {};                     // For the node's log.
  void fields(controllers::Fields& field);
};

struct Answer {
  enum class Failure { none, unavailable, refused, timeout, not_found, overloaded };
  struct Sample {
    std::string failure;
    std::string run;
    int64_t used_us = 0;
    int64_t at_us = 0;
    void fields(controllers::Fields& field);
  };

  Failure failure = Failure::none;
  std::string message = {};
  int exit_code = 0;
  controllers::Bytes output = {};
  controllers::Bytes errors = {};
  bool truncated = false;
  std::vector<Sample> samples = {};
  std::string log_offset = {};
  void fields(controllers::Fields& field);

  [[nodiscard]] static Answer failed(const Error& error);
  [[nodiscard]] Result<> outcome() const;
};

[[nodiscard]] Ask::Process to_process(const Place& place);

[[nodiscard]] bool say(net::WebSocket& socket, const Ask& ask);
[[nodiscard]] bool say(net::WebSocket& socket, const Answer& answer);
// Each is empty if the socket closed first, or the message cannot be read.
[[nodiscard]] std::optional<Ask> hear_ask(net::WebSocket& socket);
[[nodiscard]] std::optional<Answer> hear_answer(net::WebSocket& socket);

// Passes messages on until `from` closes. Those that `to` no longer takes are dropped.
void pass_all(net::WebSocket& from, net::WebSocket& to);
// Carries a call in both directions until either end closes, and closes the other.
void splice(net::WebSocket& caller, net::WebSocket& node);

}  // namespace keelson::reach
