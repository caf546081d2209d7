#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>
#include <nlohmann/json.hpp>
#include <thread>
#include <tuple>

#include "controllers/process/wire.h"
#include "controllers/shim/posix.h"
#include "tools/process/process_commands.h"
#include "tools/process/terminal.h"

namespace keelson::cli {
namespace {

namespace channel = process::exec_channel;

// Taken as events, so that a terminal is put back as it was. Threads inherit the mask, so this
// comes before the first of them starts.
shim::Fd catch_terminal_signals() {
  sigset_t signals;
  ::sigemptyset(&signals);
  for (const int signal : {SIGWINCH, SIGTERM, SIGINT, SIGHUP}) ::sigaddset(&signals, signal);
  ::pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return shim::Fd(::signalfd(-1, &signals, SFD_CLOEXEC));
}

// Calls `take` each time `fd` is readable, until it returns false or a stop is requested.
void read_until_stopped(int fd, const std::stop_token& stop, const std::function<bool()>& take) {
  const shim::Fd stopped(::eventfd(0, EFD_CLOEXEC));
  const std::stop_callback on_stop(stop, [&] { ::eventfd_write(stopped.get(), 1); });
  while (true) {
    std::array<pollfd, 2> fds{{{stopped.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
    ::poll(fds.data(), fds.size(), -1);
    if (fds[0].revents != 0 || (fds[1].revents != 0 && !take())) return;
  }
}

bool send_input(net::WebSocket& socket) {
  std::array<char, 32 * 1024> message{channel::input};
  const ssize_t size = ::read(STDIN_FILENO, message.data() + 1, message.size() - 1);
  if (size > 0) return socket.send({message.data(), static_cast<size_t>(size) + 1});
  std::ignore = socket.send(std::string{channel::close, channel::input});
  return false;
}

bool pass_on_signal(const shim::Fd& signals, net::WebSocket& socket) {
  signalfd_siginfo signal{};
  if (::read(signals.get(), &signal, sizeof signal) <= 0 || signal.ssi_signo != SIGWINCH) {
    socket.close();
    return false;
  }
  const TerminalSize size = terminal_size();
  const client::Json message = {{"Width", size.columns}, {"Height", size.rows}};
  return socket.send(channel::resize + message.dump());
}

Result<int> exit_code_in(const client::Json& status) {
  using resource::member;
  using resource::text_of;
  if (text_of(member(status, "status")) == "Success") return 0;
  for (const client::Json& cause : member(status, "details", "causes")) {
    const auto code = shim::parse_integer(text_of(member(cause, "message")));
    if (code && text_of(member(cause, "reason")) == process::exit_code_cause) {
      return static_cast<int>(*code);
    }
  }
  return fail(Error(resource::Status::from_json(status)));
}

Result<int> print_until_exit(net::WebSocket& socket) {
  while (const auto message = socket.receive()) {
    if (message->empty()) continue;
    const std::string_view payload = std::string_view(*message).substr(1);
    if (message->front() == channel::status) {
      return exit_code_in(client::Json::parse(payload, nullptr, false));
    }
    const int fd = message->front() == channel::errors ? STDERR_FILENO : STDOUT_FILENO;
    if (!shim::write_fully(fd, payload)) {
      return fail(Code::io, "cannot print the command's output: {}", shim::errno_text());
    }
  }
  return fail(Code::unavailable, "the connection closed before the command ended");
}

std::string exec_target(const ExecOptions& options, const client::Connection& connection) {
  const TerminalSize size = terminal_size();
  std::string target =
      fmt::format("{}?stdin={}&tty={}&columns={}&rows={}", options.process.path(connection, "exec"),
                  options.input, options.terminal, size.columns, size.rows);
  for (const std::string& word : options.command) target += "&command=" + net::percent_encode(word);
  return target;
}

}  // namespace

Result<int> exec_in_process(const ExecOptions& options) {
  const shim::Fd signals = options.terminal ? catch_terminal_signals() : shim::Fd();
  KEELSON_LET(connection, client::Connection::open(options.process.server));
  const auto upgrade = connection->http().open_websocket(
      {.target = exec_target(options, *connection)}, process::exec_protocol);
  if (!upgrade) return fail(Error(connection->explain(upgrade.error())));
  if (!upgrade->socket) return fail(Error(client::failure_of(upgrade->response)));
  net::WebSocket& socket = *upgrade->socket;

  std::optional<RawTerminal> raw;
  if (options.terminal && options.input) raw.emplace();
  const std::jthread input([&](const std::stop_token& stop) {
    if (options.input) read_until_stopped(STDIN_FILENO, stop, [&] { return send_input(socket); });
  });
  const std::jthread events([&](const std::stop_token& stop) {
    read_until_stopped(signals.get(), stop, [&] { return pass_on_signal(signals, socket); });
  });
  Result<int> code = print_until_exit(socket);
  socket.close();
  return code;
}

}  // namespace keelson::cli
