#include "controllers/reach/conversation.h"

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

#include "api/rest/body.h"

namespace keelson::reach {
namespace {

using controllers::Fields;
using controllers::Json;
using Failure = Answer::Failure;

constexpr auto failure_codes = std::to_array<std::pair<Failure, Code>>({
    {Failure::unavailable, Code::unavailable},
    {Failure::refused, Code::invalid_argument},
    {Failure::timeout, Code::timeout},
    {Failure::not_found, Code::not_found},
    {Failure::overloaded, Code::overloaded},
    {Failure::refused, Code::too_large},
});

template <typename T>
bool say_fields(net::WebSocket& socket, const T& value) {
  return socket.send(
      controllers::encode_fields(value).dump(-1, ' ', false, Json::error_handler_t::replace));
}

template <typename T>
std::optional<T> hear_fields(net::WebSocket& socket) {
  constexpr size_t max_depth = 4;
  const auto body = rest::parse_json(socket.receive().value_or(""), max_depth);
  if (!body) return std::nullopt;
  auto value = controllers::decode_fields<T>(body->value);
  return value ? std::optional(std::move(*value)) : std::nullopt;
}

}  // namespace

void Ask::Process::fields(Fields& field) {
  field("namespace", ns);
  field("name", name);
  field("uid", uid);
}

void Ask::fields(Fields& field) {
  field("verb", verb, {"run", "cpu", "log", "exec"});
  field("processes", processes);
  field("words", words);
  field("timeoutMs", timeout_ms);
  field("query", query);
  field("caller", caller);
}

void Answer::Sample::fields(Fields& field) {
  field("failure", failure);
  field("run", run);
  field("usedUs", used_us);
  field("atUs", at_us);
}

void Answer::fields(Fields& field) {
  field("failure", failure,
        {"none", "unavailable", "refused", "timeout", "notFound", "overloaded"});
  field("message", message);
  field("exitCode", exit_code);
  field("output", output);
  field("errors", errors);
  field("truncated", truncated);
  field("samples", samples);
  field("logOffset", log_offset);
}

Answer Answer::failed(const Error& error) {
  const auto* known =
      std::ranges::find(failure_codes, error.code, &std::pair<Failure, Code>::second);
  return {known == failure_codes.end() ? Failure::unavailable : known->first, error.message};
}

Result<> Answer::outcome() const {
  constexpr size_t max_message_bytes = 1024;
  const auto* known = std::ranges::find(failure_codes, failure, &std::pair<Failure, Code>::first);
  if (known == failure_codes.end()) return {};
  // It ends up on terminals and in logs.
  std::string text = message.substr(0, max_message_bytes);
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  return fail(known->second, "{}", text);
}

Ask::Process to_process(const Place& place) { return {place.key.ns, place.key.name, place.uid}; }

bool say(net::WebSocket& socket, const Ask& ask) { return say_fields(socket, ask); }
bool say(net::WebSocket& socket, const Answer& answer) { return say_fields(socket, answer); }
std::optional<Ask> hear_ask(net::WebSocket& socket) { return hear_fields<Ask>(socket); }
std::optional<Answer> hear_answer(net::WebSocket& socket) { return hear_fields<Answer>(socket); }

void pass_all(net::WebSocket& from, net::WebSocket& to) {
  bool is_taking = true;
  while (const auto message = from.receive()) is_taking = is_taking && to.send(*message);
}

void splice(net::WebSocket& caller, net::WebSocket& node) {
  const std::jthread towards_node([&] {
    pass_all(caller, node);
    node.close();
  });
  while (const auto message = node.receive()) {
    if (!caller.send(*message)) break;
  }
  node.close();
  caller.close();
}

}  // namespace keelson::reach
