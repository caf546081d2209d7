#include <gmock/gmock.h>

#include <random>
#include <set>

#include "controllers/service/dns_answer.h"
#include "controllers/service/dns_server.h"
#include "controllers/service/routing.h"
#include "tests/controllers/service/dns_rules.h"
#include "tests/controllers/service/sockets.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

using service::Transport;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::StartsWith;
using testing::UnorderedElementsAre;

constexpr const char* web_name = "web.default.keelson.internal";
constexpr const char* web_srv = "_http._tcp.web.default.keelson.internal";

std::string query_for(const std::string& name, ldns_rr_type type,
                      const std::function<void(ldns_pkt*)>& adjust = {}) {
  ldns_pkt* packet = nullptr;
  ldns_pkt_query_new_frm_str(&packet, name.c_str(), type, LDNS_RR_CLASS_IN, LDNS_RD);
  ldns_pkt_set_id(packet, 0x1234);
  if (adjust) adjust(packet);
  uint8_t* bytes = nullptr;
  size_t size = 0;
  ldns_pkt2wire(&bytes, packet, &size);
  std::string wire(reinterpret_cast<char*>(bytes), size);
  std::free(bytes);
  ldns_pkt_free(packet);
  return wire;
}

auto offering(uint16_t size) {
  return [size](ldns_pkt* packet) { ldns_pkt_set_edns_udp_size(packet, size); };
}

// Each as a line of a zone file, with single spaces.
std::vector<std::string> lines_of_records(const ldns_rr_list* records) {
  std::vector<std::string> lines(ldns_rr_list_rr_count(records));
  for (size_t i = 0; i < lines.size(); ++i) {
    char* text = ldns_rr2str(ldns_rr_list_rr(records, i));
    lines[i] = text;
    std::free(text);
    lines[i].pop_back();
    std::ranges::replace(lines[i], '\t', ' ');
  }
  return lines;
}

std::vector<std::string> answers_in(const DnsPacket& reply) {
  return lines_of_records(ldns_pkt_answer(reply.get()));
}

std::string framed(const std::string& message) {
  return std::string{static_cast<char>(message.size() >> 8), static_cast<char>(message.size())} +
         message;
}

DnsPacket read_framed(const Wire& wire) {
  const std::string length = wire.read(2);
  return parse_dns(wire.read(ldns_read_uint16(length.c_str())));
}

class DnsTest : public testing::Test {
 protected:
  DnsTest() { publish({replica(0)}); }

  static service::Replica replica(int number, bool ready = true) {
    return {.name = fmt::format("web-{}", number),
            .node = "there",
            .address = fmt::format("192.0.{}.{}", 2 + number / 250, 1 + number % 250),
            .ready = ready,
            .ports = {{"http", 8000 + number}}};
  }

  void publish(std::vector<service::Replica> replicas) {
    service::ServiceObject web("web");
    web.metadata.ns = "default";
    web.status.replicas = std::move(replicas);
    zone.replace(web_name, routing_for(web, {.node = "here", .node_address = on_loopback()}).names);
  }

  void publish_many(int count) {
    std::vector<service::Replica> replicas;
    replicas.reserve(count);
    for (int i = 0; i < count; ++i) replicas.push_back(replica(i));
    publish(std::move(replicas));
  }

  DnsPacket send(const std::string& query, Transport transport = Transport::udp, size_t turn = 0) {
    const std::optional<std::string> reply = answer_query(zone, query, transport, turn);
    EXPECT_EQ(broken_dns_rule(query, reply, transport), "");
    return parse_dns(reply.value());
  }
  DnsPacket ask(const std::string& name, ldns_rr_type type = LDNS_RR_TYPE_A) {
    return send(query_for(name, type));
  }
  ldns_pkt_rcode code_for(const std::string& query) {
    return ldns_pkt_get_rcode(send(query).get());
  }

  void expect_nothing(const std::string& name, ldns_rr_type type, ldns_pkt_rcode code) {
    SCOPED_TRACE(name);
    const DnsPacket reply = ask(name, type);
    EXPECT_EQ(ldns_pkt_get_rcode(reply.get()), code);
    EXPECT_TRUE(ldns_pkt_aa(reply.get()));
    EXPECT_THAT(answers_in(reply), IsEmpty());
    EXPECT_THAT(lines_of_records(ldns_pkt_authority(reply.get())),
                ElementsAre(StartsWith("keelson.internal. 1 IN SOA ")));
  }

