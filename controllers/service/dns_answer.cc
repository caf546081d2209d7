#include "controllers/service/dns_answer.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <vector>

// Or ldns defines `bool` as a macro.
#define HAVE_STDBOOL_H 1
#include <ldns/ldns.h>

namespace keelson::service {
namespace {

constexpr size_t plain_udp_bytes = 512;
constexpr size_t edns_udp_bytes = 1232;
constexpr size_t tcp_message_bytes = 65535;
// A pointer to the owner, and the type, class, TTL and length.
constexpr size_t record_overhead_bytes = 12;
// A priority, weight and port, and what a name takes beyond its text.
constexpr size_t srv_overhead_bytes = 8;
// The header, the longest question, and an OPT record.
constexpr size_t envelope_bytes = 12 + 259 + 11;
// An OPT record, a signature, and the SOA of a zone transfer.
constexpr int max_query_records = 3;
constexpr uint8_t badvers_upper_bits = 1;
constexpr uint32_t edns_version_bits = 0x00ff0000;
constexpr uint32_t edns_dnssec_flag = 0x8000;

struct FreeLdns {
  void operator()(ldns_pkt* packet) const { ldns_pkt_free(packet); }
  void operator()(ldns_rr* record) const { ldns_rr_free(record); }
};
using Packet = std::unique_ptr<ldns_pkt, FreeLdns>;
using Record = std::unique_ptr<ldns_rr, FreeLdns>;

template <typename T>
T* allocated(T* pointer) {
  if (pointer == nullptr) throw std::bad_alloc();
  return pointer;
}

ldns_rdf* name_field(const std::string& dotted) {
  return allocated(ldns_dname_new_frm_str(dotted.c_str()));
}
ldns_rdf* field_16(int value) {
  return allocated(ldns_native2rdf_int16(LDNS_RDF_TYPE_INT16, static_cast<uint16_t>(value)));
}
ldns_rdf* field_32(uint32_t value) {
  return allocated(ldns_native2rdf_int32(LDNS_RDF_TYPE_INT32, value));
}

ldns_rr_type type_of_address(const Address& address) {
  return address.family() == AF_INET ? LDNS_RR_TYPE_A : LDNS_RR_TYPE_AAAA;
}

// In the form that a Zone takes. A label may hold any byte, and its dots must not end it.
std::string zone_name(const ldns_rdf& name) {
  std::string_view wire(reinterpret_cast<const char*>(ldns_rdf_data(&name)), ldns_rdf_size(&name));
  std::string result;
  while (!wire.empty() && wire.front() != 0) {
    std::string label(wire.substr(1, static_cast<uint8_t>(wire.front())));
    wire.remove_prefix(1 + label.size());
    std::ranges::replace(label, '.', '?');
    result.insert(0, label + '.');
  }
  return absl::AsciiStrToLower(result);
}

// The header is read without ldns, since one that cannot be parsed is answered too.
class Answer {
 public:
  Answer(const Zone& zone, std::span<const uint8_t> message, Transport transport, size_t turn)
      : zone_(zone),
        message_(message),
        transport_(transport),
        turn_(turn),
        limit_(transport == Transport::tcp ? tcp_message_bytes : plain_udp_bytes) {}

  std::string make() {
    const uint8_t* header = message_.data();
    ldns_pkt_set_id(reply_.get(), LDNS_ID_WIRE(header));
    ldns_pkt_set_qr(reply_.get(), true);
    ldns_pkt_set_opcode(reply_.get(), static_cast<ldns_pkt_opcode>(LDNS_OPCODE_WIRE(header)));
    ldns_pkt_set_rd(reply_.get(), LDNS_RD_WIRE(header) != 0);
    ldns_pkt_set_cd(reply_.get(), LDNS_CD_WIRE(header) != 0);
    ldns_pkt_set_rcode(reply_.get(), static_cast<uint8_t>(judge()));

    std::string wire = encode();
    // The addresses of SRV targets are a courtesy, so leaving them out is no truncation.
    if (wire.size() > limit_) wire = without(LDNS_SECTION_ADDITIONAL);
    if (wire.size() <= limit_) return wire;
    ldns_pkt_set_tc(reply_.get(), true);
    clear(LDNS_SECTION_AUTHORITY);
    return without(LDNS_SECTION_ANSWER);
  }

