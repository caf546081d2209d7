#include "controllers/shim/program/exec_session.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "controllers/shim/program/spawn.h"
#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

class ExecSession {
 public:
  explicit ExecSession(const Fd& peer) : peer_(peer.get()) {}

  void start(const Launch& launch, const Request& request) {
    Program program = launch.main;
    program.command = request.command;
    if (request.terminal) {
      start_on_terminal(launch, std::move(program), request);
    } else {
      start_on_pipes(launch, program);
    }
    for (const Fd* fd : {&input_, &output_, &errors_}) make_nonblocking(*fd);
  }

  // Returns the command's exit code, or nothing if the peer left.
  std::optional<int> relay() {
    while (!peer_left_) {
      // No more input is taken until the command has accepted the last.
      const short peer_events = pending_input_.empty() ? POLLIN : 0;
      std::array<pollfd, 5> fds{{{peer_, peer_events, 0},
                                 {pending_input_.empty() ? -1 : input_.get(), POLLOUT, 0},
                                 {output_.get(), POLLIN, 0},
                                 {errors_.get(), POLLIN, 0},
                                 {child_signals_.get(), POLLIN, 0}}};
      ::poll(fds.data(), fds.size(), -1);
      const auto& [peer, input, output, errors, children] = fds;
      if ((peer.revents & (POLLHUP | POLLERR)) != 0) break;
      if (peer.revents != 0) receive();
      if (input.revents != 0) feed_input();
      if (output.revents != 0) forward(output_, Channel::output);
      if (errors.revents != 0) forward(errors_, Channel::errors);
      if (children.revents == 0) continue;
      if (const auto code = reap()) {
        forward_rest();
        return code;
      }
    }
    return std::nullopt;
  }

  // Closing with input unread would reset the connection, and the peer would lose this packet.
  void send_last(Channel channel, std::string_view payload) {
    send(channel, payload);
    ::shutdown(peer_, SHUT_WR);
    ssize_t count = 1;
    while (count > 0) count = ::recv(peer_, buffer_.data(), buffer_.size(), 0);
  }

 private:
  void start_on_pipes(const Launch& launch, const Program& program) {
    Pipe input = make_pipe();
    Pipe output = make_pipe();
    Pipe errors = make_pipe();
    for (const Pipe* pipe : {&input, &output, &errors}) give_to_user(launch, pipe->read.get());
    pid_ = spawn(launch, program, {input.read.get(), output.write.get(), errors.write.get()});
    input_ = std::move(input.write);
    output_ = std::move(output.read);
    errors_ = std::move(errors.read);
  }

  void start_on_terminal(const Launch& launch, Program program, const Request& request) {
    terminal_ = Fd(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!terminal_ || ::unlockpt(terminal_.get()) != 0) fail("cannot open a terminal");
    const Fd device(::ioctl(terminal_.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
    if (!device) fail("cannot open a terminal");
    give_to_user(launch, device.get());
    resize(request.columns, request.rows);
    const auto names_terminal = [](const std::string& entry) { return entry.starts_with("TERM="); };
    if (std::ranges::none_of(program.environment, names_terminal)) {
      program.environment.emplace_back("TERM=xterm");
    }
    pid_ = spawn(launch, program, {device.get(), device.get(), device.get(), true});
    input_ = Fd(::dup(terminal_.get()));
    output_ = Fd(::dup(terminal_.get()));
  }

  void resize(std::int64_t columns, std::int64_t rows) {
    winsize size{};
    size.ws_col = static_cast<unsigned short>(columns);
    size.ws_row = static_cast<unsigned short>(rows);
    ::ioctl(terminal_.get(), TIOCSWINSZ, &size);
  }

  void receive() {
    const ssize_t count = ::recv(peer_, buffer_.data(), buffer_.size(), 0);
    peer_left_ = count <= 0;
    if (peer_left_) return;
    const auto channel = static_cast<Channel>(buffer_.front());
    std::string_view payload(buffer_.data() + 1, static_cast<std::size_t>(count - 1));
    if (channel == Channel::input && input_) {
      pending_input_ = payload;
    } else if (channel == Channel::resize) {
      const auto columns = parse_integer(take_word(payload));
      resize(columns.value_or(0), parse_integer(payload).value_or(0));
    } else if (channel == Channel::close_input && terminal_) {
      pending_input_ = "\x04";  // A terminal cannot be half closed; this is its end of file.
    } else if (channel == Channel::close_input) {
      input_ = {};
    }
  }

  void feed_input() {
    const ssize_t count = ::write(input_.get(), pending_input_.data(), pending_input_.size());
    if (count >= 0) {
      pending_input_.erase(0, static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      input_ = {};
      pending_input_.clear();
    }
  }

  // Returns how many bytes it moved.
  std::size_t forward(Fd& from, Channel channel) {
    const ssize_t count = ::read(from.get(), buffer_.data(), buffer_.size() - 1);
    if (count <= 0) {
      if (count == 0 || errno != EAGAIN) from = {};
      return 0;
    }
    send(channel, {buffer_.data(), static_cast<std::size_t>(count)});
    return static_cast<std::size_t>(count);
  }

  // Bounded by the largest pipe, since something that the command left behind may go on writing.
  void forward_rest() {
    constexpr std::size_t max_pipe_bytes = 1024 * 1024;
    for (std::size_t total = 0; total < 2 * max_pipe_bytes;) {
      const std::size_t moved =
          forward(output_, Channel::output) + forward(errors_, Channel::errors);
      if (moved == 0) break;
      total += moved;
    }
  }

  void send(Channel channel, std::string_view payload) {
    const std::string packet = static_cast<char>(channel) + std::string(payload);
    if (::send(peer_, packet.data(), packet.size(), MSG_NOSIGNAL) < 0) peer_left_ = true;
  }

  std::optional<int> reap() {
    signalfd_siginfo signal{};
    if (::read(child_signals_.get(), &signal, sizeof signal) <= 0) return std::nullopt;
    int status = 0;
    for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid == pid_) return exit_code_of(status);
    }
    return std::nullopt;
  }

  int peer_;
  bool peer_left_ = false;
  Fd child_signals_ = signal_fd({SIGCHLD});
  int pid_ = 0;
  Fd terminal_;
  Fd input_;
  Fd output_;
  Fd errors_;
  std::string pending_input_;
  std::string buffer_ = std::string(max_packet_bytes, '\0');
};

}  // namespace

void run_exec_session(const Launch& launch, const Request& request, const Fd& peer) {
  ExecSession session(peer);
  try {
    session.start(launch, request);
  } catch (const Failure& failure) {
    session.send_last(Channel::failure, failure.what());
    return;
  }
  if (const auto code = session.relay()) {
    session.send_last(Channel::exit, std::to_string(*code));
  } else {
    kill_descendants();
  }
}

}  // namespace keelson::shim