  service::Zone zone{service::service_domain};
};

TEST_F(DnsTest, a_name_with_only_ipv4_has_no_aaaa_data_and_still_exists) {
  expect_nothing(web_name, LDNS_RR_TYPE_AAAA, LDNS_RCODE_NOERROR);
  EXPECT_THAT(answers_in(ask(web_name)),
              ElementsAre("web.default.keelson.internal. 1 IN A 192.0.2.1"));
  expect_nothing("nope.default.keelson.internal", LDNS_RR_TYPE_A, LDNS_RCODE_NXDOMAIN);
}

TEST_F(DnsTest, other_types_and_names_with_only_descendants_have_no_data) {
  for (const ldns_rr_type type : {LDNS_RR_TYPE_MX, LDNS_RR_TYPE_HTTPS, LDNS_RR_TYPE_SRV}) {
    expect_nothing(web_name, type, LDNS_RCODE_NOERROR);
  }
  for (const char* name :
       {"keelson.internal", "default.keelson.internal", "_tcp.web.default.keelson.internal"}) {
    expect_nothing(name, LDNS_RR_TYPE_A, LDNS_RCODE_NOERROR);
  }
  for (const char* name : {"we.default.keelson.internal", "x.web-0.web.default.keelson.internal",
                           "default\\.web.keelson.internal", "_udp.web.default.keelson.internal"}) {
    expect_nothing(name, LDNS_RR_TYPE_A, LDNS_RCODE_NXDOMAIN);
  }
  EXPECT_EQ(answers_in(ask("keelson.internal", LDNS_RR_TYPE_SOA)).size(), 1);
}

TEST_F(DnsTest, only_ready_replicas_stand_behind_the_name_and_each_has_its_own) {
  publish({replica(0), replica(1, false), replica(2)});
  EXPECT_THAT(answers_in(ask(web_name)), UnorderedElementsAre(testing::EndsWith(" 192.0.2.1"),
                                                              testing::EndsWith(" 192.0.2.3")));
  const DnsPacket servers = ask(web_srv, LDNS_RR_TYPE_SRV);
  EXPECT_THAT(answers_in(servers),
              ElementsAre(testing::EndsWith("SRV 0 1 8000 web-0.web.default.keelson.internal."),
                          testing::EndsWith("SRV 0 1 8002 web-2.web.default.keelson.internal.")));
  EXPECT_THAT(lines_of_records(ldns_pkt_additional(servers.get())),
              ElementsAre("web-0.web.default.keelson.internal. 1 IN A 192.0.2.1",
                          "web-2.web.default.keelson.internal. 1 IN A 192.0.2.3"));
  EXPECT_THAT(answers_in(ask("_http._tcp.web-1.web.default.keelson.internal", LDNS_RR_TYPE_SRV)),
              ElementsAre(testing::HasSubstr(" 8001 ")));
  const std::string query = query_for(web_name, LDNS_RR_TYPE_A);
  EXPECT_NE(answers_in(send(query, Transport::udp, 0)), answers_in(send(query, Transport::udp, 1)));

  publish({replica(1, false)});
  expect_nothing(web_name, LDNS_RR_TYPE_A, LDNS_RCODE_NOERROR);
  publish({});
  expect_nothing(web_name, LDNS_RR_TYPE_A, LDNS_RCODE_NXDOMAIN);
}

TEST_F(DnsTest, an_ipv6_replica_has_an_aaaa_record) {
  publish({{.name = "web-0", .address = "2001:db8::1", .ready = true}});
  EXPECT_THAT(answers_in(ask(web_name, LDNS_RR_TYPE_AAAA)),
              ElementsAre(testing::EndsWith("AAAA 2001:db8::1")));
  expect_nothing(web_name, LDNS_RR_TYPE_A, LDNS_RCODE_NOERROR);
}

TEST_F(DnsTest, an_srv_target_is_not_compressed) {
  const auto reply = answer_query(zone, query_for(web_srv, LDNS_RR_TYPE_SRV), Transport::udp);
  EXPECT_THAT(*reply, testing::HasSubstr("\5web-0\3web\7default\7keelson\10internal"));
}

