// gRPC end to end, and clients that break HTTP/2's rules or stop reading.
#include <deque>
#include <future>
#include <random>
#include <thread>

#include "api/net/grpc_client.h"
#include "api/net/grpc_server.h"
#include "tests/api/net/harness.h"
#include "tests/support/child.h"

namespace keelson::net {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;

struct Counts {
  std::atomic<int> open_streams = 0;
  std::atomic<std::size_t> heard_bytes = 0;
  std::atomic<int> large_replies = 0;
};

// Answers each message with itself, and ends when the client has.
class EchoStream final : public GrpcStream {
 public:
  explicit EchoStream(Counts& counts) : counts_(counts) { ++counts_.open_streams; }
  ~EchoStream() override { --counts_.open_streams; }

  void on_message(std::string_view message) override {
    counts_.heard_bytes += message.size();
    queue_.emplace_back(message);
  }
  void on_half_close() override { half_closed_ = true; }
  GrpcPull pull(GrpcWriter& out) override {
    for (; !queue_.empty() && out.size() < pull_bytes; queue_.pop_front())
      out.write(queue_.front());
    if (!queue_.empty()) return Pull::more;
    if (half_closed_) return GrpcStatus{};
    return Pull::idle;
  }

 private:
  Counts& counts_;
  std::deque<std::string> queue_;
  bool half_closed_ = false;
};

std::string http2_frame(int type, int flags, int stream, std::string_view payload) {
  std::string frame;
  for (const int shift : {16, 8, 0}) frame += static_cast<char>(payload.size() >> shift);
  frame += {static_cast<char>(type), static_cast<char>(flags)};
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(stream >> shift);
  return frame.append(payload);
}

// With windows as wide as they go.
std::string http2_greeting() {
  return "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + http2_frame(4, 0, 0, "\0\4\x7f\xff\xff\xff"s) +
         http2_frame(8, 0, 0, "\x7f\xff\0\0"s);
}

std::string raw_call(int stream, const std::string& path, std::string_view data, bool ends = true) {
  std::string block;
  const Headers fields{{":method", "POST"},
                       {":scheme", "http"},
                       {":path", path},
                       {":authority", "a"},
                       {"content-type", "application/grpc+proto"}};
  fields.for_each([&](std::string_view name, std::string_view value) {
    block += fmt::format("{:c}{:c}{}{:c}{}", 0, static_cast<char>(name.size()), name,
                         static_cast<char>(value.size()), value);
  });
  return http2_frame(1, 4, stream, block) + http2_frame(0, ends ? 1 : 0, stream, data);
}

class Grpc : public ::testing::Test {
 protected:
  Grpc() {
    router_.add_unary("/t/Echo", [](const GrpcCall& call, std::string_view request) {
      call.reply(std::string(call.exchange()->request().headers.get("token")) +
                 std::string(request));
    });
    router_.add_unary("/t/Park", [this](const GrpcCall& call, std::string_view) {
      parked_.add(call.exchange());
    });
    router_.add_unary("/t/Large", [this](const GrpcCall& call, std::string_view) {
      ++counts_.large_replies;
      call.reply(std::string(4 * mebibyte, 'x'));
    });
    router_.add_stream("/t/Chat",
                       [this](const GrpcCall&) { return std::make_shared<EchoStream>(counts_); });
    start({});
  }

  void start(const ServerLimits& limits) {
    server_ = std::make_unique<TestServer>(handler(), limits);
    channel_ = must(GrpcChannel::create(loop_, server_->endpoint));
  }

  Handler handler() {
    return [this](const ExchangePtr& exchange) {
      is_grpc(exchange->request()) ? router_.handle(exchange) : exchange->respond({.status = 404});
    };
  }

  std::future<GrpcReply> begin(const std::string& path, const GrpcCallOptions& options = {}) {
    return std::async([=, this] { return channel_->call(path, "", options); });
  }

  static GrpcStatus ending(GrpcClientStream& stream) {
    while (stream.read(patience)) {
    }
    return stream.status().value_or(GrpcStatus{GrpcCode::unknown, "still open"});
  }

  void expect_others_are_served() {
    EXPECT_EQ(channel_->call("/t/Echo", "alive", {.timeout = patience}).message, "alive");
  }

