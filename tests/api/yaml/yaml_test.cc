#include "api/yaml/yaml.h"

#include <gmock/gmock.h>

#include <random>

#include "tests/support/check.h"

namespace keelson::yaml {
namespace {

using test::must;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// As text, so that 1 and 1.0 differ.
std::string meaning(std::string_view text) { return must(parse_one(text)).dump(); }

std::string refusal(std::string_view text) {
  const auto objects = parse_objects(text);
  return objects ? "accepted" : objects.error().message;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

TEST(Yaml, plain_scalars_follow_version_1_1) {
  EXPECT_EQ(meaning("[yes, Off, y, ~, 0644, 0x1F, 0b11, 1_000, 08, 1.0, 1e3, .5, -0.25]"),
            "[true,false,true,null,420,31,3,1000,8,1,1000,0.5,-0.25]");
  EXPECT_EQ(meaning(R"(["yes", '12', 1.2.3, 2024-01-02, 12:30, tRUE, 1e999, !!str 5, 0x, -, .])"),
            R"(["yes","12","1.2.3","2024-01-02","12:30","tRUE","1e999","5","0x","-","."])");
}

TEST(Yaml, integers_keep_64_bits) {
  const std::string numbers = "[9007199254740993,9223372036854775807,-9223372036854775808]";
  EXPECT_EQ(meaning(numbers), numbers);
  EXPECT_EQ(meaning(R"({"n":)" + numbers + "}"), R"({"n":)" + numbers + "}");
}

TEST(Yaml, merge_keys_fill_in_and_later_keys_win) {
  const Json read =
      must(parse_one("a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc:\n  <<: [*a, *b]\n  r: 3\n"));
  EXPECT_EQ(read["c"].dump(), R"({"p":1,"q":1,"r":3})");
}

TEST(Yaml, empty_documents_are_skipped_and_lists_flattened) {
  const auto objects =
      must(parse_objects("---\n# nothing\n---\nkind: A\n---\n---\nkind: List\nitems:\n- kind: B\n- "
                         "kind: List\n  items:\n  - kind: C\n"));
  ASSERT_EQ(objects.size(), 3U);
  EXPECT_EQ(objects[2].value["kind"], "C");
  EXPECT_EQ(objects[0].outline.line, 4);
  EXPECT_EQ(objects[1].outline.line, 9);
  EXPECT_EQ(objects[2].outline.line_of("kind"), 12);
  EXPECT_TRUE(must(parse("")).empty());
}

TEST(Yaml, line_ends_and_encodings_change_nothing) {
  const std::string expected = R"({"a":"x\ny\n","b":"é"})";
  EXPECT_EQ(meaning("\xEF\xBB\xBF"
                    "a: |\r\n  x\r\n  y\r\nb: é\r\n"),
            expected);
  EXPECT_EQ(meaning("\xEF\xBB\xBF{\r\n\t\"a\": \"x\\ny\\n\",\r\n\t\"b\": \"\\u00e9\"\r\n}"),
            expected);
  const std::u16string wide = u"\uFEFFa: |\r\n  x\r\n  y\r\nb: é\r\n";
  EXPECT_EQ(meaning({reinterpret_cast<const char*>(wide.data()), wide.size() * 2}), expected);
}

TEST(Yaml, every_field_knows_its_line) {
  for (const char* text :
       {"a:\n  b.c: 1\n  list:\n  - x: 1\n  - x: 2\n    z: 3\n",
        "{\"a\": {\n\"b.c\": 1,\n\"list\": [\n{\"x\": 1},\n{\"x\": 2,\n\"z\": 3\n}]}}"}) {
    const Outline outline = must(parse(text)).at(0).outline;
    EXPECT_EQ(outline.line_of("a.b.c"), 2) << text;
    EXPECT_EQ(outline.line_of("a[b.c]"), 2) << text;
    EXPECT_EQ(outline.line_of(".a.list[1].z"), 6) << text;
    EXPECT_EQ(outline.line_of("a.list[1].absent"), 5) << text;
  }
}

TEST(Yaml, mistakes_are_refused_with_their_line) {
  EXPECT_THAT(refusal("a: 1\nb: 2\n  c: 3\n"), StartsWith("line 3: not valid YAML"));
  EXPECT_THAT(refusal("a:\n\tb: 1\n"), StartsWith("line 2: "));
  EXPECT_THAT(refusal("a: 1\nb: *c\n"), StartsWith("line 2: an alias"));
  EXPECT_THAT(refusal("a: &a\n  b: *a\n"), StartsWith("line 2: an alias"));
  EXPECT_THAT(refusal("a: 1\nb: .inf\n"), StartsWith("line 2: JSON has no infinity"));
  EXPECT_THAT(refusal("a: 1\nb: {{ .Values.b }}\n"),
              StartsWith("line 2: a key is a list or a mapping"));
  EXPECT_THAT(refusal("a: 1\nb: caf\xE9\n"), StartsWith("line 2: this is not UTF-8"));
  EXPECT_THAT(refusal(std::string("a: 1\n\0b: 2\n", 11)), StartsWith("line 2: this is not UTF-8"));
  EXPECT_THAT(refusal("a: 1\n---\n- b\n"), StartsWith("line 3: expected an object"));
  EXPECT_THAT(refusal("{\n\"a\": 1\n\"b\": 2\n}"), StartsWith("line 3: not valid JSON"));
  EXPECT_EQ(test::code_of(parse_one("a: 1\n---\nb: 2\n")), Code::invalid_argument);
}

TEST(Yaml, an_error_does_not_repeat_the_text) {
  for (const char* text :
       {"password: \"hunter2\n", "password: *hunter2\n", "password: !!int hunter2\n",
        "{\"password\": \"hunter2}", "password: [hunter2\n"}) {
    EXPECT_THAT(refusal(text), StartsWith("line "));
    EXPECT_THAT(refusal(text), Not(HasSubstr("hunter2")));
  }
}

TEST(Yaml, nesting_is_bounded) {
  const auto nested = [](std::size_t depth) { return repeated("[", depth) + repeated("]", depth); };
  EXPECT_TRUE(parse(nested(max_depth)));
  EXPECT_THAT(refusal(nested(max_depth + 1)), HasSubstr("nested more than"));
  EXPECT_THAT(refusal(nested(500'000)), HasSubstr("nested more than"));
  EXPECT_THAT(refusal(repeated("{\"a\":", 500'000)), HasSubstr("nested more than"));
  EXPECT_THAT(refusal(repeated("- ", 500'000)), HasSubstr("nested more than"));
  EXPECT_THAT(
      refusal("a: &a " + nested(200) + "\nb: " + repeated("[", 100) + "*a" + repeated("]", 100)),
      HasSubstr("nested more than"));
}

TEST(Yaml, alias_expansion_and_size_are_bounded) {
  std::string text = "a0: &a0 " + std::string(1000, 'x') + "\n";
  for (int level = 1; level < 30; ++level) {
    text += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", level, level - 1);
  }
  EXPECT_THAT(refusal(text), HasSubstr("aliases expand to more than"));
  EXPECT_EQ(test::code_of(parse(std::string(max_text_bytes + 1, ' '))), Code::too_large);
}

TEST(Yaml, is_written_in_block_style) {
  EXPECT_EQ(
      emit(Json::parse(R"({"a":[{"b":"x\ny\n","c":[]},"no"],"d":{"e":"1.0","f":"/bin/sh"}})")),
      "a:\n- b: |\n    x\n    y\n  c: []\n- \"no\"\nd:\n  e: \"1.0\"\n  f: /bin/sh\n");
}

std::string awkward_text(std::mt19937_64& random) {
  static const std::vector<std::string> pieces = {"a",
                                                  "no",
                                                  "1",
                                                  "0x1",
                                                  ".",
                                                  "e3",
                                                  " ",
                                                  "\n",
                                                  "\n",
                                                  "\t",
                                                  "\r",
                                                  ":",
                                                  "#",
                                                  "-",
                                                  "---",
                                                  "'",
                                                  "\"",
                                                  "\\",
                                                  "{",
                                                  "*",
                                                  "&",
                                                  "|",
                                                  "~",
                                                  "<<",
                                                  "é",
                                                  "\u0085",
                                                  "\u2028",
                                                  "\uFEFF",
                                                  "😀",
                                                  "\x7f",
                                                  "\x01",
                                                  std::string(1, '\0'),
                                                  std::string(600, 'k')};
  std::string text;
  for (auto count = random() % 5; count > 0; --count) text += pieces[random() % pieces.size()];
  return text;
}

Json awkward_value(std::mt19937_64& random, int depth) {
  const auto choice = random() % (depth > 0 ? 8 : 5);
  if (choice == 0) return static_cast<std::int64_t>(random());
  if (choice == 1) return std::vector<Json>{true, nullptr, 0.1, 1e300, -2.5e-9}[random() % 5];
  if (choice < 5) return awkward_text(random);
  Json value = choice == 5 ? Json::array() : Json::object();
  for (auto count = random() % 4; count > 0; --count) {
    (choice == 5 ? value.emplace_back() : value[awkward_text(random)]) =
        awkward_value(random, depth - 1);
  }
  return value;
}

TEST(Yaml, what_is_written_reads_back_the_same) {
  std::mt19937_64 random(test::seed());
  for (int round = 0; round < 3000; ++round) {
    const Json value = {{"value", awkward_value(random, 3)}};
    const Result<Json> read = parse_one(emit(value));
    ASSERT_EQ(read ? read->dump() : read.error().message, value.dump()) << emit(value);
  }
}

}  // namespace
}  // namespace keelson::yaml
