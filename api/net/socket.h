// api/net/socket.h (internal): the system calls on sockets. Every socket is non-blocking and
// close-on-exec, and none raises SIGPIPE.
#pragma once

#include <cstddef>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "api/net/endpoint.h"
#include "api/net/loop.h"
#include "api/net/message.h"
#include "store/descriptor.h"
#include "store/result.h"

namespace keelson::net {

// Sets `endpoint`'s port to the one that it got.
[[nodiscard]] Result<Descriptor> bind_socket(Endpoint& endpoint);
[[nodiscard]] Result<> start_listening(int socket, const Endpoint& endpoint);

struct Accepted {
  Descriptor socket;  // Empty if nobody was waiting.
  Peer peer;
};
// An error means that the process is short of descriptors or memory.
[[nodiscard]] Result<Accepted> accept_socket(int listener);

// Blocks. Tries each address of the host in turn.
[[nodiscard]] Result<Descriptor> connect_socket(const Endpoint& endpoint,
                                                Clock::time_point deadline,
                                                const std::stop_token& stop);

// These return how many bytes they moved: 0 if the socket is not ready, and `unavailable` if it is
// broken. The end of input is `not_found`.
[[nodiscard]] Result<std::size_t> receive_some(int socket, std::span<char> buffer);
[[nodiscard]] Result<std::size_t> send_some(int socket, std::string_view bytes);

// Blocks until poll reports one of `events`. False at the deadline.
[[nodiscard]] bool wait_for_socket(int socket, short events, Clock::time_point deadline);

}  // namespace keelson::net
