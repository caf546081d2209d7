#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "api/net/websocket.h"
#include "controllers/process/routes.h"
#include "controllers/process/wire.h"

namespace keelson::process {
namespace {

// Carries one command's streams between a client and a shim, with a thread for each direction.
class ExecRelay {
 public:
  ExecRelay(net::WebSocket& client, const shim::Fd& shim) : client_(client), shim_(shim.get()) {}

  void run(bool takes_input, const std::stop_token& stop) {
    const std::stop_callback on_stop(stop, [this] { hang_up(); });
    if (!takes_input) to_shim(shim::Channel::close_input, {});
    const std::jthread input([this, takes_input] { relay_input(takes_input); });
    const Json status = relay_output();
    std::ignore = client_.send(exec_channel::status +
                               status.dump(-1, ' ', false, Json::error_handler_t::replace));
    hang_up();
  }

 private:
  // The shim kills a command whose connection closes.
  void hang_up() {
    ::shutdown(shim_, SHUT_RDWR);
    client_.close();
  }

  void to_shim(shim::Channel channel, std::string_view payload) const {
    const std::string packet = static_cast<char>(channel) + std::string(payload);
    TEMP_FAILURE_RETRY(::send(shim_, packet.data(), packet.size(), MSG_NOSIGNAL));
  }

  void relay_input(bool takes_input) {
    constexpr size_t max_payload_bytes = shim::max_packet_bytes - 1;
    while (const auto message = client_.receive()) {
      if (message->empty()) continue;
      const char channel = message->front();
      const std::string_view payload = std::string_view(*message).substr(1);
      if (channel == exec_channel::input && takes_input) {
        for (size_t sent = 0; sent < payload.size(); sent += max_payload_bytes) {
          to_shim(shim::Channel::input, payload.substr(sent, max_payload_bytes));
        }
      } else if (channel == exec_channel::resize) {
        resize(payload);
      } else if (channel == exec_channel::close && payload.starts_with(exec_channel::input)) {
        to_shim(shim::Channel::close_input, {});
      }
    }
    ::shutdown(shim_, SHUT_RDWR);
  }

  void resize(std::string_view payload) const {
    constexpr size_t max_size_bytes = 256;
    const Json size = Json::parse(payload.substr(0, max_size_bytes), nullptr, false);
    const Json& width = resource::member(size, "Width");
    const Json& height = resource::member(size, "Height");
    if (!width.is_number_unsigned() || !height.is_number_unsigned()) return;
    to_shim(shim::Channel::resize, width.dump() + " " + height.dump());
  }

  // A client that left while its input was held up is noticed only when something is sent to it.
  bool await_output() {
    constexpr int quiet_ms = 2000;
    pollfd readable{.fd = shim_, .events = POLLIN, .revents = 0};
    while (TEMP_FAILURE_RETRY(::poll(&readable, 1, quiet_ms)) == 0) {
      if (!client_.send(std::string{exec_channel::output})) return false;
    }
    return true;
  }

  // Returns the Status with which the command ended.
  Json relay_output() {
    std::string buffer(shim::max_packet_bytes, '\0');
    while (await_output()) {
      const ssize_t size = TEMP_FAILURE_RETRY(::recv(shim_, buffer.data(), buffer.size(), 0));
      if (size <= 0) break;
      const auto channel = static_cast<shim::Channel>(buffer.front());
      const std::string payload = buffer.substr(1, static_cast<size_t>(size - 1));
      if (channel == shim::Channel::exit) return exit_status(payload);
      if (channel == shim::Channel::failure) {
        return resource::Status(resource::Reason::bad_request, payload).to_json();
      }
      const char to =
          channel == shim::Channel::errors ? exec_channel::errors : exec_channel::output;
      if (!client_.send(to + payload)) break;
    }
    return resource::Status(resource::Reason::unavailable, "the Process has stopped").to_json();
  }

  static Json exit_status(const std::string& code) {
    if (code == "0") return {{"status", "Success"}};
    const Json cause = {{"reason", exit_code_cause}, {"message", code}};
    return {{"status", "Failure"},
            {"reason", "NonZeroExitCode"},
            {"message", "the command exited with " + code},
            {"details", {{"causes", Json::array({cause})}}}};
  }

  net::WebSocket& client_;
  const int shim_;
};

resource::Reply<shim::Request> exec_request(const RouteCall& call) {
  KEELSON_LET(columns, call.count("columns"));
  KEELSON_LET(rows, call.count("rows"));
  shim::Request request{.verb = shim::Verb::exec,
                        .terminal = call.flag("tty"),
                        .columns = static_cast<int>(columns.value_or(0)),
                        .rows = static_cast<int>(rows.value_or(0))};
  for (auto& [name, value] : call.exchange->request().query_parameters()) {
    if (name == "command") request.command.push_back(std::move(value));
  }
  const auto has_nul = [](const std::string& word) { return word.find('\0') != std::string::npos; };
  if (request.command.empty() || std::ranges::any_of(request.command, has_nul)) {
    return resource::refuse(
        resource::Reason::bad_request,
        "give each word of a command, with no NUL byte, as a `command` parameter");
  }
  return request;
}

}  // namespace

std::shared_ptr<net::WebSocket> accept_exec(const net::ExchangePtr& exchange) {
  const auto offered = exchange->request().headers.items("sec-websocket-protocol");
  const bool named = std::ranges::find(offered, exec_protocol) != offered.end();
  return net::accept_websocket(exchange, named ? exec_protocol : "");
}

resource::Reply<> serve_exec(const RouteCall& call, const std::stop_token& stop) {
  // The handshake is a GET, but running a command is a write.
  KEELSON_TRY(resource::authorize(call.caller, {"create", call.ref.type.group, call.ref.type.plural,
                                                "exec", call.ref.ns, call.ref.name}));
  const net::Request& http = call.exchange->request();
  if (!net::wants_websocket(http)) {
    return resource::refuse(resource::Reason::bad_request, "exec needs a WebSocket over HTTP/1.1");
  }
  KEELSON_LET(request, exec_request(call));
  KEELSON_LET(process, call.process());
  const Key key = process.metadata.key();
  KEELSON_LET(seen, call.machine.glance(key));
  if (!seen.supervised || !seen.run || seen.run->notes.uid != process.metadata.uid ||
      seen.run->state.phase != shim::Phase::running) {
    return resource::refuse(resource::Reason::bad_request,
                            fmt::format("Process {} is not running", key.text()));
  }

  // Nothing runs for a handshake that is refused.
  const auto client = accept_exec(call.exchange);
  if (!client) return {};
  // Arguments are left out of the log, since they may hold a password.
  spdlog::info("{} runs {:?} in Process {}", call.caller.name, request.command.front(), key.text());
  if (const auto shim = call.machine.request(key, request)) {
    ExecRelay(*client, *shim).run(call.flag("stdin"), stop);
  } else {
    std::ignore =
        client->send(exec_channel::status + resource::Status(shim.error()).to_json().dump());
  }
  return {};
}

}  // namespace keelson::process
