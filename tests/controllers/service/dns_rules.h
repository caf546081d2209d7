// tests/controllers/service/dns_rules.h: what must hold of the reply to any bytes at all.
#pragma once
#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include "controllers/service/dns_answer.h"

// Or ldns defines `bool` as a macro.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

namespace keelson::test {

using DnsPacket = std::unique_ptr<ldns_pkt, void (*)(ldns_pkt*)>;

// Null if it is malformed.
inline DnsPacket parse_dns(std::string_view wire) {
  ldns_pkt* packet = nullptr;
  const auto* bytes = reinterpret_cast<const uint8_t*>(wire.data());
  if (ldns_wire2pkt(&packet, bytes, wire.size()) != LDNS_STATUS_OK) packet = nullptr;
  return {packet, ldns_pkt_free};
}

// Empty if none is broken.
inline std::string broken_dns_rule(std::string_view query, const std::optional<std::string>& wire,
                                   service::Transport transport) {
  const bool is_query = query.size() >= LDNS_HEADER_SIZE && (query[2] & LDNS_QR_MASK) == 0;
  if (wire.has_value() != is_query) return "queries are answered, and nothing else is";
  if (!wire) return {};
  const DnsPacket reply = parse_dns(*wire);
  if (!reply || !ldns_pkt_qr(reply.get())) return "a reply is well formed";
  if (wire->compare(0, 2, query, 0, 2) != 0) return "the id is echoed";
  if (ldns_pkt_rd(reply.get()) != ((query[2] & LDNS_RD_MASK) != 0)) return "RD is echoed";
  if (ldns_pkt_ra(reply.get())) return "no recursion is offered";

  const ldns_pkt_rcode code = ldns_pkt_get_rcode(reply.get());
  if (code == LDNS_RCODE_FORMERR || code == LDNS_RCODE_NOTIMPL) {
    return ldns_pkt_ancount(reply.get()) == 0 ? "" : "a refusal has no answer";
  }
  const DnsPacket asked = parse_dns(query);
  if (!asked ||
      ldns_rr_list_compare(ldns_pkt_question(asked.get()), ldns_pkt_question(reply.get())) != 0) {
    return "the question is echoed";
  }
  const size_t limit = transport == service::Transport::tcp
                           ? UINT16_MAX
                           : std::clamp<size_t>(ldns_pkt_edns_udp_size(asked.get()), 512, 1232);
  return wire->size() <= limit ? "" : "a reply fits what the client can take";
}

}  // namespace keelson::test
