// Any message is ignored, or gets a well-formed reply that fits its transport.
#include <cstdint>

#include "store/result.h"
#include "tests/controllers/service/dns_rules.h"

namespace {

// Its names are short, so that the fuzzer finds them.
const keelson::service::Zone& crowded_zone() {
  using keelson::service::Address;
  static keelson::service::Zone zone("k");
  keelson::service::Names names;
  if (zone.find("k.a.")) return zone;
  for (int i = 0; i < 40; ++i) {
    const Address address = *Address::parse(fmt::format("192.0.2.{}", i), 8000 + i);
    names["a.k"].addresses.push_back(address);
    if (i < 8) names["s.a.k"].servers.push_back({fmt::format("r{}.a.k", i), address});
  }
  names["6.a.k"].addresses.push_back(*Address::parse("2001:db8::1"));
  zone.replace("a.k", std::move(names));
  return zone;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using keelson::service::Transport;
  const std::string_view query(reinterpret_cast<const char*>(data), size);
  for (const Transport transport : {Transport::udp, Transport::tcp}) {
    const auto reply = answer_query(crowded_zone(), query, transport, size);
    const std::string broken = keelson::test::broken_dns_rule(query, reply, transport);
    keelson::invariant(broken.empty(), broken);
  }
  return 0;
}
