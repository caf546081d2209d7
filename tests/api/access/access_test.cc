#include "api/access/access.h"

#include <gmock/gmock.h>

#include <atomic>

#include "api/access/certificates.h"
#include "api/access/etcd_login.h"
#include "api/access/tokens.h"
#include "api/kubeconfig/kubeconfig.h"
#include "api/net/blocking_socket.h"
#include "api/net/http_client.h"
#include "api/net/server.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"

namespace keelson::access {
namespace {

using namespace std::chrono_literals;
using resource::Role;
using test::code_of;
using test::must;
using test::read_file;
using testing::HasSubstr;
using testing::Not;

class Credentials : public testing::Test {
 protected:
  std::unique_ptr<Access> open(std::vector<std::string> names = {}) {
    return must(Access::open({.data_dir = directory_.path(),
                              .names = std::move(names),
                              .clock = clock_,
                              .renewal_check = 5ms}));
  }
  [[nodiscard]] std::string server_pair() const {
    return read_file(directory_ / "credentials/server.pem");
  }
  [[nodiscard]] CertificateFacts facts() const {
    return must(inspect_server_pair(server_pair(), read_file(directory_ / "credentials/ca.pem")));
  }
  [[nodiscard]] std::string admin_token() const {
    return must(kubeconfig::read(directory_ / "admin.kubeconfig")).token;
  }

  // Whether a client that trusts only the authority accepts the server under this name.
  bool is_trusted_as(Access& access, const std::string& name) {
    net::Loop loop;
    net::Server server(loop);
    const auto answer = [](const net::ExchangePtr& exchange) {
      exchange->respond(net::text_response(200, "ok"));
    };
    const net::Endpoint endpoint =
        must(server.listen({.host = "127.0.0.1", .tls = true}, access.guard(answer), access.tls()));
    const auto client = must(net::HttpClient::create(
        endpoint,
        {.tls = {.ca_pem = read_file(directory_ / "credentials/ca.crt"), .server_name = name}}));
    return client->send({.target = "/readyz"}).has_value();
  }

