// controllers/service/options.h: where one machine serves Services.
#pragma once
#include <string>

namespace keelson::service {

struct ServiceOptions {
  // "ADDRESS:PORT". Empty: port 8053 of a loopback address that follows from the data directory,
  // so that it outlasts a restart and two servers do not meet.
  std::string dns_listen = {};
  // Where the proxy listens for a Service that names no address.
  std::string address = "127.0.0.1";
};

}  // namespace keelson::service
