#include "controllers/service/flow.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace keelson::service {
namespace {

constexpr size_t scratch_bytes = size_t{32} * 1024;
constexpr int pipe_bytes = 256 * 1024;
constexpr size_t max_lent_pipes = 32;
constexpr int reads_in_a_turn = 8;

}  // namespace

void Side::note(uint32_t events) {
  readable = readable || (events & (EPOLLIN | EPOLLHUP | EPOLLERR)) != 0;
  writable = writable || (events & EPOLLOUT) != 0;
  // A read stops short at the end of the stream and at urgent data, and no further event follows.
  reads_to_the_end = reads_to_the_end || (events & ~uint32_t{EPOLLIN | EPOLLOUT}) != 0;
  broken = broken || (events & EPOLLERR) != 0;
}

FlowBuffers::FlowBuffers() : scratch_(scratch_bytes) {}

std::optional<KernelPipe> FlowBuffers::borrow_pipe() {
  if (spare_.empty()) {
    std::array<int, 2> ends{};
    if (lent_ == max_lent_pipes || ::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) {
      return std::nullopt;
    }
    ::fcntl(ends[0], F_SETPIPE_SZ, pipe_bytes);  // Past the user's quota it keeps its own size.
    spare_.push_back({Descriptor(ends[0]), Descriptor(ends[1])});
  }
  ++lent_;
  KernelPipe pipe = std::move(spare_.back());
  spare_.pop_back();
  return pipe;
}

void FlowBuffers::give_back(KernelPipe pipe, bool is_empty) {
  --lent_;
  if (is_empty) spare_.push_back(std::move(pipe));
}

Flow::State Flow::pump() {
  for (int reads = 0; state_ == State::waiting && flush() && from_.readable; ++reads) {
    if (reads == reads_in_a_turn) return State::busy;
    if (is_bulk_ && !to_.broken) pipe_ = buffers_.borrow_pipe();
    pipe_ ? splice_some() : copy_some();
  }
  return state_;
}

void Flow::copy_some() {
  std::vector<char>& scratch = buffers_.scratch();
  const ssize_t result = ::recv(from_.socket.get(), scratch.data(), scratch.size(), 0);
  if (result <= 0) return note_empty_read(result);
  const auto size = static_cast<size_t>(result);
  is_bulk_ = size == scratch.size();
  from_.readable = is_bulk_ || from_.reads_to_the_end;
  if (to_.broken) return;
  const size_t sent = written(::send(to_.socket.get(), scratch.data(), size, MSG_NOSIGNAL));
  if (sent == size) return;
  to_.writable = false;
  unsent_.assign(scratch.data() + sent, size - sent);
}

void Flow::splice_some() {
  const ssize_t result = ::splice(from_.socket.get(), nullptr, pipe_->in.get(), nullptr, pipe_bytes,
                                  SPLICE_F_NONBLOCK);
  if (result > 0) {
    piped_bytes_ = static_cast<size_t>(result);
    is_bulk_ = piped_bytes_ >= scratch_bytes;
    return;
  }
  if (result < 0 && errno != EAGAIN) state_ = State::failed;
  // It also stops at urgent data, so only a plain read can say that there is no more.
  is_bulk_ = false;
  release_pipe();
}

void Flow::note_empty_read(ssize_t result) {
  if (result == 0) {
    state_ = State::ended;
  } else if (errno == EAGAIN) {
    from_.readable = false;
  } else if (errno != EINTR) {
    state_ = State::failed;
  }
}

size_t Flow::written(ssize_t result) {
  if (result >= 0) return static_cast<size_t>(result);
  if (errno == EAGAIN) {
    to_.writable = false;
  } else if (errno != EINTR) {
    to_.broken = true;
  }
  return 0;
}

bool Flow::flush() {
  const int socket = to_.socket.get();
  while (to_.writable && !to_.broken && !unsent_.empty()) {
    unsent_.erase(0, written(::send(socket, unsent_.data(), unsent_.size(), MSG_NOSIGNAL)));
  }
  while (to_.writable && !to_.broken && piped_bytes_ > 0) {
    piped_bytes_ -= written(
        ::splice(pipe_->out.get(), nullptr, socket, nullptr, piped_bytes_, SPLICE_F_NONBLOCK));
  }
  if (!to_.broken && (!unsent_.empty() || piped_bytes_ > 0)) return false;
  std::string().swap(unsent_);
  release_pipe();
  return true;
}

void Flow::release_pipe() {
  if (!pipe_) return;
  buffers_.give_back(std::move(*pipe_), piped_bytes_ == 0);
  pipe_.reset();
  piped_bytes_ = 0;
}

}  // namespace keelson::service
