// What holds for both versions of HTTP, seen by curl, and HTTP/1.1's own rules, seen byte by byte.
#include <sys/socket.h>

#include <stdexcept>
#include <thread>

#include "api/net/pipe.h"
#include "tests/api/net/harness.h"
#include "tests/support/child.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;

class BothVersions : public ::testing::TestWithParam<std::string> {
 protected:
  static test::Command curl(const TestServer& server, const std::string& target,
                            const std::vector<std::string>& flags = {}, std::string input = {}) {
    test::Command command{
        .words = {"curl", "-sSN", "--noproxy", "*", GetParam(), server.endpoint.url() + target},
        .input = std::move(input)};
    command.words.insert(command.words.end(), flags.begin(), flags.end());
    return command;
  }
};

INSTANTIATE_TEST_SUITE_P(Http, BothVersions,
                         ::testing::Values("--http1.1", "--http2-prior-knowledge"));

TEST_P(BothVersions, a_reply_may_come_later_from_another_thread) {
  Parked parked;
  const TestServer server(parked.handler());
  test::Child client(curl(server, "/a?b=c", {"-i", "-X", "PATCH", "-H", "X-Mine: yes"}));
  const ExchangePtr exchange = parked.at(0);
  const Request& request = exchange->request();
  EXPECT_EQ(request.method + " " + request.target, "PATCH /a?b=c");
  EXPECT_EQ(request.headers.get("x-mine"), "yes");
  EXPECT_EQ(request.headers.get("host"), server.endpoint.authority());
  EXPECT_EQ(request.http2, GetParam() != "--http1.1");
  EXPECT_FALSE(request.peer->is_owner);
  exchange->respond(make_response(201, "application/json", "first"));
  exchange->respond(text_response(500, "second"));
  ASSERT_EQ(client.wait(), 0) << client.err();
  EXPECT_THAT(client.out(), HasSubstr(" 201 "));
  EXPECT_THAT(client.out(), HasSubstr("content-type: application/json\r\n"));
  EXPECT_THAT(client.out(), EndsWith("\r\n\r\nfirst"));
}

TEST_P(BothVersions, large_bodies_pass_whole_both_ways) {
  const TestServer server(echo_body);
  const std::string body = patterned(5 * mebibyte);
  EXPECT_TRUE(test::run_ok(curl(server, "/", {"--data-binary", "@-"}, body)) == body);
  EXPECT_TRUE(test::run_ok(curl(server, "/", {"-T", "-"}, body)) == body) << "of unstated length";
}

TEST_P(BothVersions, a_body_waits_for_a_handler_that_asks_late) {
  Parked parked;
  const TestServer server(parked.handler());
  const std::string body = patterned(12 * mebibyte);
  test::Child client(curl(server, "/", {"--data-binary", "@-", "-H", "Expect:"}, body));
  const ExchangePtr exchange = parked.at(0);
  std::this_thread::sleep_for(200ms);
  EXPECT_LT(server.server.stats().received_bytes, 2 * mebibyte);
  echo_body(exchange);
  ASSERT_EQ(client.wait(), 0) << client.err();
  EXPECT_TRUE(client.out() == body);
}

TEST_P(BothVersions, a_body_past_the_limit_is_refused) {
  const TestServer server([](const ExchangePtr& exchange) {
    read_body(exchange, 10, [exchange](const Result<std::string>& body) {
      exchange->respond(text_response(body ? 200 : 413, body ? *body : body.error().message));
    });
  });
  EXPECT_EQ(test::run_ok(curl(server, "/", {"-d", "0123456789"})), "0123456789");
  EXPECT_THAT(test::run(curl(server, "/", {"-d", "0123456789a"})).out, HasSubstr("limit of 10"));
  EXPECT_THAT(test::run(curl(server, "/", {"-T", "-"}, "0123456789a")).out,
              HasSubstr("limit of 10"));
}

