#include "controllers/process/ports.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "controllers/shim/posix.h"
#include "tests/support/scratch.h"

namespace keelson::process {
namespace {

class Ports : public testing::Test {
 protected:
  const Key one{"default", "one"};
  const Key two{"default", "two"};
  bool running = false;
  PortBook book{[this](const Key&) { return running; }};
};

TEST_F(Ports, a_port_is_kept_for_a_program_that_has_yet_to_bind_it) {
  const std::vector<Port> wanted{{"http", test::free_port()}};
  ASSERT_TRUE(book.reserve(one, wanted, {}));
  EXPECT_FALSE(book.reserve(two, wanted, {}));
  book.settle(one);
  running = true;
  EXPECT_THAT(book.check(two, wanted, {}).error().message, testing::HasSubstr("default/one"));
  running = false;
  EXPECT_TRUE(book.reserve(two, wanted, {}));
}

TEST_F(Ports, a_bound_port_is_taken_unless_the_run_to_be_replaced_has_it) {
  const int number = test::free_port();
  const shim::Fd socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const std::vector<Port> wanted{{"http", number}};
  EXPECT_TRUE(book.check(one, wanted, {}));
  const sockaddr_in address{
      AF_INET, htons(static_cast<uint16_t>(number)), {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  EXPECT_EQ(book.check(one, wanted, {}).error().reason, "PortInUse");
  EXPECT_TRUE(book.check(one, wanted, wanted));
}

TEST_F(Ports, free_ports_differ_and_stay_the_same_over_a_restart) {
  const std::vector<Port> wanted{{"a"}, {"b"}};
  const auto first = book.reserve(one, wanted, {}).value();
  EXPECT_NE(first[0].port, first[1].port);
  EXPECT_EQ(book.reserve(one, wanted, first).value(), first);
  const auto other = book.reserve(two, wanted, first).value();
  EXPECT_NE(other[0].port, first[0].port);
}

}  // namespace
}  // namespace keelson::process