  Counts counts_;
  Parked parked_;
  GrpcRouter router_{
      {.max_message_bytes = 3 * mebibyte, .stopping = {GrpcCode::unavailable, "bye"}}};
  std::unique_ptr<TestServer> server_;
  Loop loop_;
  std::unique_ptr<GrpcChannel> channel_;
};

TEST_F(Grpc, unary_calls_carry_metadata_and_messages_of_any_allowed_size) {
  EXPECT_EQ(channel_->call("/t/Echo", "b", {.metadata = {{"token", "a"}}}).message, "ab");
  // Together they exceed the connection's window, so it must be refilled too.
  for (const std::size_t bytes : {0UL, 16379UL, 16380UL, 3 * mebibyte, 3 * mebibyte, 3 * mebibyte,
                                  3 * mebibyte, 3 * mebibyte, 3 * mebibyte}) {
    const std::string message = patterned(bytes);
    const GrpcReply reply = channel_->call("/t/Echo", message, {.timeout = patience});
    ASSERT_EQ(reply.status, GrpcStatus{});
    EXPECT_TRUE(reply.message == message) << bytes;
  }
}

TEST_F(Grpc, each_refusal_has_its_code) {
  const auto code = [&](const char* path, const std::string& request,
                        const Headers& metadata = {}) {
    return channel_->call(path, request, {.metadata = metadata}).status.code;
  };
  EXPECT_EQ(code("/t/Missing", ""), GrpcCode::unimplemented);
  EXPECT_EQ(code("/t/Echo", patterned(3 * mebibyte + 1)), GrpcCode::resource_exhausted);
  EXPECT_EQ(code("/t/Chat", patterned(3 * mebibyte + 1)), GrpcCode::resource_exhausted);
  EXPECT_EQ(code("/t/Echo", "", {{"grpc-encoding", "gzip"}}), GrpcCode::unimplemented);
  EXPECT_EQ(code("/t/Echo", "", {{"grpc-timeout", "soon"}}), GrpcCode::internal);
  const auto empty = channel_->open("/t/Echo");
  empty->close_send();
  EXPECT_EQ(ending(*empty).code, GrpcCode::internal);
  auto failing = begin("/t/Park");
  const GrpcStatus status{GrpcCode::not_found, "100% gone\n"};
  GrpcCall(parked_.at(0)).fail(status);
  EXPECT_EQ(failing.get().status, status);
}

TEST_F(Grpc, another_client_sees_the_frames_that_grpc_prescribes) {
  const auto frames = [&](const std::string& path) {
    std::string log =
        test::run_ok({.words = {"nghttp", "-v", "-d", "-", "-H", "content-type: application/grpc",
                                server_->endpoint.url() + path},
                      .input = frame_message("hello")});
    std::erase(log, '\0');
    return log;
  };
  EXPECT_THAT(frames("/t/Echo"),
              ::testing::ContainsRegex(":status: 200.*content-type: application/grpc.*"
                                       "recv DATA frame <length=10, flags=0x00.*grpc-status: 0\n"
                                       "[^\n]*recv HEADERS frame[^\n]*flags=0x05"));
  const std::string refusal = frames("/t/Missing");
  EXPECT_THAT(refusal, HasSubstr("grpc-status: 12"));
  EXPECT_THAT(refusal, Not(HasSubstr("recv DATA")));
}

TEST_F(Grpc, both_sides_keep_the_deadline) {
  const GrpcCallOptions server_side{.metadata = {{"grpc-timeout", "20m"}}};
  const GrpcStatus passed{GrpcCode::deadline_exceeded, "context deadline exceeded"};
  EXPECT_EQ(channel_->call("/t/Park", "", server_side).status, passed);
  EXPECT_EQ(ending(*channel_->open("/t/Chat", server_side)), passed);

  std::promise<void> thaw;
  server_->loop.post([thawed = thaw.get_future()] { thawed.wait(); });
  EXPECT_EQ(channel_->call("/t/Echo", "", {.timeout = 20ms}).status.code,
            GrpcCode::deadline_exceeded);
  thaw.set_value();
}

TEST_F(Grpc, a_stream_carries_messages_both_ways_in_order) {
  const auto stream = channel_->open("/t/Chat");
  stream->send("first");
  EXPECT_EQ(stream->read(patience), "first");
  for (std::size_t i = 0; i < 200; ++i) stream->send(patterned(i * i));
  stream->close_send();
  for (std::size_t i = 0; i < 200; ++i)
    ASSERT_TRUE(stream->read(patience) == patterned(i * i)) << i;
  EXPECT_EQ(ending(*stream), GrpcStatus{});
}

TEST_F(Grpc, a_stream_that_is_not_read_is_held_back_alone) {
  const auto stream = channel_->open("/t/Chat");
  const std::string message = patterned(mebibyte / 4);
  for (int i = 0; i < 120; ++i) stream->send(message);
  ASSERT_TRUE(eventually([&] { return counts_.heard_bytes > 2 * mebibyte; }));
  (void)server_->sent_bytes_once_stalled();
  EXPECT_LT(counts_.heard_bytes, 10 * mebibyte);
  expect_others_are_served();
  for (int i = 0; i < 120; ++i) ASSERT_TRUE(stream->read(patience) == message) << i;
}

// etcd-io/etcd#18879
TEST_F(Grpc, a_burst_of_cancellations_frees_every_stream_and_spares_the_connection) {
  const auto survivor = channel_->open("/t/Chat");
  std::vector<std::unique_ptr<GrpcClientStream>> streams(3000);
  for (auto& stream : streams) stream = channel_->open("/t/Chat");
  ASSERT_TRUE(eventually([&] { return counts_.open_streams == 3001; }));
  streams.clear();
  EXPECT_TRUE(eventually([&] { return counts_.open_streams <= 1; }));
  survivor->send("still here");
  EXPECT_EQ(survivor->read(patience), "still here");
  expect_others_are_served();
  EXPECT_EQ(server_->server.stats().connections, 1) << "it was told to go away";
  channel_.reset();
  EXPECT_EQ(ending(*survivor).code, GrpcCode::cancelled);
  EXPECT_TRUE(eventually([&] { return counts_.open_streams == 0; }));
}

// etcd-io/etcd#15402
TEST_F(Grpc, an_event_does_not_wait_behind_large_replies) {
  RawClient client(server_->endpoint);
  std::string requests = http2_greeting();
  for (int stream = 1; stream <= 7; stream += 2)
    requests += raw_call(stream, "/t/Large", frame_message(""));
  client.send(requests + raw_call(9, "/t/Chat", frame_message("the event"), false));
  EXPECT_LT(client.read_through("the event").size(), mebibyte / 4);
}

TEST_F(Grpc, a_client_that_asks_without_reading_gets_no_more_work_done) {
  start({.max_buffered_bytes = 64 * mebibyte});
  RawClient client(server_->endpoint);
  std::string requests = http2_greeting();
  for (int stream = 1; stream < 40; stream += 2)
    requests += raw_call(stream, "/t/Large", frame_message(""));
  client.send(requests + raw_call(41, "/t/Echo", frame_message("the last")));
  (void)server_->sent_bytes_once_stalled();
  EXPECT_LE(counts_.large_replies, 8);
  expect_others_are_served();
  while (counts_.large_replies < 20) (void)client.read(mebibyte);
  EXPECT_THAT(client.read_through("the last"), EndsWith("the last"));
}

TEST_F(Grpc, replies_that_pile_up_unread_are_dropped) {
  start({.max_buffered_bytes = 8 * mebibyte});
  RawClient client(server_->endpoint);
  client.send(http2_greeting());
  for (int i = 0; i < 20; ++i) client.send(raw_call(2 * i + 1, "/t/Park", frame_message("")));
  const ExchangePtr last = parked_.at(19);
  for (int i = 0; i < 20; ++i) GrpcCall(parked_.at(i)).reply(std::string(4 * mebibyte, 'x'));
  EXPECT_TRUE(eventually([&] { return last->closed(); }, 15s));
  expect_others_are_served();
}

TEST_F(Grpc, requests_that_are_never_finished_are_dropped) {
  start({.max_buffered_bytes = mebibyte});
  RawClient client(server_->endpoint);
  client.send(http2_greeting());
  const std::string start = frame_message(patterned(mebibyte)).substr(0, 16000);
  for (int i = 0; i < 100; ++i) client.send(raw_call(2 * i + 1, "/t/Echo", start, false));
  // The 65th passes the limit, and is reset with ENHANCE_YOUR_CALM.
  EXPECT_NO_THROW((void)client.read_through(http2_frame(3, 0, 129, "\0\0\0\x0b"s)));
}

TEST_F(Grpc, calls_past_the_stream_limit_wait_their_turn) {
  start({.max_streams = 2});
  std::vector<std::future<GrpcReply>> calls(3);
  for (auto& call : calls) call = begin("/t/Park");
  (void)parked_.at(1);
  std::this_thread::sleep_for(50ms);
  EXPECT_EQ(parked_.size(), 2);
  for (std::size_t i = 0; i < 3; ++i) GrpcCall(parked_.at(i)).reply("done");
  for (auto& call : calls) EXPECT_EQ(call.get().message, "done");
}

TEST_F(Grpc, malformed_frames_end_only_their_own_connection) {
  const auto bystander = channel_->open("/t/Chat");
  for (const std::string& frame :
       {http2_frame(0, 0, 0, "data on no stream"),
        http2_frame(1, 4, 1, "\xff\xff\xff\xff\xff\xff\xff"), http2_frame(4, 0, 0, "odd"),
        http2_frame(8, 0, 0, "\0\0\0\0"s), std::string(100, '\xff')}) {
    RawClient client(server_->endpoint);
    client.send(http2_greeting() + frame);
    EXPECT_NO_THROW((void)client.read_until_closed());
  }
  std::mt19937_64 random(test::seed());
  for (int round = 0; round < 200; ++round) {
    std::string calls = raw_call(1, "/t/Chat", frame_message("a"), false) +
                        raw_call(3, "/t/Echo", frame_message("b"));
    calls[random() % calls.size()] = static_cast<char>(random());
    RawClient(server_->endpoint).send(http2_greeting() + calls);
  }
  bystander->send("unharmed");
  EXPECT_EQ(bystander->read(patience), "unharmed");
  EXPECT_TRUE(eventually([&] { return server_->server.stats().connections == 1; }));
  EXPECT_EQ(counts_.open_streams, 1);
}

TEST_F(Grpc, frequent_pings_are_answered) {
  RawClient client(server_->endpoint);
  client.send(http2_greeting());
  for (int i = 0; i < 50; ++i) {
    client.send(http2_frame(6, 0, 0, "12345678"));
    ASSERT_NO_THROW((void)client.read_through(http2_frame(6, 1, 0, "12345678")));
  }
}

// etcd-io/etcd#8224
TEST_F(Grpc, stopping_ends_streams_answers_calls_and_the_channel_finds_the_next_server) {
  const auto stream = channel_->open("/t/Chat");
  auto call = begin("/t/Park");
  const ExchangePtr parked = parked_.at(0);
  std::jthread stopper([&] { server_->server.stop(patience); });
  EXPECT_EQ(ending(*stream), (GrpcStatus{GrpcCode::unavailable, "bye"}));
  GrpcCall(parked).reply("committed");
  EXPECT_EQ(call.get().message, "committed");
  stopper.join();

  const GrpcReply refused = channel_->call("/t/Echo", "");
  EXPECT_EQ(refused.status.code, GrpcCode::unavailable);
  EXPECT_TRUE(refused.unsent);
  Server next(server_->loop);
  must(next.listen(server_->endpoint, handler()));
  expect_others_are_served();
}

TEST_F(Grpc, a_call_cut_off_is_not_said_to_be_unsent) {
  auto call = begin("/t/Park");
  (void)parked_.at(0);
  server_->server.stop(0s);
  const GrpcReply reply = call.get();
  EXPECT_EQ(reply.status.code, GrpcCode::unavailable);
  EXPECT_FALSE(reply.unsent);
}

TEST_F(Grpc, a_frozen_server_is_given_up) {
  channel_ = must(GrpcChannel::create(loop_, server_->endpoint, {.keepalive = 300ms}));
  const auto stream = channel_->open("/t/Chat");
  expect_others_are_served();
  std::promise<void> thaw;
  server_->loop.post([thawed = thaw.get_future()] { thawed.wait(); });
  EXPECT_THAT(ending(*stream).message, HasSubstr("pings"));
  channel_ = must(GrpcChannel::create(loop_, server_->endpoint, {.connect_timeout = 50ms}));
  EXPECT_TRUE(channel_->call("/t/Echo", "").unsent);
  thaw.set_value();
}

}  // namespace
}  // namespace keelson::net
