#include "controllers/shim/program/run_directory.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "controllers/shim/program/system.h"

namespace keelson::shim {
namespace {

bool is_unlinked(const Fd& file) {
  struct stat status{};
  return ::fstat(file.get(), &status) == 0 && status.st_nlink == 0;
}

}  // namespace

std::optional<RunDirectory> RunDirectory::take(const std::string& path) {
  RunDirectory taken;
  taken.directory_ = open_fd(path, O_RDONLY | O_DIRECTORY);
  if (!taken.directory_ || ::fchdir(taken.directory_.get()) != 0) fail("cannot enter " + path);
  // dnotify rather than inotify, of which a user may have only 128 instances.
  ::fcntl(taken.directory_.get(), F_NOTIFY, DN_CREATE | DN_MODIFY | DN_DELETE | DN_MULTISHOT);

  taken.lock_ = open_fd(lock_file, O_RDWR | O_CREAT);
  struct flock whole{};
  whole.l_type = F_WRLCK;
  if (!taken.lock_ || ::fcntl(taken.lock_.get(), F_SETLK, &whole) != 0) {
    if (taken.lock_ && (errno == EAGAIN || errno == EACCES)) return std::nullopt;
    fail("cannot lock " + path);
  }

  if (const auto bytes = read_path(state_file)) {
    taken.inherited_ = decode_state(*bytes);
    if (!taken.inherited_) throw Failure("the record in " + path + " is damaged, or too new");
  } else if (errno != ENOENT) {
    fail("cannot read the record in " + path);
  }
  return taken;
}

bool RunDirectory::publish(const State& state) const {
  constexpr const char* draft = "state.new";
  if (is_deleted()) return false;
  const Fd file = open_fd(draft, O_WRONLY | O_CREAT | O_TRUNC);
  return file && write_fully(file.get(), encode(state)) && ::fdatasync(file.get()) == 0 &&
         ::rename(draft, state_file) == 0 && ::fsync(directory_.get()) == 0;
}

void RunDirectory::publish_last(const State& state) const {
  constexpr useconds_t pause_us = 500'000;
  while (!publish(state) && !is_deleted()) ::usleep(pause_us);
}

Fd RunDirectory::listen() {
  ::unlink(control_socket);
  Fd socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const sockaddr_un address = socket_address(directory_.get(), control_socket);
  if (::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0) {
    fail("cannot listen for the server");
  }
  socket_file_ = open_fd(control_socket, O_PATH);
  return socket;
}

bool RunDirectory::has_socket() const { return socket_file_ && !is_unlinked(socket_file_); }

bool RunDirectory::is_deleted() const { return is_unlinked(lock_); }

}  // namespace keelson::shim
