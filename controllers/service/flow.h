// controllers/service/flow.h: moves the bytes of one direction of a proxied connection.
//
// Small messages are copied through a buffer that a thread's flows share, so an idle connection
// holds none. A flow that fills the buffer goes on through a pipe, with no copy. Nothing more is
// read while something is unwritten, so a slow reader slows the writer.
#pragma once
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/descriptor.h"

namespace keelson::service {

// One socket of a connection, and what epoll has said of it.
struct Side {
  Descriptor socket;
  bool readable = false;
  bool writable = false;
  bool reads_to_the_end = false;  // A short read does not show that nothing is left.
  bool broken = false;            // Nothing more can be written to it.

  void note(uint32_t events);
};

struct KernelPipe {
  Descriptor out;
  Descriptor in;
};

// What the flows of one thread borrow.
class FlowBuffers {
 public:
  FlowBuffers();

  [[nodiscard]] std::vector<char>& scratch() { return scratch_; }
  // Empty if too many are lent.
  [[nodiscard]] std::optional<KernelPipe> borrow_pipe();
  void give_back(KernelPipe pipe, bool is_empty);

 private:
  std::vector<char> scratch_;
  std::vector<KernelPipe> spare_;
  size_t lent_ = 0;
};

class Flow {
 public:
  enum class State {
    waiting,  // For one of its sockets.
    busy,     // It has had its turn, and has more to move.
    ended,    // The source has ended, and all that it sent has been passed on.
    failed,   // The source was reset.
  };

  // All three must outlive it.
  Flow(Side& from, Side& to, FlowBuffers& buffers) : from_(from), to_(to), buffers_(buffers) {}
  ~Flow() { release_pipe(); }
  Flow(const Flow&) = delete;
  Flow& operator=(const Flow&) = delete;

  // Once `to` is broken, what is read is dropped.
  [[nodiscard]] State pump();

 private:
  void copy_some();
  void splice_some();
  void note_empty_read(ssize_t result);
  [[nodiscard]] size_t written(ssize_t result);
  [[nodiscard]] bool flush();
  void release_pipe();

  Side& from_;
  Side& to_;
  FlowBuffers& buffers_;
  State state_ = State::waiting;
  bool is_bulk_ = false;
  std::string unsent_;
  std::optional<KernelPipe> pipe_;
  size_t piped_bytes_ = 0;
};

}  // namespace keelson::service
