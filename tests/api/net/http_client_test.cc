// The blocking client, and WebSockets at both ends.
#include <future>
#include <thread>

#include "api/net/pipe.h"
#include "api/net/websocket.h"
#include "tests/api/net/harness.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

void tell_connection(const ExchangePtr& exchange) {
  exchange->respond({.body = std::to_string(exchange->request().peer->connection_id)});
}

TEST(HttpClient, reuses_its_connection_until_the_server_closes_it) {
  auto server = std::make_unique<TestServer>(tell_connection);
  const auto client = server->client();
  EXPECT_EQ(must(client->send({})).body, "1");
  EXPECT_EQ(must(client->send({.method = "HEAD"})).body, "");
  EXPECT_EQ(must(client->send({.method = "POST"})).body, "1");
  const Endpoint endpoint = server->endpoint;
  server = std::make_unique<TestServer>(echo_body);
  must(server->server.listen(endpoint, echo_body));
  EXPECT_EQ(must(client->send({.method = "POST", .body = "again"})).body, "again");
}

TEST(HttpClient, repeats_a_read_but_never_a_write) {
  std::atomic<int> requests = 0;
  const TestServer server([&](const ExchangePtr& exchange) {
    ++requests % 2 == 0 ? exchange->abort() : exchange->respond({});
  });
  const auto client = server.client();
  must(client->send({}));
  EXPECT_TRUE(client->send({}));
  EXPECT_EQ(requests, 3);
  EXPECT_EQ(code_of(client->send({.method = "POST"})), Code::unavailable);
  EXPECT_EQ(requests, 4);
}

TEST(HttpClient, threads_get_their_own_replies) {
  const TestServer server(echo_body);
  const auto client = server.client();
  std::vector<std::jthread> threads(6);
  for (std::size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::jthread([&, t] {
      for (int i = 0; i < 50; ++i) {
        const std::string body = fmt::format("{}:{}", t, i);
        EXPECT_EQ(client->send({.method = "PUT", .body = body}).value_or(Response{}).body, body);
      }
    });
  }
}

TEST(HttpClient, a_request_overrides_the_standing_headers_and_cannot_forge_others) {
  const TestServer server([](const ExchangePtr& exchange) {
    exchange->respond({.body = std::string(exchange->request().headers.get("token"))});
  });
  const auto client = server.client({.headers = {{"token", "usual"}}});
  EXPECT_EQ(must(client->send({})).body, "usual");
  EXPECT_EQ(must(client->send({.headers = {{"Token", "special"}}})).body, "special");
  EXPECT_EQ(code_of(client->send({.target = "/ HTTP/1.1\r\ntoken: forged\r\nx:"})),
            Code::invalid_argument);
}

TEST(HttpClient, reads_lines_as_they_come_and_tells_a_cut_from_an_end) {
  std::shared_ptr<Pipe> pipe;
  TestServer server([&](const ExchangePtr& exchange) { pipe = respond_piped(exchange, {}); });
  for (const bool whole : {true, false}) {
    const auto stream = must(server.client()->open({}));
    server.loop.run_and_wait([] {});
    ASSERT_TRUE(pipe->write("one\n\ntw"));
    EXPECT_EQ(must(stream->read_line()), "one");
    EXPECT_EQ(must(stream->read_line()), "");
    EXPECT_EQ(code_of(stream->read_line(10ms)), Code::timeout);
    ASSERT_TRUE(pipe->write("o\nrest"));
    whole ? pipe->finish() : pipe->fail();
    EXPECT_EQ(must(stream->read_line()), "two");
    if (whole) {
      EXPECT_EQ(must(stream->read_line()), "rest");
      EXPECT_EQ(must(stream->read()), std::nullopt);
    } else {
      EXPECT_EQ(code_of(stream->read_line()), Code::unavailable);
    }
  }
}

TEST(HttpClient, a_wait_ends_on_timeout_stop_or_cancel) {
  Parked parked;
  const TestServer server(parked.handler());
  const auto client = server.client();
  std::stop_source stop;
  auto stopped = std::async(
      [&] { return code_of(client->send({.method = "PUT", .stop = stop.get_token()})); });
  const ExchangePtr first = parked.at(0);
  stop.request_stop();
  EXPECT_EQ(stopped.get(), Code::cancelled);
  EXPECT_TRUE(eventually([&] { return first->closed(); }));

  auto opening = std::async([&] { return must(client->open({})); });
  const auto pipe = respond_piped(parked.at(1), {});
  const auto stream = opening.get();
  auto cancelled = std::async([&] { return code_of(stream->read()); });
  stream->cancel();
  EXPECT_EQ(cancelled.get(), Code::cancelled);
  EXPECT_EQ(code_of(client->send({.timeout = 200ms})), Code::timeout);
}

