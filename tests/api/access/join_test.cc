#include "api/access/join.h"

#include <gmock/gmock.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "api/access/access.h"
#include "api/net/http_client.h"
#include "api/net/server.h"
#include "tests/support/check.h"
#include "tests/support/fake_clock.h"
#include "tests/support/scratch.h"

namespace keelson::access {
namespace {

using resource::Json;
using resource::Role;
using test::code_of;
using test::must;

// A gate whose other routes all answer 200.
struct JoinServer {
  JoinServer() {
    const net::Handler gate = access->guard(
        [](const net::ExchangePtr& exchange) { exchange->respond(net::text_response(200, "ok")); });
    must(server.listen({.unix_path = directory / "socket"}, gate));
    const auto front = [this, gate](const net::ExchangePtr& exchange) {
      ++requests;
      gate(exchange);
      if (loses_answers) exchange->abort();
    };
    endpoint = must(server.listen({.host = "127.0.0.1", .tls = true}, front, access->tls()));
  }

  [[nodiscard]] net::Response as_owner(const net::ClientRequest& request) const {
    return must(must(net::HttpClient::create({.unix_path = directory / "socket"}))->send(request));
  }
  [[nodiscard]] net::Response invite(const Json& wanted) const {
    return as_owner({.method = "POST", .target = std::string(tokens_path), .body = wanted.dump()});
  }
  [[nodiscard]] std::string token(const char* name = "one", const char* role = "node") const {
    return Json::parse(invite({{"name", name}, {"role", role}}).body).at("token");
  }
  [[nodiscard]] int status_of(const std::string& secret, std::string target) const {
    const auto http =
        must(net::HttpClient::create(endpoint, {.tls = {.ca_pem = access->authority()}}));
    return must(http->send({.target = std::move(target), .headers = {{"authorization", secret}}}))
        .status;
  }

  test::ScratchDir directory;
  std::shared_ptr<test::FakeClock> clock = std::make_shared<test::FakeClock>(system_clock()->now());
  std::unique_ptr<Access> access =
      must(Access::open({.data_dir = directory.path(), .clock = clock}));
  std::atomic<int> requests = 0;
  std::atomic<bool> loses_answers = false;
  net::Loop loop;
  net::Server server{loop};
  net::Endpoint endpoint;
};

class Joining : public testing::Test, protected JoinServer {
 protected:
  Result<Credential> join_in(const char* name, std::string text, Role role = Role::node) {
    return join({directory / name, role, {endpoint.authority()}, std::move(text)});
  }
};

TEST_F(Joining, a_token_works_once_and_opens_nothing_by_itself) {
  const std::string text = token();
  EXPECT_EQ(status_of(must(parse_join_token(text)).secret, "/keelson/v1/node/x"), 401);
  const Credential credential = must(join_in("first", text));
  EXPECT_EQ(credential.subject, "one");
  EXPECT_EQ(status_of(credential.secret, "/keelson/v1/node/x"), 200);
  EXPECT_EQ(code_of(join_in("second", text)), Code::unauthenticated);
  EXPECT_EQ(invite({{"name", "one"}, {"role", "node"}}).status, 409);

  // Later starts need no server, with the spent token or without.
  server.stop();
  EXPECT_EQ(must(join_in("first", text)).secret, credential.secret);
  EXPECT_EQ(must(join_in("first", "")).secret, credential.secret);
  const auto reopened = must(Access::open({.data_dir = directory.path()}));
  const auto holder = reopened->authenticate(
      {.headers = {{"authorization", credential.secret}}, .peer = std::make_shared<net::Peer>()});
  EXPECT_EQ(holder.value_or(resource::Caller{}).subject, "one");
  EXPECT_THAT(test::read_file(directory / "credentials/tokens.json"),
              testing::Not(testing::HasSubstr(credential.secret)));
}

TEST_F(Joining, a_join_whose_answer_was_lost_is_finished_by_the_next_start) {
  const std::string text = token();
  loses_answers = true;
  EXPECT_EQ(code_of(join_in("machine", text)), Code::unavailable);
  ASSERT_TRUE(test::eventually([&] {
    return as_owner({.target = std::string(tokens_path)}).body.find("expires") == std::string::npos;
  }));
  loses_answers = false;
  std::filesystem::copy(directory / "machine", directory / "without-token");
  EXPECT_EQ(status_of(must(join_in("machine", text)).secret, "/keelson/v1/node/x"), 200);
  EXPECT_EQ(status_of(must(join_in("without-token", "")).secret, "/keelson/v1/node/x"), 200);
}

TEST_F(Joining, nothing_is_sent_to_a_server_of_another_authority) {
  const JoinServer other;
  const std::string text = token();
  EXPECT_EQ(code_of(join({directory / "machine", Role::node, {other.endpoint.url()}, text})),
            Code::unavailable);
  must(join({directory / "machine", Role::node, {other.endpoint.url(), endpoint.url()}, text}));
  EXPECT_EQ(other.requests, 0);
}

TEST_F(Joining, a_token_ends_when_it_expires_is_replaced_or_is_revoked) {
  const std::string replaced = token();
  const std::string revoked = token();
  EXPECT_EQ(code_of(join_in("machine", replaced)), Code::unauthenticated);
  EXPECT_EQ(as_owner({.method = "DELETE", .target = "/keelson/v1/tokens/one@node"}).status, 200);
  EXPECT_EQ(code_of(join_in("machine", revoked)), Code::unauthenticated);
  const std::string old = token();
  clock->advance(std::chrono::hours(25));
  EXPECT_THAT(join_in("machine", old).error().message, testing::HasSubstr("expired"));
}

TEST_F(Joining, a_bad_token_costs_neither_itself_nor_the_credential_that_is_there) {
  const std::string text = token();
  EXPECT_EQ(code_of(join_in("machine", text, Role::site)), Code::invalid_argument);
  for (const std::string& bad :
       {text.substr(0, 40), text.substr(0, text.size() - 99), std::string("\xff\xfe")}) {
    const Result<Credential> joined = join_in("machine", bad);
    ASSERT_FALSE(joined);
    EXPECT_THAT(joined.error().message, testing::HasSubstr("join token"));
  }
  const std::string as_saved =
      "\xef\xbb\xbf" + text.substr(0, 80) + "\r\n" + text.substr(80) + "\r\n";
  const Credential credential = must(join_in("machine", as_saved));
  EXPECT_EQ(code_of(join_in("machine", token("two"))), Code::invalid_argument);
  Credential unknown = credential;
  unknown.secret = "unknown";
  EXPECT_EQ(code_of(join_in("machine", to_text(unknown))), Code::unauthenticated);
  EXPECT_EQ(must(join_in("machine", "")).secret, credential.secret);
  for (const char* name : {"", "Upper", "a/b", "a..b", "-a", "a@node"}) {
    EXPECT_EQ(invite({{"name", name}, {"role", "node"}}).status, 400) << name;
  }
}

TEST_F(Joining, a_narrow_role_reaches_only_its_own_routes) {
  const std::string site = must(join_in("site", token("one", "site"), Role::site)).secret;
  EXPECT_EQ(status_of(site, "/keelson/v1/site/mailbox"), 200);
  for (const char* path : {"/keelson/v1/node/lease", "/keelson/v1/site", "/keelson/v1/tokens",
                           "/metrics", "/api/v1/configmaps", "/v3/kv/range", "/keelson/v1/kinds"}) {
    EXPECT_EQ(status_of(site, path), 403) << path;
  }
}

}  // namespace
}  // namespace keelson::access