TEST_P(BothVersions, headers_past_the_limit_are_refused) {
  const TestServer server(echo_body, {.max_header_bytes = 2000});
  const auto status = [&](std::size_t bytes) {
    return test::run(curl(server, "/", {"-w", "%{http_code}", "-H", "x: " + patterned(bytes)})).out;
  };
  EXPECT_EQ(status(1000), "200");
  EXPECT_THAT(status(2001), EndsWith("exceed 2000 bytes\n431"));
}

TEST_P(BothVersions, a_stream_is_sent_as_it_is_written_and_a_broken_one_shows) {
  Parked parked;
  const TestServer server(parked.handler());
  for (const bool whole : {true, false}) {
    test::Child client(curl(server, "/"));
    const auto pipe = respond_piped(parked.at(whole ? 0 : 1), {});
    ASSERT_TRUE(pipe->write("one\n"));
    ASSERT_TRUE(client.prints("one\n"));
    ASSERT_TRUE(pipe->write("two\n"));
    ASSERT_TRUE(client.prints("one\ntwo\n"));
    whole ? pipe->finish() : pipe->fail();
    EXPECT_EQ(client.wait() == 0, whole) << client.err();
  }
}

TEST_P(BothVersions, a_writer_learns_that_its_reader_has_gone) {
  Parked parked;
  const TestServer server(parked.handler());
  test::Child client(curl(server, "/"));
  const auto pipe = respond_piped(parked.at(0), {});
  ASSERT_TRUE(pipe->write("hello") && client.prints("hello"));
  client.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return parked.at(0)->closed(); }));
  EXPECT_TRUE(eventually([&] { return !pipe->write("more"); }));
}

TEST_P(BothVersions, abort_breaks_off_a_stream_that_nobody_reads) {
  Parked parked;
  const TestServer server(parked.handler());
  test::Child client(curl(server, "/", {"--limit-rate", "1", "-o", "/dev/null"}));
  const auto source = std::make_shared<EndlessSource>();
  parked.at(0)->respond({}, source);
  EXPECT_LT(server.sent_bytes_once_stalled(), 64 * mebibyte);
  EXPECT_LT(source->produced_bytes, 64 * mebibyte);
  parked.at(0)->abort();
  EXPECT_TRUE(eventually([&] { return source.use_count() == 1; }, 15s));
}

TEST_P(BothVersions, a_handler_that_throws_gives_500) {
  const TestServer server([](const ExchangePtr&) { throw std::runtime_error("private words"); });
  const std::string out = test::run_ok(curl(server, "/", {"-w", "%{http_code}"}));
  EXPECT_THAT(out, EndsWith("500"));
  EXPECT_THAT(out, Not(HasSubstr("private")));
}

TEST_P(BothVersions, head_gets_the_length_and_no_body) {
  const TestServer server([](const ExchangePtr& e) { e->respond(text_response(200, "12345")); });
  const std::string out = test::run_ok(curl(server, "/", {"-I"}));
  EXPECT_THAT(out, HasSubstr("content-length: 5\r\n"));
  EXPECT_THAT(out, EndsWith("\r\n\r\n"));
}

void echo_target(const ExchangePtr& exchange) {
  exchange->post(
      [exchange] { exchange->respond({.body = "<" + exchange->request().target + ">"}); });
}

TEST(Http1, pipelined_requests_are_answered_in_order_and_unread_bodies_skipped) {
  const TestServer server(echo_target);
  RawClient client(server.endpoint);
  const std::string hidden = "GET /hidden HTTP/1.1\r\n\r\n" + std::string(mebibyte, 'x');
  client.send(
      fmt::format("GET /1 HTTP/1.1\r\n\r\nPOST /2 HTTP/1.1\r\ncontent-length: {}\r\n\r\n{}"
                  "\r\nHEAD /3 HTTP/1.1\r\n\r\nGET /4 HTTP/1.0\r\n\r\n",
                  hidden.size(), hidden));
  const std::string head = "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n";
  EXPECT_EQ(client.read_until_closed(), head + "\r\n</1>" + head + "\r\n</2>" + head + "\r\n" +
                                            head + "connection: close\r\n\r\n</4>");
}

