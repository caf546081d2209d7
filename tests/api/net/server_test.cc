// Listeners, limits on connections, and stopping.
#include <filesystem>
#include <thread>

#include "api/net/pipe.h"
#include "tests/api/net/harness.h"
#include "tests/support/scratch.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;

void tell_ownership(const ExchangePtr& exchange) {
  exchange->respond({.body = exchange->request().peer->is_owner ? "owner" : "stranger"});
}

std::string body_from(const Endpoint& endpoint) {
  return must(must(HttpClient::create(endpoint))->send({})).body;
}

TEST(Listener, a_unix_socket_at_a_long_path_is_private_and_removed_at_the_end) {
  const test::ScratchDir scratch;
  const auto path = scratch / std::string(150, 'd') / "keelson.sock";
  std::filesystem::create_directory(path.parent_path());
  TestServer server(tell_ownership);
  const Endpoint socket = must(server.server.listen({.unix_path = path}, tell_ownership));
  EXPECT_EQ(body_from(socket), "owner");
  EXPECT_EQ(body_from(server.endpoint), "stranger");
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
  server.server.stop();
  EXPECT_FALSE(std::filesystem::exists(path));
}

TEST(Listener, replaces_only_a_dead_socket) {
  const test::ScratchDir scratch;
  Endpoint socket{.unix_path = scratch / "s"};
  (void)must(bind_socket(socket));
  ASSERT_TRUE(std::filesystem::exists(socket.unix_path));
  TestServer server(echo_body);
  must(server.server.listen(socket, tell_ownership));
  EXPECT_EQ(code_of(Listener::bind(socket)), Code::in_use);
  EXPECT_EQ(body_from(socket), "owner");

  const auto file = test::write_file(scratch / "file", "precious");
  EXPECT_EQ(code_of(Listener::bind({.unix_path = file})), Code::already_exists);
  EXPECT_EQ(test::read_file(file), "precious");
}

TEST(Listener, has_its_port_before_it_takes_connections) {
  TestServer server(echo_body);
  Listener listener = must(Listener::bind(any_port()));
  const Endpoint endpoint = listener.endpoint();
  EXPECT_EQ(code_of(must(HttpClient::create(endpoint))->send({})), Code::unavailable);
  must(server.server.serve(std::move(listener), tell_ownership));
  EXPECT_EQ(body_from(endpoint), "stranger");
  EXPECT_THAT(Listener::bind(endpoint).error().message,
              HasSubstr(endpoint.url() + ": Address already in use"));
}

TEST(Server, never_serves_a_tls_address_in_the_clear) {
  TestServer server(echo_body);
  EXPECT_EQ(code_of(server.server.listen(any_port(true), echo_body)), Code::invalid_argument);
}

TEST(Server, drops_a_client_that_never_finishes_its_greeting) {
  const TestServer server(echo_body, {.handshake_timeout = 200ms});
  for (const char* start : {"", "GET / HTTP/1.1\r\nhost: a", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
                            "GET / HTTP/1.1\r\n\r\nGET / HT"}) {
    RawClient client(server.endpoint);
    client.send(start);
    EXPECT_NO_THROW((void)client.read_until_closed()) << start;
  }
}

TEST(Server, drops_an_idle_connection_but_not_a_waiting_one) {
  Parked parked;
  const TestServer server(parked.handler(), {.idle_timeout = 50ms});
  RawClient client(server.endpoint);
  client.send("GET / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\n\r\n");
  parked.at(0)->respond({});
  std::this_thread::sleep_for(200ms);
  parked.at(1)->respond({.body = "late"});
  EXPECT_THAT(client.read_until_closed(), EndsWith("late"));
}

TEST(Server, at_its_limit_an_idle_connection_makes_room_and_a_busy_one_does_not) {
  const test::ScratchDir scratch;
  Parked parked;
  TestServer server(parked.handler(), {.max_connections = 2});
  RawClient first(server.endpoint);
  first.send("GET / HTTP/1.1\r\n\r\n");
  (void)parked.at(0);
  RawClient idle(server.endpoint);
  RawClient second(server.endpoint);
  second.send("GET / HTTP/1.1\r\n\r\n");
  EXPECT_EQ(idle.read_until_closed(), "");
  (void)parked.at(1);
  EXPECT_EQ(RawClient(server.endpoint).read_until_closed(), "");
  EXPECT_EQ(body_from(must(server.server.listen({.unix_path = scratch / "s"}, tell_ownership))),
            "owner");
  parked.at(0)->respond({.body = "served"});
  EXPECT_THAT(first.read_through("served"), StartsWith("HTTP/1.1 200"));
}

// etcd-io/etcd#8224
TEST(Server, stops_without_waiting_for_streams_and_answers_what_is_under_way) {
  struct Farewell final : BodySource {
    Pull pull(std::string& /*out*/) override { return Pull::idle; }
    Pull stop(std::string& out) override {
      out += "goodbye";
      return Pull::done;
    }
  };
  Parked parked;
  TestServer server(parked.handler());
  std::vector<RawClient> clients;
  for (std::size_t i = 0; i < 3; ++i) {
    clients.emplace_back(server.endpoint).send("GET / HTTP/1.1\r\n\r\n");
    (void)parked.at(i);
  }
  parked.at(0)->respond({}, std::make_shared<Farewell>());
  const auto download = respond_piped(parked.at(1), {.body = "half"});

  const std::jthread stopper([&] { server.server.stop(patience); });
  EXPECT_THAT(clients[0].read_until_closed(), EndsWith("goodbye\r\n0\r\n\r\n"));
  EXPECT_THAT(clients[1].read_until_closed(), EndsWith("half\r\n")) << "visibly cut short";
  parked.at(2)->respond({.body = "committed"});
  EXPECT_THAT(clients[2].read_until_closed(), EndsWith("connection: close\r\n\r\ncommitted"));
}

TEST(Server, an_exchange_may_outlive_it) {
  Parked parked;
  int notices = 0;
  {
    TestServer server(parked.handler());
    RawClient client(server.endpoint);
    client.send("GET / HTTP/1.1\r\n\r\n");
    parked.at(0)->on_close([&] { ++notices; });
    server.server.stop(1ms);
    EXPECT_EQ(notices, 1);
  }
  EXPECT_TRUE(parked.at(0)->closed());
  EXPECT_FALSE(respond_piped(parked.at(0), {})->write("late"));
}

TEST(UnwantedBody, is_dropped_while_the_reply_waits_to_be_read) {
  // Each is more than the sockets can hold.
  const std::string bytes(32 * mebibyte, 'x');
  TestServer server([&](const ExchangePtr& exchange) { exchange->respond({.body = bytes}); });
  RawClient client(server.endpoint);
  client.send(
      fmt::format("POST / HTTP/1.1\r\nhost: h\r\ncontent-length: {}\r\n\r\n", bytes.size()));
  client.send(bytes);
  EXPECT_THAT(client.read_through("\r\n"), HasSubstr("200"));
}

}  // namespace
}  // namespace keelson::net
