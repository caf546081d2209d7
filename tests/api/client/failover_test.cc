#include "api/client/failover.h"

#include <gmock/gmock.h>

#include <atomic>

#include "api/net/pipe.h"
#include "api/net/server.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::client {
namespace {

using namespace std::chrono_literals;
using test::must;

// Answers with its name, unless it has been told to misbehave.
class Stand {
 public:
  enum class Mood { well, unready, hangs_up, frozen };

  explicit Stand(std::string name) : name_(std::move(name)) {}

  std::atomic<Mood> mood = Mood::well;
  std::atomic<int> writes = 0;
  [[nodiscard]] const net::Endpoint& endpoint() const { return endpoint_; }

 private:
  void serve(const net::ExchangePtr& exchange) {
    const net::Request& request = exchange->request();
    writes += request.method == "POST" ? 1 : 0;
    if (mood == Mood::frozen) return held_.push_back(exchange);
    if (mood == Mood::unready) return exchange->respond(net::text_response(503, name_));
    if (mood == Mood::hangs_up && request.target != "/readyz") return exchange->abort();
    if (request.target != "/stream") return exchange->respond(net::text_response(200, name_));
    pipes_.push_back(net::respond_piped(exchange, net::text_response(200, "")));
    held_.push_back(exchange);
  }

  const std::string name_;
  std::vector<net::ExchangePtr> held_;
  std::vector<std::shared_ptr<net::Pipe>> pipes_;
  net::Loop loop_;
  net::Server server_{loop_};
  net::Endpoint endpoint_ = must(
      server_.listen({.host = "127.0.0.1"}, [this](const auto& exchange) { serve(exchange); }));
};

class Failover : public testing::Test {
 protected:
  std::string ask(const std::string& method) {
    const auto reply = client->send({.method = method});
    return reply ? reply->body : reply.error().message;
  }

  Stand first{"first"};
  Stand second{"second"};
  const net::Endpoint dead{.host = "127.0.0.1", .port = static_cast<uint16_t>(test::free_port())};
  std::unique_ptr<net::HttpClient> client = must(make_failover_client(
      {dead, first.endpoint(), second.endpoint()}, {}, {.silence = 50ms, .patience = 1s}));
};

TEST_F(Failover, a_write_passes_over_the_dead_and_the_unready) {
  first.mood = Stand::Mood::unready;
  EXPECT_EQ(ask("POST"), "second");
  EXPECT_EQ(first.writes, 0);
}

TEST_F(Failover, a_write_whose_outcome_is_unknown_is_never_sent_again) {
  first.mood = Stand::Mood::hangs_up;
  EXPECT_THAT(ask("POST"), testing::HasSubstr("may or may not have been made"));
  EXPECT_EQ(first.writes + second.writes, 1);
  EXPECT_EQ(ask("POST"), "second");
}

TEST_F(Failover, a_read_is_tried_on_the_next) {
  first.mood = Stand::Mood::hangs_up;
  EXPECT_EQ(ask("GET"), "second");
}

TEST_F(Failover, a_stream_from_a_frozen_server_is_broken_off) {
  const auto stream = must(client->open({.target = "/stream"}));
  EXPECT_EQ(test::code_of(stream->read(200ms)), Code::timeout) << "a quiet one is left alone";
  first.mood = Stand::Mood::frozen;
  EXPECT_THAT(stream->read(20s).error().message, testing::HasSubstr("has stopped answering"));
  EXPECT_EQ(ask("POST"), "second");
}

TEST_F(Failover, with_none_ready_one_that_answers_says_why) {
  first.mood = second.mood = Stand::Mood::unready;
  EXPECT_EQ(ask("POST"), "first");
  client = must(make_failover_client({dead, dead}, {}));
  EXPECT_THAT(ask("GET"), testing::HasSubstr(dead.url()));
}

}  // namespace
}  // namespace keelson::client
