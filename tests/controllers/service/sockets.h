// tests/controllers/service/sockets.h: blocking sockets on loopback, for playing both ends of a
// connection from one thread. Each wait gives up after a minute.
#pragma once
#include <optional>
#include <string>
#include <string_view>

#include "controllers/service/address.h"
#include "store/descriptor.h"

namespace keelson::test {

[[nodiscard]] service::Address on_loopback(int port = 0);

class Wire {
 public:
  explicit Wire(Descriptor socket);
  [[nodiscard]] static Wire to(const service::Address& address, int type = SOCK_STREAM);

  void send(std::string_view bytes, int flags = 0) const;
  void finish() const;  // A half-close.
  void reset();
  [[nodiscard]] std::string read(size_t size) const;
  [[nodiscard]] std::string read_datagram() const;
  // All up to the end of the stream. Empty if it ends in a reset.
  [[nodiscard]] std::optional<std::string> read_rest() const;
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  Descriptor socket_;
};

class Door {
 public:
  explicit Door(service::Address address = on_loopback());

  [[nodiscard]] const service::Address& address() const { return address_; }
  [[nodiscard]] Wire accept() const;
  [[nodiscard]] int fd() const { return socket_.get(); }

 private:
  service::Address address_;
  Descriptor socket_;
};

// Whether a connection to the address is refused, or reset.
[[nodiscard]] bool turns_away(const service::Address& address);
[[nodiscard]] bool is_listening(const service::Address& address);

}  // namespace keelson::test