TEST_F(DnsTest, ignores_case_and_echoes_the_question_exactly) {
  const std::string query = query_for("WeB.DEFAULT.keelson.InTeRnAl", LDNS_RR_TYPE_A);
  EXPECT_EQ(answers_in(send(query)).size(), 1);
  EXPECT_THAT(answer_query(zone, query, Transport::udp)->substr(LDNS_HEADER_SIZE),
              StartsWith(query.substr(LDNS_HEADER_SIZE)));
}

TEST_F(DnsTest, refuses_what_is_not_its_own) {
  for (const char* name : {"example.com", "internal", ".", "xkeelson.internal"}) {
    const DnsPacket reply = ask(name);
    EXPECT_EQ(ldns_pkt_get_rcode(reply.get()), LDNS_RCODE_REFUSED) << name;
    EXPECT_FALSE(ldns_pkt_aa(reply.get()));
  }
  EXPECT_EQ(code_for(query_for("keelson.internal", LDNS_RR_TYPE_AXFR)), LDNS_RCODE_REFUSED);
  std::string chaos = query_for(web_name, LDNS_RR_TYPE_A);
  chaos.back() = LDNS_RR_CLASS_CH;
  EXPECT_EQ(code_for(chaos), LDNS_RCODE_REFUSED);
  const auto update = [](ldns_pkt* packet) { ldns_pkt_set_opcode(packet, LDNS_PACKET_UPDATE); };
  EXPECT_EQ(code_for(query_for(web_name, LDNS_RR_TYPE_SOA, update)), LDNS_RCODE_NOTIMPL);
}

TEST_F(DnsTest, never_answers_a_response_and_calls_a_bad_query_malformed) {
  const auto respond = [](ldns_pkt* packet) { ldns_pkt_set_qr(packet, true); };
  EXPECT_FALSE(answer_query(zone, query_for(web_name, LDNS_RR_TYPE_A, respond), Transport::udp));
  EXPECT_FALSE(answer_query(zone, "short", Transport::udp));

  const std::string good = query_for(web_name, LDNS_RR_TYPE_A);
  const auto named = [&](const std::string& name) {
    return good.substr(0, LDNS_HEADER_SIZE) + name + good.substr(good.size() - 4);
  };
  const std::string label = char{63} + std::string(63, 'a');
  std::string two_options = query_for(web_name, LDNS_RR_TYPE_A, offering(1232));
  two_options += two_options.substr(good.size());
  two_options[LDNS_ARCOUNT_OFF + 1] = 2;
  std::string two_signatures = two_options;
  for (const size_t end : {two_options.size() - 11, two_options.size()}) {
    two_signatures[end - 9] = static_cast<char>(LDNS_RR_TYPE_TSIG);
  }
  for (const std::string& bad :
       {named("\xc0\x0c"), named(char{64} + std::string(64, 'a') + '\0'),
        named(fmt::format("{0}{0}{0}{0}", label) + '\0'), good.substr(0, good.size() - 1),
        good.substr(0, LDNS_HEADER_SIZE), good + std::string(service::max_query_bytes, '\0'),
        two_options, two_signatures}) {
    EXPECT_EQ(code_for(bad), LDNS_RCODE_FORMERR) << testing::PrintToString(bad);
  }
}

TEST_F(DnsTest, speaks_edns_only_when_spoken_to_and_only_version_0) {
  EXPECT_FALSE(ldns_pkt_edns(ask(web_name).get()));
  const DnsPacket reply = send(query_for(web_name, LDNS_RR_TYPE_A, offering(4096)));
  EXPECT_EQ(ldns_pkt_edns_udp_size(reply.get()), 1232);

  const DnsPacket badvers = send(query_for(web_name, LDNS_RR_TYPE_A, [](ldns_pkt* packet) {
    ldns_pkt_set_edns_udp_size(packet, 1232);
    ldns_pkt_set_edns_version(packet, 1);
  }));
  EXPECT_EQ(ldns_pkt_edns_extended_rcode(badvers.get()) << 4 | ldns_pkt_get_rcode(badvers.get()),
            16);
  EXPECT_EQ(ldns_pkt_edns_version(badvers.get()), 0);
  EXPECT_THAT(answers_in(badvers), IsEmpty());
}