 private:
  ldns_pkt_rcode judge() {
    const bool is_query = LDNS_OPCODE_WIRE(message_.data()) == LDNS_PACKET_QUERY;
    if (!parse()) return is_query ? LDNS_RCODE_FORMERR : LDNS_RCODE_NOTIMPL;
    ldns_pkt_push_rr(reply_.get(), LDNS_SECTION_QUESTION,
                     allocated(ldns_rr_clone(question_.get())));
    if (options_ && !agree_on_edns()) return LDNS_RCODE_NOERROR;
    if (!is_query) return LDNS_RCODE_NOTIMPL;

    const std::string name = zone_name(*ldns_rr_owner(question_.get()));
    const ldns_rr_class rr_class = ldns_rr_get_class(question_.get());
    const ldns_rr_type type = ldns_rr_get_type(question_.get());
    if ((rr_class != LDNS_RR_CLASS_IN && rr_class != LDNS_RR_CLASS_ANY) ||
        type == LDNS_RR_TYPE_AXFR || type == LDNS_RR_TYPE_IXFR || !name.starts_with(zone_.apex())) {
      return LDNS_RCODE_REFUSED;
    }
    return look_up(name);
  }

  // The counts are checked first, since each name may cost ldns a long chain of pointers.
  bool parse() {
    const uint8_t* header = message_.data();
    if (message_.size() > max_query_bytes || LDNS_QDCOUNT(header) != 1 ||
        LDNS_ANCOUNT(header) + LDNS_NSCOUNT(header) + LDNS_ARCOUNT(header) > max_query_records) {
      return false;
    }
    // Record by record, since ldns_wire2pkt leaks the first of two signatures.
    question_ = next_record(LDNS_SECTION_QUESTION);
    if (!question_) return false;
    for (int i = LDNS_ANCOUNT(header) + LDNS_NSCOUNT(header); i > 0; --i) {
      if (!next_record(LDNS_SECTION_ANSWER)) return false;
    }
    for (int i = LDNS_ARCOUNT(header); i > 0; --i) {
      Record record = next_record(LDNS_SECTION_ADDITIONAL);
      if (!record) return false;
      const ldns_rr_type type = ldns_rr_get_type(record.get());
      // A signature comes last, and there is one OPT record at most.
      if ((type == LDNS_RR_TYPE_TSIG && i > 1) || (type == LDNS_RR_TYPE_OPT && options_))
        return false;
      if (type == LDNS_RR_TYPE_OPT) options_ = std::move(record);
    }
    return true;
  }

  Record next_record(ldns_pkt_section section) {
    ldns_rr* record = nullptr;
    const ldns_status status =
        ldns_wire2rr(&record, message_.data(), message_.size(), &parsed_bytes_, section);
    return Record(status == LDNS_STATUS_OK ? record : nullptr);
  }

  // An OPT record has the size that the client can take in place of its class, and its version and
  // flags in place of its TTL.
  bool agree_on_edns() {
    const uint32_t flags = ldns_rr_ttl(options_.get());
    ldns_pkt_set_edns_udp_size(reply_.get(), edns_udp_bytes);
    ldns_pkt_set_edns_do(reply_.get(), (flags & edns_dnssec_flag) != 0);
    if (transport_ == Transport::udp) {
      limit_ =
          std::clamp<size_t>(ldns_rr_get_class(options_.get()), plain_udp_bytes, edns_udp_bytes);
    }
    if ((flags & edns_version_bits) == 0) return true;
    ldns_pkt_set_edns_extended_rcode(reply_.get(), badvers_upper_bits);
    return false;
  }

  ldns_pkt_rcode look_up(const std::string& name) {
    ldns_pkt_set_aa(reply_.get(), true);
    const std::shared_ptr<const Records> records = zone_.find(name);
    if (name == zone_.apex()) {
      if (asks_for(LDNS_RR_TYPE_SOA)) add_soa(LDNS_SECTION_ANSWER);
      if (asks_for(LDNS_RR_TYPE_NS)) {
        add(LDNS_SECTION_ANSWER, asked_name(), LDNS_RR_TYPE_NS, {name_field(zone_.domain())});
      }
    }
    if (records) add_records(*records);
    if (ldns_pkt_ancount(reply_.get()) == 0) add_soa(LDNS_SECTION_AUTHORITY);
    return records ? LDNS_RCODE_NOERROR : LDNS_RCODE_NXDOMAIN;
  }