TEST(Http1, a_probe_that_closes_its_side_is_still_answered) {
  const TestServer server([](const ExchangePtr& exchange) {
    exchange->after(20ms, [exchange] { exchange->respond({.body = "ok"}); });
  });
  Descriptor socket = must(connect_socket(server.endpoint, Clock::now() + patience, {}));
  must(send_some(socket.get(), "GET /health HTTP/1.1\r\n\r\n"));
  ::shutdown(socket.get(), SHUT_WR);
  EXPECT_THAT(RawClient(std::move(socket)).read_until_closed(), EndsWith("\r\n\r\nok"));
}

TEST(Http1, a_request_may_arrive_a_byte_at_a_time) {
  TestServer server(echo_body);
  RawClient client(server.endpoint);
  std::size_t sent = 0;
  for (const char c : std::string("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
                                  "2\r\nab\r\n1;x=y\r\nc\r\n0\r\nlate: field\r\n\r\n")) {
    client.send({&c, 1});
    for (++sent; server.server.stats().received_bytes < sent;) std::this_thread::yield();
  }
  EXPECT_THAT(client.read_through("\r\n\r\nabc"), StartsWith("HTTP/1.1 200 OK"));
}

TEST(Http1, a_client_is_told_to_continue_only_if_its_body_is_wanted) {
  const TestServer server([](const ExchangePtr& exchange) {
    exchange->request().target == "/yes" ? echo_body(exchange) : exchange->respond({.status = 401});
  });
  const std::string rest = " HTTP/1.1\r\nexpect: 100-continue\r\ncontent-length: 2\r\n\r\n";
  RawClient client(server.endpoint);
  client.send("PUT /yes" + rest);
  EXPECT_EQ(client.read_through("\r\n\r\n"), "HTTP/1.1 100 Continue\r\n\r\n");
  client.send("okPUT /no" + rest);
  EXPECT_THAT(client.read_through("\r\n\r\nok"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(client.read_until_closed(), StartsWith("HTTP/1.1 401"));
}

TEST(Http1, malformed_requests_get_400_and_are_closed) {
  const TestServer server(echo_body);
  const std::string post = "POST / HTTP/1.1\r\n";
  for (const std::string& request :
       {std::string("nonsense\r\n\r\n"), post + "no colon\r\n\r\n",
        post + "content-length: -1\r\n\r\n",
        post + "content-length: 1\r\ncontent-length: 2\r\n\r\nab",
        post + "content-length: 5\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n",
        post + "transfer-encoding: gzip\r\n\r\n", post + "transfer-encoding: chunked\r\n\r\nzz\r\n",
        post + "transfer-encoding: chunked\r\n\r\n1;" + std::string(100'000, 'x')}) {
    RawClient client(server.endpoint);
    client.send(request);
    EXPECT_THAT(client.read_until_closed(), StartsWith("HTTP/1.1 400")) << request.substr(0, 90);
  }
}

// The JSON gateway's watch: requests keep coming in the body while answers stream out.
TEST(Http1, a_reply_may_stream_while_its_request_still_does) {
  struct Relay final : BodySink, BodySource {
    void on_data(std::string_view bytes) override {
      held += bytes;
      exchange->wake();
    }
    void on_end() override { on_data("end"); }
    Pull pull(std::string& out) override {
      out += std::exchange(held, {});
      return out.ends_with("end") ? Pull::done : Pull::idle;
    }
    ExchangePtr exchange;
    std::string held;
  };
  const TestServer server([](const ExchangePtr& exchange) {
    const auto relay = std::make_shared<Relay>();
    relay->exchange = exchange;
    exchange->respond({}, relay);
    exchange->receive(relay);
  });
  RawClient client(server.endpoint);
  client.send("POST / HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n3\r\none\r\n");
  EXPECT_EQ(client.read_through("one\r\n"),
            "HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n3\r\none\r\n");
  client.send("0\r\n\r\n");
  EXPECT_EQ(client.read_through("0\r\n\r\n"), "3\r\nend\r\n0\r\n\r\n");
}

}  // namespace
}  // namespace keelson::net
