#include "controllers/service/services.h"

#include "controllers/process/processes.h"
#include "controllers/service/parts.h"
#include "store/checksum.h"

namespace keelson::service {
namespace {

constexpr int default_dns_port = 8053;

// From 127.128.0.1 up, where nothing else is usual.
Address default_dns_address(const std::filesystem::path& data_dir) {
  std::error_code ignored;
  const std::filesystem::path directory = std::filesystem::absolute(data_dir, ignored) / "";
  const uint64_t hash = checksum(directory.lexically_normal().native());
  const std::string host =
      fmt::format("127.{}.{}.{}", 128 + hash % 127, (hash >> 16) % 256, 1 + (hash >> 32) % 254);
  return *Address::parse(host, default_dns_port);
}

Result<Address> parse_dns_address(const std::string& text) {
  const auto endpoint = net::Endpoint::parse("http://" + text);
  if (endpoint && endpoint->port != 0 && endpoint->authority() == text) {
    if (const auto address = Address::parse(endpoint->host, endpoint->port)) return *address;
  }
  return fail(Code::invalid_argument,
              "cannot serve DNS on '{}': give an IP address and a port, as in 127.0.0.153:53",
              text);
}

Result<Host> describe_host(const ServiceOptions& options, const std::filesystem::path& data_dir,
                           const process::Processes& processes) {
  const std::optional<Address> proxy = Address::parse(options.address);
  if (!proxy) {
    return fail(Code::invalid_argument,
                "cannot serve Services on '{}': give an IP address with no port, as in 127.0.0.1",
                options.address);
  }
  KEELSON_LET(dns, options.dns_listen.empty() ? default_dns_address(data_dir)
                                              : parse_dns_address(options.dns_listen));
  const Address loopback = *Address::parse(loopback_host);
  return Host{.node = processes.node_name(),
              .node_address = Address::parse(processes.facts().address).value_or(loopback),
              .default_address = *proxy,
              .dns_address = dns};
}

}  // namespace

Result<Services> open_services(const ServiceOptions& options, const std::filesystem::path& data_dir,
                               process::Processes& processes) {
  KEELSON_LET(host, describe_host(options, data_dir, processes));
  const Address& dns = host.dns_address;
  const Address to_ask = dns.is_wildcard() ? *Address::parse(loopback_host, dns.port()) : dns;
  processes.set_variable("KEELSON_DNS", to_ask.endpoint().authority());

  const auto gateway = std::make_shared<Gateway>(std::move(host));
  processes.set_departures(make_departures(gateway));
  return Services{make_controller(gateway), make_gateway_controller(gateway)};
}

}  // namespace keelson::service
