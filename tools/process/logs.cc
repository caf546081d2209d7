#include <unistd.h>

#include <cstdio>
#include <thread>
#include <utility>

#include "controllers/process/wire.h"
#include "controllers/shim/posix.h"
#include "tools/process/process_commands.h"

namespace keelson::cli {
namespace {

// Counts the bytes that it prints, so that it can resume a stream that breaks.
class LogPrinter {
 public:
  LogPrinter(const LogsOptions& options, const client::Connection& connection)
      : options_(options), connection_(connection) {}

  Result<> print() {
    constexpr std::chrono::milliseconds retry_pause(250);
    bool waiting = false;
    while (true) {
      const auto stream = connection_.stream({.target = target()});
      if (stream) {
        waiting = false;
        KEELSON_LET(whole, print_stream(**stream));
        if (whole) return {};
      } else if (offset_ && stream.error().reason == resource::Reason::not_found) {
        return {};  // It has been deleted since.
      } else if (!offset_ || !options_.follow || !may_pass(stream.error().reason)) {
        return fail(Error(stream.error()));
      } else if (!std::exchange(waiting, true)) {
        fmt::print(stderr, "keelson: lost the server or the node; waiting for it to come back\n");
      }
      std::this_thread::sleep_for(retry_pause);
    }
  }

 private:
  static bool may_pass(resource::Reason reason) {
    using enum resource::Reason;
    return reason == unavailable || reason == timeout || reason == too_many_requests ||
           reason == internal;
  }

  [[nodiscard]] std::string target() const {
    std::string target = options_.process.path(connection_, "log");
    target += options_.follow ? "?follow=true" : "?follow=false";
    if (!options_.sidecar.empty()) target += "&program=" + net::percent_encode(options_.sidecar);
    if (offset_) {
      target += fmt::format("&offset={}&uid={}", *offset_, net::percent_encode(uid_));
      if (!node_.empty()) target += "&node=" + net::percent_encode(node_);
    } else if (options_.tail_lines) {
      target += fmt::format("&tailLines={}", *options_.tail_lines);
    }
    return target;
  }

  // False if the stream broke before its end.
  Result<bool> print_stream(net::ReplyStream& stream) {
    const net::Headers& headers = stream.head().headers;
    const auto start = shim::parse_integer(headers.get(process::log_offset_header));
    if (!start) return fail(Code::unsupported, "the reply is not a Keelson log");
    const std::string_view node = headers.get(process::log_node_header);
    if (offset_ && node == node_ && *start > *offset_) {
      fmt::print(stderr, "keelson: {} bytes were rotated out of the log before they were read\n",
                 *start - *offset_);
    }
    offset_ = start;
    node_ = node;
    uid_ = headers.get(process::log_uid_header);
    while (true) {
      const auto bytes = stream.read();
      if (!bytes || !*bytes) return bytes.has_value();
      if (!shim::write_fully(STDOUT_FILENO, **bytes)) {
        return fail(Code::io, "cannot print the log: {}", shim::errno_text());
      }
      *offset_ += static_cast<int64_t>((*bytes)->size());
    }
  }

  const LogsOptions& options_;
  const client::Connection& connection_;
  std::optional<int64_t> offset_;  // Of the next byte, once the server has answered.
  std::string uid_;
  std::string node_;
};

}  // namespace

Result<int> print_logs(const LogsOptions& options) {
  KEELSON_LET(connection, client::Connection::open(options.process.server));
  KEELSON_TRY(LogPrinter(options, *connection).print());
  return 0;
}

}  // namespace keelson::cli