TEST(HttpClient, refuses_a_reply_past_its_limit) {
  const TestServer server(
      [](const ExchangePtr& e) { e->respond({}, std::make_shared<EndlessSource>()); });
  EXPECT_EQ(code_of(server.client({.max_body_bytes = mebibyte})->send({})), Code::too_large);
}

class WebSockets : public ::testing::Test {
 protected:
  // The client's end and the server's.
  std::pair<std::shared_ptr<WebSocket>, std::shared_ptr<WebSocket>> connect() {
    auto opening = std::async([&] { return must(server_.client()->open_websocket({}, "chat")); });
    const auto accepted = accept_websocket(parked_.at(0), "chat");
    const auto upgrade = opening.get();
    EXPECT_EQ(upgrade.response.headers.get("sec-websocket-protocol"), "chat");
    return {upgrade.socket, accepted};
  }

  Parked parked_;
  TestServer server_{parked_.handler()};
};

// The handshake and the frames are the examples of RFC 6455.
TEST_F(WebSockets, the_server_follows_the_standard) {
  RawClient client(server_.endpoint);
  client.send(
      "GET / HTTP/1.1\r\nUpgrade: WebSocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
      "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n");
  const auto socket = accept_websocket(parked_.at(0));
  EXPECT_THAT(client.read_through("\r\n\r\n"), HasSubstr("s3pPLMBiTxaQ9kYGzzhZRbK+xOo="));
  const std::string masked_hello = "\x85\x37\xfa\x21\x3d\x7f\x9f\x4d\x51\x58";
  client.send("\x01" + masked_hello + "\x89" + masked_hello + "\x80" + masked_hello);
  EXPECT_EQ(socket->receive(), "HelloHello");
  EXPECT_EQ(client.read(7), "\x8a\x05Hello");
  ASSERT_TRUE(socket->send("hi"));
  EXPECT_EQ(client.read(4), "\x82\x02hi");

  client.send("\x82\xff\0\0\0\1\0\0\0\0mask and four gigabytes"s);
  EXPECT_EQ(socket->receive(), std::nullopt);
  EXPECT_EQ(client.read_until_closed(), "\x88\x02\x03\xf1") << "closed as too big";
}

TEST_F(WebSockets, messages_flow_both_ways_at_once_and_all_precede_the_close) {
  const auto [client, server] = connect();
  std::vector<std::string> sent{"", "a", patterned(max_websocket_message_bytes)};
  for (std::size_t i = 0; i < 60; ++i) sent.push_back(patterned(i * i * 20));
  const std::jthread echo([&, socket = server] {
    for (std::size_t i = 0; i < sent.size(); ++i)
      EXPECT_TRUE(socket->send(socket->receive().value_or("?")));
    socket->close();
  });
  const std::jthread sender([&, socket = client] {
    for (const std::string& message : sent) EXPECT_TRUE(socket->send(message));
  });
  std::vector<std::string> received;
  while (auto message = client->receive()) received.push_back(std::move(*message));
  EXPECT_TRUE(received == sent);
}

TEST_F(WebSockets, a_sender_waits_for_its_reader_and_is_released_by_the_end) {
  const auto [client, server] = connect();
  std::atomic<std::size_t> sent_bytes = 0;
  const auto flood = [&](const std::shared_ptr<WebSocket>& socket) {
    while (sent_bytes < 200 * mebibyte && socket->send(std::string(pull_bytes, 'x')))
      sent_bytes += pull_bytes;
  };
  const std::jthread upstream(flood, client);
  const std::jthread downstream(flood, server);
  (void)server_.sent_bytes_once_stalled();
  EXPECT_LT(sent_bytes, 64 * mebibyte);
  EXPECT_LT(server_.server.stats().received_bytes, 2 * mebibyte);
  parked_.at(0)->abort();
}

TEST_F(WebSockets, closing_releases_a_waiting_reader_at_each_end) {
  const auto [client, server] = connect();
  auto near = std::async([socket = client] { return socket->receive(); });
  auto far = std::async([socket = server] { return socket->receive(); });
  client->close();
  EXPECT_EQ(near.get(), std::nullopt);
  EXPECT_EQ(far.get(), std::nullopt);
  EXPECT_FALSE(server->send("late"));
}

TEST_F(WebSockets, a_refusal_reaches_the_client_whole) {
  auto opening = std::async([&] { return must(server_.client()->open_websocket({})); });
  parked_.at(0)->respond(text_response(403, "not yours"));
  const auto upgrade = opening.get();
  EXPECT_EQ(upgrade.socket, nullptr);
  EXPECT_EQ(upgrade.response.body, "not yours");

  auto plain = std::async([&] { return must(server_.client()->send({})).status; });
  EXPECT_EQ(accept_websocket(parked_.at(1)), nullptr);
  EXPECT_EQ(plain.get(), 400);
}

}  // namespace
}  // namespace keelson::net
