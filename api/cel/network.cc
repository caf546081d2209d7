// api/cel/network.cc: Kubernetes' libraries of URLs, IP addresses and CIDRs. Their values are held
// as text that is known to parse: a URL as written, an address in its canonical form.
#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "api/cel/functions.h"
#include "api/cel/text.h"

namespace keelson::cel {
namespace {

Value to_url(Run& run, Args args) {
  if (parse_url(args[0].text())) return borrowed(args[0].text(), Kind::url);
  return run.fail(fmt::format(
      "URL parse error during conversion from string: parse {}: invalid URI for request",
      quote(args[0].text())));
}

template <std::string_view Url::* Part>
Value url_part(Run& /*run*/, Args args) {
  return borrowed((*parse_url(args[0].text())).*Part);
}

Value url_scheme(Run& run, Args args) {
  return run.keep(absl::AsciiStrToLower(std::string(parse_url(args[0].text())->scheme)));
}

Value escaped_path(Run& run, Args args) {
  static constexpr std::string_view kept = "-._~!$&'()*+,;=:@[]/%";
  const std::string_view path = parse_url(args[0].text())->path;
  std::string escaped;
  for (const char c : path) {
    if (absl::ascii_isalnum(c) || kept.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return run.keep(escaped);
}

std::string query_text(absl::string_view escaped) {
  std::string text;
  for (std::size_t i = 0; i < escaped.size(); ++i) {
    if (escaped[i] == '%' && i + 2 < escaped.size() && absl::ascii_isxdigit(escaped[i + 1]) &&
        absl::ascii_isxdigit(escaped[i + 2])) {
      text += static_cast<char>(std::stoi(std::string(escaped.substr(i + 1, 2)), nullptr, 16));
      i += 2;
    } else {
      text += escaped[i] == '+' ? ' ' : escaped[i];
    }
  }
  return text;
}

Value url_query(Run& run, Args args) {
  const std::string query(parse_url(args[0].text())->query);
  std::map<std::string, std::vector<Value>> values;
  for (const absl::string_view pair : absl::StrSplit(query, '&', absl::SkipEmpty())) {
    const std::size_t end = std::min(pair.find('='), pair.size());
    const std::string value = query_text(pair.substr(std::min(end + 1, pair.size())));
    if (!run.charge(1)) return too_costly();
    values[query_text(pair.substr(0, end))].push_back(run.keep(value));
  }
  std::vector<Value> entries;
  for (const auto& [name, list] : values) {
    entries.insert(entries.end(), {run.keep(name), run.keep(list, Kind::list)});
  }
  return run.keep(entries, Kind::map);
}

bool same_prefix(const Address& a, const Address& b, int bits) {
  for (int bit = 0; bit < bits; ++bit) {
    const auto byte = static_cast<std::size_t>(bit / 8);
    if (((a.bytes.at(byte) ^ b.bytes.at(byte)) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return a.bits == b.bits;
}

bool network_covers(const Address& network, const Address& inner) {
  return network.prefix_bits <= inner.prefix_bits &&
         same_prefix(network, inner, network.prefix_bits);
}

bool within(const Address& address, std::initializer_list<std::string_view> networks) {
  return std::ranges::any_of(networks, [&](std::string_view network) {
    return network_covers(*parse_cidr(network), address);
  });
}

// IPv4 addresses in IPv6 form are refused, since programs disagree on what they mean.
std::optional<Address> read_address(std::string_view text, Kind kind) {
  const auto address = kind == Kind::ip ? parse_ip(text) : parse_cidr(text);
  return address && !same_prefix(*address, *parse_ip("::ffff:0:0"), 96) ? address : std::nullopt;
}

Address address_of(const Value& value) {
  return *(value.kind == Kind::ip ? parse_ip(value.text()) : parse_cidr(value.text()));
}

Value keep_address(Run& run, const Address& address, Kind kind) {
  const std::string suffix = kind == Kind::cidr ? fmt::format("/{}", address.prefix_bits) : "";
  return run.keep(format_ip(address) + suffix, kind);
}

template <Kind Wanted>
Value to_address(Run& run, Args args) {
  if (const auto address = read_address(args[0].text(), Wanted))
    return keep_address(run, *address, Wanted);
  return run.fail(fmt::format("{} {} parse error during conversion from string",
                              Wanted == Kind::ip ? "IP Address" : "network address",
                              quote(args[0].text())));
}

template <Kind Wanted>
Value is_address(Run& /*run*/, Args args) {
  return boolean(read_address(args[0].text(), Wanted).has_value());
}

template <Kind Inner>
Value network_contains(Run& run, Args args) {
  const Value inner = args[1].kind == Inner ? args[1] : to_address<Inner>(run, args.subspan(1));
  return inner.failed() ? inner : boolean(network_covers(address_of(args[0]), address_of(inner)));
}

Value is_canonical(Run& run, Args args) {
  const Value address = to_address<Kind::ip>(run, args);
  return address.failed() ? address : boolean(address.text() == args[0].text());
}

Value masked(Run& run, Args args) {
  Address network = address_of(args[0]);
  for (int bit = network.prefix_bits; bit < network.bits; ++bit) {
    network.bytes.at(static_cast<std::size_t>(bit / 8)) &=
        static_cast<std::uint8_t>(~(0x80 >> (bit % 8)));
  }
  return keep_address(run, network, Kind::cidr);
}

Value is_global_unicast(Run& /*run*/, Args args) {
  return boolean(!within(address_of(args[0]),
                         {"0.0.0.0/32", "255.255.255.255/32", "127.0.0.0/8", "224.0.0.0/4",
                          "169.254.0.0/16", "::/127", "ff00::/8", "fe80::/10"}));
}

Value is_link_local_multicast(Run& /*run*/, Args args) {
  Address address = address_of(args[0]);
  if (address.bits == 128) address.bytes[1] &= 0x0FU;  // the flags do not matter
  return boolean(within(address, {"224.0.0.0/24", "ff02::/16"}));
}

}  // namespace

Definitions network_functions() {
  return {
      {"url(string) URL", to_url},
      {"isURL(string) bool",
       [](Run&, Args a) { return boolean(parse_url(a[0].text()).has_value()); }},
      {"URL.getScheme() string", url_scheme},
      {"URL.getHost() string", url_part<&Url::host>},
      {"URL.getHostname() string", url_part<&Url::hostname>},
      {"URL.getPort() string", url_part<&Url::port>},
      {"URL.getEscapedPath() string", escaped_path},
      {"URL.getQuery() map<string, list<string>>", url_query},

      {"ip(string) IP", to_address<Kind::ip>},
      {"isIP(string) bool", is_address<Kind::ip>},
      {"ip:isCanonical(string) bool", is_canonical},
      {"IP.family() int",
       [](Run&, Args a) { return integer(address_of(a[0]).bits == 32 ? 4 : 6); }},
      {"IP.isUnspecified() bool",
       [](Run&, Args a) { return boolean(within(address_of(a[0]), {"0.0.0.0/32", "::/128"})); }},
      {"IP.isLoopback() bool",
       [](Run&, Args a) { return boolean(within(address_of(a[0]), {"127.0.0.0/8", "::1/128"})); }},
      {"IP.isLinkLocalUnicast() bool",
       [](Run&, Args a) {
         return boolean(within(address_of(a[0]), {"169.254.0.0/16", "fe80::/10"}));
       }},
      {"IP.isLinkLocalMulticast() bool", is_link_local_multicast},
      {"IP.isGlobalUnicast() bool", is_global_unicast},

      {"cidr(string) CIDR", to_address<Kind::cidr>},
      {"isCIDR(string) bool", is_address<Kind::cidr>},
      {"CIDR.containsIP(string) bool", network_contains<Kind::ip>},
      {"CIDR.containsIP(IP) bool", network_contains<Kind::ip>},
      {"CIDR.containsCIDR(string) bool", network_contains<Kind::cidr>},
      {"CIDR.containsCIDR(CIDR) bool", network_contains<Kind::cidr>},
      {"CIDR.ip() IP",
       [](Run& run, Args a) { return keep_address(run, address_of(a[0]), Kind::ip); }},
      {"CIDR.prefixLength() int",
       [](Run&, Args a) { return integer(address_of(a[0]).prefix_bits); }},
      {"CIDR.masked() CIDR", masked},
  };
}

}  // namespace keelson::cel
