#include "tools/service/flags.h"

#include <CLI/CLI.hpp>

namespace keelson::cli {

void add_service_flags(CLI::App& command, service::ServiceOptions& options) {
  command
      .add_option("--dns-listen", options.dns_listen,
                  "Where to answer for Services' names; by default a loopback address of its own")
      ->type_name("ADDRESS:PORT");
  command
      .add_option("--service-address", options.address,
                  "Where the ports of Services listen, unless a Service names an address")
      ->type_name("ADDRESS")
      ->capture_default_str();
}

}  // namespace keelson::cli
