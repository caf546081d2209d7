// A file must mean to Keelson what it means to kubectl.
#include <gtest/gtest.h>

#include <sstream>

#include "api/yaml/yaml.h"
#include "tests/support/check.h"
#include "tests/support/peers.h"

namespace keelson::yaml {
namespace {

const std::string header = "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w}\n";
const std::string json_object =
    R"({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w"})";

std::string objects_in(std::string_view text) {
  const auto documents = parse_objects(text);
  if (!documents) return "refused";
  std::string all;
  for (const Document& document : *documents) all += document.value.dump(1) + "\n";
  return all;
}

// With --local, kubectl asks no server.
std::string objects_for_kubectl(std::string_view text) {
  const test::ScratchDir scratch;
  const auto config = test::write_file(
      scratch / "config",
      fmt::format("current-context: c\ncontexts: [{{name: c, context: {{cluster: c}}}}]\n"
                  "clusters: [{{name: c, cluster: {{server: 'http://127.0.0.1:{}'}}}}]\n",
                  test::free_port()));
  const test::Finished printed = test::run(
      test::kubectl(config, {"annotate", "--local", "-f", test::write_file(scratch / "input", text),
                             "absent-", "-o", "json"}));
  if (printed.code != 0) return "refused";
  std::string all;
  std::istringstream stream(printed.out);
  for (Json object; !(stream >> std::ws).eof() && stream >> object;) {
    if (object["metadata"]["annotations"].empty()) object["metadata"].erase("annotations");
    all += object.dump(1) + "\n";
  }
  return all;
}

void expect_both_read(const std::string& text) {
  const std::string ours = objects_in(text);
  EXPECT_NE(ours, "refused") << text << parse_objects(text).error().message;
  EXPECT_EQ(ours, objects_for_kubectl(text)) << text;
}

TEST(KubectlMeaning, plain_scalars) {
  std::string text = header + "spec:\n";
  for (const char* scalar : {"y",
                             "N",
                             "yes",
                             "No",
                             "ON",
                             "off",
                             "oN",
                             "True",
                             "tRUE",
                             "~",
                             "null",
                             "Null",
                             "nULL",
                             "",
                             "0",
                             "-0",
                             "+1",
                             "007",
                             "08",
                             "0644",
                             "0o17",
                             "0O17",
                             "0x1F",
                             "0X1f",
                             "-0x1F",
                             "0b101",
                             "-0b11",
                             "0x",
                             "0b2",
                             "1_000",
                             "_1",
                             "1_",
                             "0_7",
                             "1.0",
                             "1.10",
                             "1.",
                             ".5",
                             "-.5",
                             "+.5",
                             "._5",
                             ".5_5",
                             "1_0.5",
                             "1e3",
                             "1E-3",
                             "1e+3",
                             "1e",
                             "e3",
                             "12e03",
                             "1e21",
                             "1e999",
                             "1e-999",
                             "0.1e1",
                             "1.2.3",
                             "0x1p3",
                             "inf",
                             "NaN",
                             ".",
                             "..",
                             "+",
                             "--1",
                             "+-1",
                             "1-",
                             "=",
                             "9007199254740993",
                             "9223372036854775807",
                             "-9223372036854775808",
                             "-9223372036854775809",
                             "123456789012345678901234567890",
                             "12:30",
                             "1:20:30",
                             "2024-01-02",
                             "2024-01-02T03:04:05Z",
                             "2024-1-2 3:4:5",
                             "1,000",
                             "<<",
                             "a#b",
                             "a #b",
                             "a:b",
                             "http://h:80/p?q#f",
                             "-a",
                             "?a",
                             ":a",
                             "é",
                             "!!str 1",
                             "!!int '1'",
                             "!!float 1",
                             "!!bool 'yes'",
                             "!!null ''",
                             "!!str",
                             "!!binary aGk=",
                             "!own 1",
                             "! 1",
                             "!!timestamp 2024-01-02"}) {
    text += fmt::format("  \"{0}\": {0}\n", scalar);
  }
  expect_both_read(text);
}

