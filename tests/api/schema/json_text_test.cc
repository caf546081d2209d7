#include "api/schema/json_text.h"

#include <gtest/gtest.h>

#include <random>

#include "api/schema/node.h"
#include "tests/support/check.h"

namespace keelson::schema {
namespace {

std::string random_text(std::mt19937_64& random) {
  static const std::vector<std::string> pieces = {"a", "key", "\"", "\\", "\n",  "\x7f",
                                                  "é", "😀",  "/",  " ",  {'\0'}};
  std::string text;
  for (auto count = random() % 4; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

Json random_value(std::mt19937_64& random, int depth) {
  const auto kind = random() % (depth == 0 ? 6 : 9);
  if (kind == 0) return random() % 2 == 0 ? Json() : Json(random() % 2 == 0);
  if (kind == 1) return random() >> (random() % 64);
  if (kind == 2) return -static_cast<std::int64_t>(random() >> (1 + random() % 62)) - 1;
  if (kind == 3)
    return std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 200) - 150);
  if (kind < 6) return random_text(random);
  Json value = kind == 6 ? Json::array() : Json::object();
  for (auto count = random() % 4; count > 0; --count) {
    (kind == 6 ? value.emplace_back() : value[random_text(random)]) =
        random_value(random, depth - 1);
  }
  return value;
}

TEST(JsonText, agrees_with_the_library_in_both_directions) {
  std::mt19937_64 random(test::seed());
  for (int round = 0; round < 2000; ++round) {
    const Json value = random_value(random, 4);
    ASSERT_EQ(to_text(value), value.dump());
    const Json read = parse_text(value.dump(1));
    ASSERT_EQ(read.dump(), value.dump());
    ASSERT_EQ(read.type(), value.type());
  }
}

TEST(JsonText, bytes_that_are_not_utf8_are_replaced) {
  EXPECT_EQ(to_text(Json{{"\xff", "a\xc3"}}), "{\"�\":\"a�\"}");
}

TEST(JsonText, names_that_are_equal_once_written_can_be_read_back) {
  const Json value{{"caf\xe8", {1, 2}}, {"caf\xe9", nullptr}};
  EXPECT_EQ(parse_text(to_text(value)).dump(), "{\"caf�\":null}");
}

TEST(JsonText, what_is_doubtful_is_discarded) {
  for (const char* text :
       {"", "{", "{} {}", R"({"a":1,"b":{"c":1,"c":1}})", "\"\xff\"", "[[[1]]]"}) {
    EXPECT_TRUE(parse_text(text, {.max_depth = 2, .refuses_repeated_names = true}).is_discarded())
        << text;
  }
  EXPECT_EQ(parse_text("[[1]]", {.max_depth = 2}).dump(), "[[1]]");
}

TEST(JsonText, only_the_objects_own_managed_fields_are_skipped) {
  const std::string inner = R"("spec":{"metadata":{"managedFields":1}})";
  const Json read = parse_text(R"({"metadata":{"managedFields":[{}],"name":"a"},)" + inner + "}",
                               {.skips_managed_fields = true});
  EXPECT_EQ(read.dump(), R"({"metadata":{"name":"a"},)" + inner + "}");
}

}  // namespace
}  // namespace keelson::schema