  test::ScratchDir directory_;
  std::shared_ptr<test::FakeClock> clock_ =
      std::make_shared<test::FakeClock>(system_clock()->now());
};

std::optional<resource::Caller> holder_of(const Access& access, const std::string& token) {
  return access.authenticate(
      {.headers = {{"authorization", "Bearer " + token}}, .peer = std::make_shared<net::Peer>()});
}

TEST_F(Credentials, the_certificate_covers_its_names_and_no_others) {
  const auto access = open({"Plane.Example.", "192.0.2.7", "2001:DB8:0::1"});
  for (const char* name : {"plane.example", "192.0.2.7", "2001:db8::1", "localhost", "127.0.0.1"}) {
    EXPECT_TRUE(is_trusted_as(*access, name)) << name;
  }
  EXPECT_FALSE(is_trusted_as(*access, "other.example"));
}

TEST_F(Credentials, a_wildcard_address_stands_for_the_machines_name) {
  std::array<char, 256> host{};
  ASSERT_EQ(gethostname(host.data(), host.size() - 1), 0);
  open({"0.0.0.0"});
  EXPECT_THAT(facts().names, testing::Contains(must(canonical_name(host.data()))));
  EXPECT_THAT(facts().names, Not(testing::Contains("0.0.0.0")));
}

TEST_F(Credentials, a_name_that_is_no_host_is_refused) {
  for (const char* name : {"a,DNS:b", "host:443", "https://host"}) {
    EXPECT_EQ(code_of(Access::open({.data_dir = directory_.path(), .names = {name}})),
              Code::invalid_argument)
        << name;
  }
}

TEST_F(Credentials, the_certificate_is_kept_until_its_names_change_or_it_is_damaged) {
  open();
  const std::string first = server_pair();
  const std::string authority = read_file(directory_ / "credentials/ca.crt");
  open();
  EXPECT_EQ(server_pair(), first);
  EXPECT_TRUE(is_trusted_as(*open({"new.example"}), "new.example"));
  test::write_file(directory_ / "credentials/server.pem", "damaged");
  EXPECT_TRUE(is_trusted_as(*open(), "localhost"));
  EXPECT_EQ(read_file(directory_ / "credentials/ca.crt"), authority);
}

TEST_F(Credentials, an_ageing_certificate_is_renewed_while_serving) {
  const auto access = open();
  const Time first_expiry = facts().expires;
  clock_->advance(certificate_lifetime - renew_when_left + 24h);
  EXPECT_TRUE(test::eventually([&] { return facts().expires > first_expiry + renew_when_left; }));
  EXPECT_TRUE(is_trusted_as(*access, "localhost"));
}

TEST_F(Credentials, a_machine_that_thinks_it_is_1970_is_trusted_today) {
  clock_->set(Time(1h));
  const auto access = open();
  EXPECT_TRUE(is_trusted_as(*access, "localhost"));
  clock_->set(system_clock()->now());
  EXPECT_TRUE(
      test::eventually([&] { return facts().expires < clock_->now() + 2 * certificate_lifetime; }));
}

TEST_F(Credentials, damaged_credentials_are_refused_and_left_alone) {
  open();
  for (const char* file : {"credentials/tokens.json", "credentials/ca.pem"}) {
    test::write_file(directory_ / file, "damaged");
    const auto opened = Access::open({.data_dir = directory_.path()});
    ASSERT_EQ(code_of(opened), Code::corrupt);
    EXPECT_THAT(opened.error().message, HasSubstr(file));
    EXPECT_EQ(read_file(directory_ / file), "damaged");
  }
}

TEST_F(Credentials, the_admins_token_outlasts_a_new_address_and_a_moved_file) {
  must(open()->write_kubeconfig({.host = "127.0.0.1", .port = 1}));
  const std::string token = admin_token();
  const auto access = open();
  must(access->write_kubeconfig({.host = "::", .port = 2}));
  EXPECT_EQ(admin_token(), token);
  EXPECT_EQ(must(kubeconfig::read(directory_ / "admin.kubeconfig")).server, "https://127.0.0.1:2");

  std::filesystem::remove(directory_ / "admin.kubeconfig");
  must(access->write_kubeconfig({.host = "127.0.0.1", .port = 2}));
  EXPECT_EQ(holder_of(*access, token).value().name, "admin");
  EXPECT_EQ(holder_of(*access, admin_token()).value().name, "admin-2");
  EXPECT_FALSE(holder_of(*access, token + "x"));
  EXPECT_FALSE(holder_of(*access, ""));
}

TEST(Tokens, are_stored_hashed_and_revoked_for_good) {
  const test::ScratchDir directory;
  auto tokens = must(Tokens::open(directory / "tokens"));
  const std::string kept = must(tokens->create({{"kept", Role::view}}));
  const std::string ended = must(tokens->create({{"ended", Role::admin}}));
  must(tokens->revoke("ended"));
  EXPECT_THAT(read_file(directory / "tokens"), Not(HasSubstr(kept.substr(10))));

  tokens = must(Tokens::open(directory / "tokens"));
  EXPECT_EQ(tokens->find(kept).value().role, Role::view);
  EXPECT_FALSE(tokens->find(ended));
  EXPECT_EQ(code_of(tokens->revoke("ended")), Code::not_found);
  EXPECT_EQ(code_of(tokens->create({{"kept", Role::admin}})), Code::already_exists);
  for (const char* name : {"", "..", "a/b", "a\nb"}) {
    EXPECT_EQ(code_of(tokens->create({{name, Role::view}})), Code::invalid_argument) << name;
  }
}

TEST(Tokens, a_revocation_that_cannot_be_saved_holds_and_can_be_repeated) {
  const test::ScratchDir directory;
  std::filesystem::create_directory(directory / "disk");
  const auto tokens = must(Tokens::open(directory / "disk/tokens"));
  const std::string secret = must(tokens->create({{"leaked", Role::admin}}));
  std::filesystem::rename(directory / "disk", directory / "away");
  EXPECT_FALSE(tokens->revoke("leaked"));
  EXPECT_FALSE(tokens->find(secret));

  std::filesystem::rename(directory / "away", directory / "disk");
  must(tokens->revoke("leaked"));
  EXPECT_FALSE(must(Tokens::open(directory / "disk/tokens"))->find(secret));
}

TEST(Kubeconfig, follows_contexts_and_files_but_runs_no_plugin) {
  const test::ScratchDir directory;
  test::write_file(directory / "ca", "PEM");
  test::write_file(directory / "token", "secret\n");
  const Path file = test::write_file(directory / "config", R"(
current-context: one
clusters: [{name: c, cluster: {server: "https://h:1", certificate-authority: ca}}]
users: [{name: file, user: {tokenFile: token}}, {name: plugin, user: {exec: {command: "true"}}}]
contexts:
- {name: one, context: {cluster: c, user: file, namespace: shop}}
- {name: two, context: {cluster: c, user: plugin}}
)");
  const kubeconfig::Context context = must(kubeconfig::read(file));
  EXPECT_EQ(context.tls.ca_pem, "PEM");
  EXPECT_EQ(context.token, "secret");
  EXPECT_EQ(context.ns, "shop");
  EXPECT_EQ(code_of(kubeconfig::read(file, "two")), Code::unsupported);
  EXPECT_EQ(code_of(kubeconfig::read(file, "three")), Code::not_found);
}

// An HTTP/2 frame of under 256 bytes.
std::string frame(char type, char flags, char stream, const std::string& payload) {
  return std::string{0, 0, static_cast<char>(payload.size()), type, flags, 0, 0, 0, stream} +
         payload;
}

// A HEADERS frame whose request has a body to come.
std::string request_head(char stream, std::string_view method, std::string_view path,
                         std::string_view type) {
  std::string block;
  const auto add = [&](std::string_view name, std::string_view value) {
    block += '\0';
    for (const std::string_view text : {name, value}) {
      block.append(1, static_cast<char>(text.size())).append(text);
    }
  };
  add(":method", method);
  add(":scheme", "http");
  add(":authority", "localhost");
  add(":path", path);
  add("content-type", type);
  return frame(1, 4, stream, block);
}

TEST(Strangers, make_room_for_others_however_many_streams_they_keep_open) {
  const test::ScratchDir directory;
  const auto access = must(Access::open({.data_dir = directory.path(), .stranger_timeout = 1h}));
  const std::string http2 = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" +
                            frame(4, 0, 0, {0, 4, 0, 0, 0, 0}) +
                            request_head(1, "GET", "/api", "text/plain") +
                            request_head(3, "GET", "/health", "text/plain");
  for (const std::string& opening :
       {http2, std::string("GET /health HTTP/1.1\r\nhost: a\r\n\r\n")}) {
    net::Loop loop;
    net::Server server(loop, {.max_connections = 1});
    std::atomic<bool> is_held = false;
    const auto hold_health = [&](const net::ExchangePtr& exchange) {
      if (exchange->request().path() == "/health") return is_held.store(true);
      exchange->respond(net::text_response(200, "ok"));
    };
    const net::Endpoint endpoint =
        must(server.listen({.host = "127.0.0.1"}, access->guard(hold_health)));
    const auto deadline = net::Clock::now() + 60s;
    const auto stranger = must(net::BlockingSocket::connect(endpoint, nullptr, deadline, {}));
    must(stranger->write(opening, deadline));
    ASSERT_TRUE(test::eventually([&] { return is_held.load(); }));
    EXPECT_TRUE(must(net::HttpClient::create(endpoint))->send({.target = "/readyz"}));
  }
}

TEST(Strangers, cannot_hold_a_stream_by_neither_reading_nor_sending) {
  const test::ScratchDir directory;
  const auto access = must(Access::open({.data_dir = directory.path(), .stranger_timeout = 50ms}));
  net::Loop loop;
  net::Server server(loop);
  const net::Endpoint endpoint =
      must(server.listen({.host = "127.0.0.1"}, access->guard([](const net::ExchangePtr& exchange) {
        exchange->respond(net::text_response(200, "ok"));
      })));
  const auto deadline = net::Clock::now() + 60s;
  const auto socket = must(net::BlockingSocket::connect(endpoint, nullptr, deadline, {}));
  const std::string no_window = frame(4, 0, 0, {0, 4, 0, 0, 0, 0});
  must(socket->write("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + no_window +
                         request_head(1, "GET", "/api", "text/plain") +
                         request_head(3, "GET", "/readyz", "text/plain") +
                         request_head(5, "POST", etcd_login_path, "application/grpc"),
                     deadline));
  std::string input;
  for (const char stream : {'\1', '\3', '\5'}) {
    const std::string cancelled = frame(3, 0, stream, {0, 0, 0, 8});
    while (input.find(cancelled) == std::string::npos) {
      ASSERT_TRUE(socket->read(input, deadline)) << "stream " << int{stream} << " is still open";
    }
  }
}

}  // namespace
}  // namespace keelson::access
