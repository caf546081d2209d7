// Endpoints, headers, targets and gRPC's wire formats: everything that needs no socket.
#include <random>

#include "api/net/grpc_framing.h"
#include "tests/api/net/harness.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using ::testing::ElementsAre;

TEST(Endpoint, reads_each_form_and_writes_it_back) {
  for (const char* url : {"http://127.0.0.1:0", "https://example.com:2379", "http://[::1]:80",
                          "unix:///run/a b%20/k.sock", "unixs://relative:2379"}) {
    EXPECT_EQ(must(Endpoint::parse(url)).url(), url);
  }
  EXPECT_EQ(must(Endpoint::parse("https://[::1]/")), (Endpoint{"::1", 443, "", true}));
}

TEST(Endpoint, refuses_what_it_would_have_to_guess) {
  for (const char* url : {"", "localhost:2379", "ftp://a:1", "http://", "http://a:65536",
                          "http://a:", "http://a:1/path", "http://user@a:1", "unix://"}) {
    EXPECT_EQ(code_of(Endpoint::parse(url)), Code::invalid_argument) << url;
  }
}

TEST(Headers, text_cannot_start_another_header) {
  const Headers headers{{"X-Name", "a\r\nset-cookie: b\0c"s}, {"next", ""}};
  EXPECT_EQ(headers.get("x-name"), "a  set-cookie: b c");
  EXPECT_FALSE(headers.has("set-cookie"));
  EXPECT_TRUE(headers.has("next"));
}

TEST(Headers, a_list_spans_its_fields) {
  const Headers headers{{"accept", "a, b;q=1 ,,"}, {"other", "accept"}, {"Accept", "c"}};
  EXPECT_THAT(headers.items("accept"), ElementsAre("a", "b;q=1", "c"));
}

TEST(Request, decodes_its_path_and_query) {
  const Request request{.target = "/a//b%2Fc+/?s=x+in+(y%2Cz)&flag&s=2&odd=100%&e=a=b"};
  EXPECT_THAT(request.segments(), ElementsAre("a", "b/c+"));
  EXPECT_EQ(request.query("s"), "x in (y,z)");
  EXPECT_EQ(request.query("flag"), "");
  EXPECT_EQ(request.query("odd"), "100%");
  EXPECT_EQ(request.query("e"), "a=b");
  EXPECT_EQ(request.query("absent"), std::nullopt);
  EXPECT_EQ(request.query_parameters().size(), 5);
}

TEST(Request, any_text_survives_a_target) {
  std::string text;
  for (int byte = 0; byte < 256; ++byte) text += static_cast<char>(byte);
  const Request request{.target = "/" + percent_encode(text) + "?q=" + percent_encode(text)};
  EXPECT_THAT(request.segments(), ElementsAre(text));
  EXPECT_EQ(request.query("q"), text);
}

TEST(GrpcFraming, messages_survive_any_split) {
  std::mt19937_64 random(test::seed());
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> sent;
    std::string wire;
    for (int i = 0; i < 6; ++i) {
      sent.push_back(patterned(random() % 3 == 0 ? 0 : random() % 300));
      GrpcWriter(wire).write(sent.back());
    }
    GrpcDecoder decoder(300);
    std::vector<std::string> received;
    for (std::size_t at = 0; at < wire.size();) {
      const std::string piece = wire.substr(at, 1 + random() % (round + 1));
      at += piece.size();
      std::string_view input = piece;
      while (const auto message = decoder.next(input)) received.emplace_back(*message);
    }
    decoder.finish();
    ASSERT_EQ(received, sent);
    ASSERT_TRUE(decoder.status().ok());
  }
}

GrpcCode decode_all(const std::string& wire) {
  GrpcDecoder decoder(4);
  for (std::string_view input = wire; decoder.next(input);) {
  }
  decoder.finish();
  return decoder.status().code;
}

TEST(GrpcFraming, a_bad_stream_gets_its_own_code) {
  EXPECT_EQ(decode_all("\0\0\0\0\4abcd"s), GrpcCode::ok);
  EXPECT_EQ(decode_all("\0\0\0\0\5"s), GrpcCode::resource_exhausted);
  EXPECT_EQ(decode_all("\0\xff\xff\xff\xff"s), GrpcCode::resource_exhausted);
  EXPECT_EQ(decode_all("\1\0\0\0\0"s), GrpcCode::internal);
  EXPECT_EQ(decode_all("\0\0\0\0\4abc"s), GrpcCode::internal);
  EXPECT_EQ(decode_all("\0\0"s), GrpcCode::internal);
}

TEST(GrpcFraming, timeouts) {
  EXPECT_EQ(parse_grpc_timeout("4999876u"), 4999876us);
  EXPECT_EQ(parse_grpc_timeout("2M"), 2min);
  EXPECT_EQ(parse_grpc_timeout("99999999H"), Duration::max());
  for (const char* text : {"", "S", "5", "5s", "-5S", "123456789S", "1 S"}) {
    EXPECT_EQ(parse_grpc_timeout(text), std::nullopt) << text;
  }
  EXPECT_EQ(format_grpc_timeout(5s + 1ns), "5000001u");
  EXPECT_EQ(parse_grpc_timeout(format_grpc_timeout(Duration::max())), Duration::max());
}

TEST(GrpcFraming, a_status_message_is_escaped) {
  const GrpcStatus status{GrpcCode::not_found, "no key: 100% \n\xc3\xa9 "};
  Headers fields;
  add_grpc_status(fields, status);
  EXPECT_EQ(fields.get("grpc-message"), "no key: 100%25 %0A%C3%A9%20");
  EXPECT_EQ(find_grpc_status(fields), status);
}

}  // namespace
}  // namespace keelson::net