TEST_F(DnsTest, an_answer_is_whole_or_marked_as_truncated_at_every_size) {
  for (int count = 1; count <= 80; ++count) {
    publish_many(count);
    for (const auto& [name, type] :
         {std::pair(web_name, LDNS_RR_TYPE_A), std::pair(web_srv, LDNS_RR_TYPE_SRV)}) {
      for (const int offer : {0, 100, 700, 4096}) {
        const DnsPacket reply = send(query_for(name, type, offering(static_cast<uint16_t>(offer))));
        EXPECT_EQ(ldns_pkt_ancount(reply.get()), ldns_pkt_tc(reply.get()) ? 0 : count);
      }
    }
  }
  publish_many(40);
  EXPECT_TRUE(ldns_pkt_tc(ask(web_name).get()));
  EXPECT_FALSE(ldns_pkt_tc(send(query_for(web_name, LDNS_RR_TYPE_A, offering(1200))).get()));
}

TEST_F(DnsTest, tcp_holds_a_thousand_servers_and_of_more_a_part_that_moves) {
  const std::string query = query_for(web_srv, LDNS_RR_TYPE_SRV);
  publish_many(1000);
  EXPECT_EQ(ldns_pkt_ancount(send(query, Transport::tcp).get()), 1000);
  publish_many(2000);
  std::set<std::string> seen;
  for (const size_t turn : {0, 1000}) {
    const std::vector<std::string> part = answers_in(send(query, Transport::tcp, turn));
    seen.insert(part.begin(), part.end());
  }
  EXPECT_EQ(seen.size(), 2000);
}

TEST_F(DnsTest, keeps_its_rules_for_damaged_queries) {
  std::mt19937_64 random(seed());
  publish_many(12);
  for (int round = 0; round < 20'000; ++round) {
    std::string query = query_for(web_srv, LDNS_RR_TYPE_SRV, offering(round % 2 == 0 ? 0 : 900));
    for (int i = 0; i <= round % 3; ++i)
      query[random() % query.size()] = static_cast<char>(random());
    if (round % 16 == 0) query.resize(random() % query.size());
    ASSERT_EQ(broken_dns_rule(query, answer_query(zone, query, Transport::udp), Transport::udp), "")
        << testing::PrintToString(query);
  }
}

TEST_F(DnsTest, serves_udp_and_many_queries_on_one_tcp_connection) {
  const auto server = must(service::DnsServer::start(zone, on_loopback()));
  const Wire udp = Wire::to(server->address(), SOCK_DGRAM);
  udp.send("junk");
  udp.send(query_for(web_name, LDNS_RR_TYPE_A));
  EXPECT_EQ(answers_in(parse_dns(udp.read_datagram())).size(), 1);

  std::string queries;
  for (uint16_t id = 0; id < 200; ++id) {
    queries += framed(
        query_for(web_name, LDNS_RR_TYPE_A, [id](ldns_pkt* one) { ldns_pkt_set_id(one, id); }));
  }
  const Wire tcp = Wire::to(server->address());
  tcp.send(queries.substr(0, 1));
  tcp.send(queries.substr(1));
  tcp.finish();
  for (uint16_t id = 0; id < 200; ++id) EXPECT_EQ(ldns_pkt_id(read_framed(tcp).get()), id);
  EXPECT_EQ(tcp.read_rest(), "");
}

TEST_F(DnsTest, idle_connections_are_closed_and_keep_nobody_out) {
  const auto hasty = must(service::DnsServer::start(
      zone, on_loopback(), {.idle_timeout = std::chrono::milliseconds(50)}));
  EXPECT_EQ(Wire::to(hasty->address()).read_rest(), "");

  const auto small = must(service::DnsServer::start(
      zone, on_loopback(), {.max_connections = 1, .idle_timeout = std::chrono::hours(1)}));
  const Wire idle = Wire::to(small->address());
  const Wire asking = Wire::to(small->address());
  asking.send(framed(query_for(web_name, LDNS_RR_TYPE_A)));
  EXPECT_EQ(answers_in(read_framed(asking)).size(), 1);
  EXPECT_EQ(idle.read_rest(), "");
}

}  // namespace
}  // namespace keelson::test
