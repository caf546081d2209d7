#include "controllers/service/proxy.h"

#include <poll.h>

#include <array>
#include <future>
#include <random>

#include "tests/controllers/service/sockets.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

using service::Address;
using service::Backend;

std::shared_ptr<Backend> backend_at(std::vector<Address> addresses) {
  return std::make_shared<Backend>(Backend{.addresses = std::move(addresses)});
}

std::string noise(size_t size, uint64_t salt) {
  std::mt19937_64 random(seed() + salt);
  std::string block(65'521, '\0');  // A prime, so that no buffer lost or repeated goes unnoticed.
  for (char& byte : block) byte = static_cast<char>(random());
  std::string bytes;
  while (bytes.size() < size) bytes += block;
  bytes.resize(size);
  return bytes;
}

class ProxyTest : public testing::Test {
 protected:
  void route_to(const std::vector<Address>& addresses, service::PoolLimits limits = {}) {
    std::vector<std::shared_ptr<Backend>> backends;
    backends.reserve(addresses.size());
    for (const Address& address : addresses) backends.push_back(backend_at({address}));
    pool->set(std::move(backends), limits);
  }
  [[nodiscard]] Wire dial() const { return Wire::to(listener->address()); }

  const service::PoolLimits patient{.connect_timeout = std::chrono::minutes(1)};
  const std::shared_ptr<service::Pool> pool = std::make_shared<service::Pool>();
  const std::unique_ptr<service::Proxy> proxy = must(service::Proxy::start(2));
  std::unique_ptr<service::Proxy::Listener> listener = must(proxy->listen(on_loopback(), pool));
  const Door door;
};

TEST_F(ProxyTest, gives_each_replica_its_turn) {
  const std::array<Door, 3> doors;
  route_to({doors[0].address(), doors[1].address(), doors[2].address()}, patient);
  for (size_t i = 0; i < 9; ++i) {
    const Wire client = dial();
    const Wire server = doors[i % 3].accept();
    server.send("hello");  // Some servers speak first.
    EXPECT_EQ(client.read(5), "hello");
    client.send("bye");
    EXPECT_EQ(server.read(3), "bye");
  }
}

TEST_F(ProxyTest, passes_a_half_close_on_in_either_direction) {
  route_to({door.address()}, patient);
  for (const bool client_ends_first : {true, false}) {
    const Wire client = dial();
    const Wire server = door.accept();
    const Wire& first = client_ends_first ? client : server;
    const Wire& second = client_ends_first ? server : client;
    first.send("question", MSG_MORE);  // So that the data and the end come as one event.
    first.finish();
    EXPECT_EQ(second.read_rest(), "question");
    second.send("answer");
    second.finish();
    EXPECT_EQ(first.read_rest(), "answer");
  }
}

TEST_F(ProxyTest, moves_bulk_both_ways_at_once_without_loss) {
  route_to({door.address()}, patient);
  const Wire client = dial();
  const Wire server = door.accept();
  const std::string up = noise(24'000'001, 1);
  const std::string down = noise(24'000'003, 2);
  const auto pour = [](const Wire& wire, const std::string& bytes) {
    wire.send(bytes);
    wire.finish();
  };
  auto uploading = std::async(std::launch::async, [&] { pour(client, up); });
  auto downloading = std::async(std::launch::async, [&] { pour(server, down); });
  // Meanwhile the other direction is held up by its reader.
  EXPECT_TRUE(server.read_rest() == up);
  EXPECT_TRUE(client.read_rest() == down);
  uploading.get();
  downloading.get();
}

TEST_F(ProxyTest, keeps_the_streams_of_more_slow_readers_apart_than_it_has_pipes) {
  route_to({door.address()}, patient);
  const std::string bytes = noise(16'000'000, 3);
  struct Stream {
    Wire client;
    Wire server;
    size_t sent = 0;
  };
  std::vector<Stream> streams;
  streams.reserve(70);
  for (size_t i = 0; i < 70; ++i) {
    Stream& stream = streams.emplace_back(Stream{dial(), door.accept()});
    const int small = 64 * 1024;
    ::setsockopt(stream.server.fd(), SOL_SOCKET, SO_SNDBUF, &small, sizeof(small));
    for (ssize_t size = 0; size >= 0;) {
      stream.sent += static_cast<size_t>(size);
      ASSERT_LT(i + stream.sent, bytes.size()) << "the proxy reads without bound";
      const std::string_view rest = std::string_view(bytes).substr(i + stream.sent);
      size = ::send(stream.server.fd(), rest.data(), rest.size(), MSG_DONTWAIT);
      pollfd room{.fd = stream.server.fd(), .events = POLLOUT};
      if (size < 0 && ::poll(&room, 1, 10) > 0) size = 0;
    }
    stream.server.finish();
  }
  for (size_t i = 0; i < streams.size(); ++i) {
    EXPECT_TRUE(streams[i].client.read_rest() == bytes.substr(i, streams[i].sent)) << i;
  }
}

TEST_F(ProxyTest, does_not_stall_at_urgent_data) {
  const Wire client = dial();
  // All of it is waiting by the time that there is a replica, so no later event helps.
  client.send("before");
  client.send("!", MSG_OOB);
  client.send("after");
  route_to({door.address()}, patient);
  EXPECT_EQ(door.accept().read(11), "beforeafter");
}

TEST_F(ProxyTest, passes_a_reset_on_as_a_reset) {
  route_to({door.address()}, patient);
  for (const bool server_fails : {true, false}) {
    Wire client = dial();
    Wire server = door.accept();
    Wire& failing = server_fails ? server : client;
    const Wire& other = server_fails ? client : server;
    failing.send("part");
    EXPECT_EQ(other.read(4), "part");
    failing.reset();
    EXPECT_EQ(other.read_rest(), std::nullopt);
  }
}

TEST_F(ProxyTest, tries_another_replica_when_one_refuses_and_loses_no_byte) {
  route_to({on_loopback(free_port()), on_loopback(free_port()), door.address()}, patient);
  for (int i = 0; i < 6; ++i) {
    const Wire client = dial();
    client.send("request");
    client.finish();
    EXPECT_EQ(door.accept().read_rest(), "request");
  }
}

TEST_F(ProxyTest, tries_another_replica_when_one_is_silent) {
  // With its queue full, the kernel ignores further connections.
  const Door silent;
  ASSERT_EQ(::listen(silent.fd(), 0), 0);
  const Wire filler = Wire::to(silent.address());
  route_to({silent.address(), door.address()}, patient);
  const Wire client = dial();
  client.send("request");
  EXPECT_EQ(door.accept().read(7), "request");
}

TEST_F(ProxyTest, finds_a_replica_at_its_second_address) {
  const Address first = *Address::parse("127.0.0.9", door.address().port());
  pool->set({backend_at({first, door.address()})}, patient);
  const Wire client = dial();
  client.send("x");
  EXPECT_EQ(door.accept().read(1), "x");
  EXPECT_EQ(pool->choose(net::Clock::now())->address, door.address());
}

TEST_F(ProxyTest, resets_a_connection_that_no_replica_takes_in_time) {
  route_to({}, {.connect_timeout = std::chrono::milliseconds(100)});
  EXPECT_TRUE(turns_away(listener->address()));
  route_to({on_loopback(free_port())}, {.connect_timeout = std::chrono::milliseconds(100)});
  EXPECT_TRUE(turns_away(listener->address()));
}

TEST_F(ProxyTest, resets_connections_past_its_bound_until_one_ends) {
  route_to({door.address()}, {.max_connections = 1, .connect_timeout = patient.connect_timeout});
  {
    const Wire client = dial();
    const Wire server = door.accept();
    EXPECT_TRUE(turns_away(listener->address()));
    client.send("still");
    EXPECT_EQ(server.read(5), "still");
  }
  ASSERT_TRUE(eventually([&] { return pool->admit().has_value(); }));
  pool->leave();
  const Wire client = dial();
  client.send("x");
  EXPECT_EQ(door.accept().read(1), "x");
}

TEST_F(ProxyTest, lets_a_connection_finish_after_its_replica_and_its_port_have_gone) {
  auto backend = backend_at({door.address()});
  const std::weak_ptr<Backend> watched = backend;
  pool->set({std::move(backend)}, patient);
  {
    const Wire client = dial();
    const Wire server = door.accept();
    const Address address = listener->address();
    route_to({});
    listener.reset();
    EXPECT_TRUE(turns_away(address));
    server.send("late");
    EXPECT_EQ(client.read(4), "late");
    EXPECT_FALSE(watched.expired());
  }
  EXPECT_TRUE(eventually([&] { return watched.expired(); }));
}

TEST(Pool, passes_over_a_replica_that_failed_for_a_second) {
  service::Pool pool;
  pool.set({backend_at({on_loopback(1)}), backend_at({on_loopback(2)})}, {});
  const auto now = net::Clock::now();
  pool.report_failure(*pool.choose(now), now);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(pool.choose(now)->address.port(), 2);
  EXPECT_EQ(pool.choose(now + std::chrono::seconds(1))->address.port(), 1);
}

}  // namespace
}  // namespace keelson::test
