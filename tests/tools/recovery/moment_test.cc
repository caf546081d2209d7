#include "api/recovery/moment.h"

#include "tests/support/check.h"
#include "tests/support/fake_clock.h"

namespace keelson::test {
namespace {

using namespace std::chrono_literals;

TEST(Moment, is_a_revision_a_date_or_an_age) {
  constexpr Time now = FakeClock::start;
  const std::map<std::string, Moment> meanings = {{"7890123456789", Revision{7890123456789}},
                                                  {" 42\r\n", Revision{42}},
                                                  {"2027-01-01T01:02:03Z", now + 1h + 2min + 3s},
                                                  {"2027-01-01T00:00:00.000005Z", now + 5us},
                                                  {"2027-01-01 02:00+02:00", now},
                                                  {"1h30m ago", now - 90min},
                                                  {"10s", now - 10s}};
  for (const auto& [text, moment] : meanings) {
    EXPECT_TRUE(must(recovery::parse_moment(text, now)) == moment) << text;
  }
  for (const char* text :
       {"", "0", "-5", "-10m", "inf", "ago", "2027-02-30T00:00:00Z", "2027-01-01",
        "99999999999999999999", "infinite-past", "infinite-future"}) {
    EXPECT_EQ(code_of(recovery::parse_moment(text, now)), Code::invalid_argument) << text;
  }
}

}  // namespace
}  // namespace keelson::test
