// api/net/tls_session.h (internal): one TLS connection as a state machine, with no socket.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "api/net/message.h"
#include "api/net/tls_context.h"
#include "store/result.h"

struct ssl_st;

namespace keelson::net {

// For one thread at a time. After any call there may be bytes for the peer in `take_output`.
class TlsSession {
 public:
  // A client's session starts its handshake at once.
  [[nodiscard]] static Result<TlsSession> create(TlsContextPtr context);

  // Takes bytes from the peer, and appends any that they carried to `plain`.
  [[nodiscard]] Result<> decrypt(std::string_view received, std::string& plain);
  // Only once established.
  [[nodiscard]] Result<> encrypt(std::string_view plain);
  // Tells the peer that nothing more will be sent.
  void close();
  void take_output(std::string& out);

  [[nodiscard]] bool established() const { return established_; }
  // The peer has said that it will send nothing more.
  [[nodiscard]] bool peer_closed() const;
  // Adds what the handshake proved about a client.
  void describe(Peer& peer) const;

 private:
  [[nodiscard]] Error last_error() const;

  TlsContextPtr context_;
  std::shared_ptr<ssl_st> session_;
  bool established_ = false;
};

}  // namespace keelson::net