TEST(KubectlMeaning, quoted_and_block_text) {
  const std::string text = header + R"(spec:
  single: 'it''s \n'
  double: "\t\n\\\"\x41\u00e9\U0001F600\e\0\ \_\N"
  folded_quote: "one
    two

    three \
    four"
  plain: one
    two

    three
  literal: |
    a
      b

    # c
  strip: |-
    a

  keep: |+
    a

  folded: >
    a
    b

    c
      d
    e
  folded_strip: >-
    a
    b
  indented: |2
      a
    b
  tab: |
    all:
    )" + "\tmake  \n" + R"(  empty: |
  leading: |

    a
  last: |
    no final line end)";
  expect_both_read(text);
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : text) windows += c == '\n' ? "\r\n" : std::string(1, c);
  expect_both_read(windows);
}

TEST(KubectlMeaning, keys_anchors_and_merges) {
  expect_both_read(header + R"(spec:
  keys: {1: a, 0x10: b, yes: c, off: d, 1.5: e, "y": f, 2024-01-02: g}
  twice: {a: 1, a: 2}
  one: &one {p: 1, q: 1, deep: {a: 1}}
  two: &two {q: 2, r: 2, deep: {b: 2}}
  after: {<<: *one, p: 9}
  before: {p: 9, <<: *one}
  both: {<<: [*one, *two]}
  again:
    <<: *one
    <<: *two
  inline: {<<: {a: 1}, b: 2}
  quoted: {"<<": *one}
  scalar: &s 0644
  copy: [*s, &s other, *s]
  ? long key
  : value
)");
}

TEST(KubectlMeaning, flow_collections_as_people_lay_them_out) {
  expect_both_read(header + R"(spec:
  command: [
    "a",   # comment
    b c,
  ]
  flush: [
  a,
b
]
  map: {
    a: 1, "b":2, c, d: ,
  }
  addresses: [127.0.0.1:80, http://h/p, --flag=a:b, -1, -x]
  pairs: [a: 1]
)");
}

TEST(KubectlMeaning, what_only_yaml_1_1_allows) {
  for (const char* body :
       {"spec: [cat, -]\n", "spec: [-, a]\n", "spec: \"one\ntwo\"\n", "spec:\n  a: 'one\n  two'\n",
        "spec: \"a\"#comment\n", "spec: [a]#comment\n"}) {
    expect_both_read(header + body);
  }
}

TEST(KubectlMeaning, documents_and_lists) {
  expect_both_read("# title\n---\n---\n" + header + "--- # next\n\n---\n" + header +
                   "...\n---\nnull\n---\n");
  expect_both_read("apiVersion: v1\nkind: List\nitems:\n- " + json_object + "}\n- " + json_object +
                   "}\n");
  expect_both_read("apiVersion: example.com/v1\nkind: WidgetList\nitems:\n- metadata: {name: w}\n");
  expect_both_read(header + "spec: {a:\t1}  \t\nother:\tb\t# tabs\n");
}

TEST(KubectlMeaning, json) {
  expect_both_read(
      json_object +
      ",\n\t\"spec\": [\"\\ud83d\\ude00\\/\", 9007199254740993, 1.5, 1.0, 1e3, \"yes\"]}\n" +
      json_object + "}");
  expect_both_read(json_object + ", spec: [yes, 'a',]}");
}

TEST(KubectlMeaning, utf_16) {
  const std::string narrow = header + "spec: yes\n";
  std::string wide = "\xFF\xFE";
  for (const char c : narrow) wide += {c, '\0'};
  expect_both_read(wide);
}

TEST(KubectlMeaning, both_refuse) {
  for (const char* body : {"spec: .inf\n", "spec: *absent\n", "spec:\n\ta: 1\n", "spec: a: b\n",
                           "spec: {{ a }}\n", "spec: {<<: 1}\n", "spec: {~: 1}\n",
                           "spec: \"\\q\"\n", "spec: !!int a\n", "spec: &a.b 1\n", "---\n- a\n"}) {
    EXPECT_EQ(objects_in(header + body), "refused") << body;
    EXPECT_EQ(objects_for_kubectl(header + body), "refused") << body;
  }
}

TEST(KubectlMeaning, reads_what_keelson_writes) {
  Json object = test::must(parse_one(header));
  object["spec"] = {"no",    "1e3",    "0644", "",      "a: b", "- a", "x\ny",          " x\n",
                    "a\n\n", "\u2028", "\x7f", "12:30", "é",    1e300, 9007199254740993};
  EXPECT_EQ(objects_for_kubectl(emit(object)), object.dump(1) + "\n");
}

}  // namespace
}  // namespace keelson::yaml
