// controllers/process/wire.h: what the log and exec routes and their clients agree on.
// docs/processes.md describes both routes.
#pragma once
#include <string_view>

namespace keelson::process {

// Headers of a log: the offset of its first byte, whose it is, and which node keeps it. A client
// that counts the bytes can resume with the query parameters `offset`, `uid` and `node`.
inline constexpr std::string_view log_offset_header = "keelson-log-offset";
inline constexpr std::string_view log_uid_header = "keelson-uid";
inline constexpr std::string_view log_node_header = "keelson-node";

// Exec speaks Kubernetes' WebSocket protocol, in which each message starts with a channel's byte.
inline constexpr std::string_view exec_protocol = "v5.channel.k8s.io";
namespace exec_channel {
inline constexpr char input = 0;
inline constexpr char output = 1;
inline constexpr char errors = 2;
inline constexpr char status = 3;      // The last message: a Status.
inline constexpr char resize = 4;      // {"Width": 80, "Height": 24}
inline constexpr char close = '\xff';  // Followed by the channel that has ended.
}  // namespace exec_channel

// The cause in a Status that holds a command's exit code.
inline constexpr std::string_view exit_code_cause = "ExitCode";

}  // namespace keelson::process