  // Stops once UDP is sure to be truncated, and before TCP would be: a client has no way to ask
  // for the rest, so it gets another part at each turn.
  void add_records(const Records& records) {
    const size_t room = transport_ == Transport::tcp ? limit_ - envelope_bytes : 2 * limit_;
    size_t used = 0;
    for (size_t i = 0; i < records.addresses.size(); ++i) {
      const Address& address = records.addresses[(i + turn_) % records.addresses.size()];
      if (!asks_for(type_of_address(address))) continue;
      used += record_overhead_bytes + address.host_bytes().size();
      if (used > room) return;
      add_address(LDNS_SECTION_ANSWER, asked_name(), address);
    }
    if (!asks_for(LDNS_RR_TYPE_SRV)) return;
    for (size_t i = 0; i < records.servers.size(); ++i) {
      const auto& [target, address] = records.servers[(i + turn_) % records.servers.size()];
      used += record_overhead_bytes + srv_overhead_bytes + target.size();
      if (used > room) return;
      add(LDNS_SECTION_ANSWER, asked_name(), LDNS_RR_TYPE_SRV,
          {field_16(0), field_16(1), field_16(address.port()), name_field(target)});
      add_address(LDNS_SECTION_ADDITIONAL, name_field(target), address);
    }
  }

  [[nodiscard]] bool asks_for(ldns_rr_type type) const {
    const ldns_rr_type asked = ldns_rr_get_type(question_.get());
    return asked == type || asked == LDNS_RR_TYPE_ANY;
  }
  [[nodiscard]] ldns_rdf* asked_name() const {
    return allocated(ldns_rdf_clone(ldns_rr_owner(question_.get())));
  }

  // Nothing copies this zone, so only the last field matters: how long an absence may be cached.
  void add_soa(ldns_pkt_section section) {
    constexpr uint32_t hour = 3600;
    add(section, name_field(zone_.domain()), LDNS_RR_TYPE_SOA,
        {name_field(zone_.domain()), name_field("nobody.invalid"), field_32(1), field_32(hour),
         field_32(hour), field_32(hour), field_32(dns_ttl_seconds)});
  }

  void add_address(ldns_pkt_section section, ldns_rdf* owner, const Address& address) {
    const std::string_view bytes = address.host_bytes();
    const ldns_rdf_type type = address.family() == AF_INET ? LDNS_RDF_TYPE_A : LDNS_RDF_TYPE_AAAA;
    add(section, owner, type_of_address(address),
        {allocated(ldns_rdf_new_frm_data(type, bytes.size(), bytes.data()))});
  }

  // The reply takes over the owner and the fields.
  void add(ldns_pkt_section section, ldns_rdf* owner, ldns_rr_type type,
           std::initializer_list<ldns_rdf*> fields) {
    ldns_rr* record = allocated(ldns_rr_new());
    ldns_rr_set_owner(record, owner);
    ldns_rr_set_type(record, type);
    ldns_rr_set_ttl(record, dns_ttl_seconds);
    for (ldns_rdf* field : fields) ldns_rr_push_rdf(record, field);
    ldns_pkt_push_rr(reply_.get(), section, record);
  }

  void clear(ldns_pkt_section section) {
    ldns_rr_list* records = section == LDNS_SECTION_ANSWER      ? ldns_pkt_answer(reply_.get())
                            : section == LDNS_SECTION_AUTHORITY ? ldns_pkt_authority(reply_.get())
                                                                : ldns_pkt_additional(reply_.get());
    while (ldns_rr* record = ldns_rr_list_pop_rr(records)) ldns_rr_free(record);
    ldns_pkt_set_section_count(reply_.get(), section, 0);
  }

  std::string without(ldns_pkt_section section) {
    clear(section);
    return encode();
  }

  [[nodiscard]] std::string encode() const {
    uint8_t* bytes = nullptr;
    size_t size = 0;
    if (ldns_pkt2wire(&bytes, reply_.get(), &size) != LDNS_STATUS_OK) throw std::bad_alloc();
    const std::unique_ptr<uint8_t, void (*)(void*)> owner(bytes, std::free);
    return {reinterpret_cast<const char*>(bytes), size};
  }

  const Zone& zone_;
  const std::span<const uint8_t> message_;
  const Transport transport_;
  const size_t turn_;
  size_t limit_;
  size_t parsed_bytes_ = LDNS_HEADER_SIZE;
  Record question_;
  Record options_;
  const Packet reply_{allocated(ldns_pkt_new())};
};

}  // namespace

std::optional<std::string> answer_query(const Zone& zone, std::string_view message,
                                        Transport transport, size_t turn) {
  const std::span bytes(reinterpret_cast<const uint8_t*>(message.data()), message.size());
  // Two servers that answered responses would keep each other busy for ever.
  if (bytes.size() < LDNS_HEADER_SIZE || LDNS_QR_WIRE(bytes.data()) != 0) return std::nullopt;
  return Answer(zone, bytes, transport, turn).make();
}

}  // namespace keelson::service
