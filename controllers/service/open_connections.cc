#include "controllers/service/open_connections.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "controllers/shim/posix.h"

namespace keelson::service {
namespace {

constexpr size_t diagnosis_bytes = size_t{32} * 1024;
// In the other states the server has written all that it will, and the kernel does the rest.
constexpr uint32_t open_states = 1U << TCP_ESTABLISHED | 1U << TCP_SYN_RECV | 1U << TCP_CLOSE_WAIT;

tl::unexpected<Error> cannot_list_sockets() {
  return fail(Code::unavailable, "cannot list this machine's connections: {}", shim::errno_text());
}

Result<bool> has_open_connections_in(uint8_t family, const std::set<int>& ports) {
  const Descriptor kernel(::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } const request{
      {.nlmsg_len = sizeof(request),
       .nlmsg_type = SOCK_DIAG_BY_FAMILY,
       .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
      {.sdiag_family = family, .sdiag_protocol = IPPROTO_TCP, .idiag_states = open_states}};
  if (!kernel || ::send(kernel.get(), &request, sizeof(request), 0) < 0) {
    return cannot_list_sockets();
  }
  std::vector<char> buffer(diagnosis_bytes);
  for (;;) {
    const ssize_t size = ::recv(kernel.get(), buffer.data(), buffer.size(), 0);
    if (size <= 0) return cannot_list_sockets();
    nlmsghdr header{};
    for (size_t at = 0; at < static_cast<size_t>(size); at += NLMSG_ALIGN(header.nlmsg_len)) {
      std::memcpy(&header, &buffer[at], sizeof(header));
      const char* body = &buffer[at + sizeof(header)];
      if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR) {
        int result = 0;
        std::memcpy(&result, body, sizeof(result));
        if (result == 0) return false;
        errno = -result;
        return cannot_list_sockets();
      }
      inet_diag_msg socket{};
      std::memcpy(&socket, body, sizeof(socket));
      if (ports.contains(ntohs(socket.id.idiag_sport))) return true;
    }
  }
}

}  // namespace

Result<bool> has_open_connections(const std::set<int>& ports) {
  if (ports.empty()) return false;
  KEELSON_LET(has_some, has_open_connections_in(AF_INET, ports));
  if (has_some) return true;
  return has_open_connections_in(AF_INET6, ports);
}

}  // namespace keelson::service
