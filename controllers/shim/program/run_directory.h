// controllers/shim/program/run_directory.h: the shim's hold on a process's directory.
//
// Whoever holds the directory's lock is its only shim, and the only writer of its state. It is a
// POSIX lock: children do not inherit it, and the kernel drops it when the shim dies.
#pragma once

#include <optional>
#include <string>

#include "controllers/shim/posix.h"
#include "controllers/shim/protocol.h"

namespace keelson::shim {

class RunDirectory {
 public:
  // Makes `path` the working directory and locks it. Returns nothing if another shim holds it.
  [[nodiscard]] static std::optional<RunDirectory> take(const std::string& path);

  // The record that the previous shim left, if any.
  [[nodiscard]] const std::optional<State>& inherited() const { return inherited_; }

  // Replaces the record, whole and durably. On failure errno says why.
  [[nodiscard]] bool publish(const State& state) const;
  // Keeps trying while the disk is full or failing, for as long as the directory exists.
  void publish_last(const State& state) const;

  [[nodiscard]] Fd listen();

  // The shim gets SIGIO whenever the directory changes, which is the time to ask these two.
  // Whether the control socket's name still leads to the socket that `listen` made.
  [[nodiscard]] bool has_socket() const;
  // True once the directory has been deleted, when no server could find this run again.
  [[nodiscard]] bool is_deleted() const;

 private:
  Fd directory_;
  Fd lock_;
  Fd socket_file_;
  std::optional<State> inherited_;
};

}  // namespace keelson::shim
