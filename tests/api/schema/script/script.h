// tests/api/schema/script/script.h: scenarios for schemas and patches, written as text. The unit
// tests play them on the libraries, and the tests against peers on Keelson and on kube-apiserver.
//
// A line is a verb and JSON, and the indented lines below it are the answer: the object's `spec`,
// or the causes of a refusal. With VERB:MANAGER the answer also lists who owns what.
//
//   define, redefine  the schema of `spec`; only `redefine` keeps the current object
//   create, update    a `spec`; what is created becomes the current object
//   merge, json       a merge patch of `spec`, or a JSON patch
//   apply, force      server-side apply of a `spec`
//   forget            leaves the current object, so that the next apply creates one
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "api/schema/cause.h"

namespace keelson::test::script {

using Json = nlohmann::json;

// The group that answers name. A player that uses another one replaces it.
inline constexpr std::string_view group = "example.test";

struct Step {
  std::string place;  // FILE:LINE
  std::string verb;
  std::string manager;
  Json body;
  std::vector<std::string> answer;

  [[nodiscard]] bool defines() const { return verb.ends_with("define"); }
  [[nodiscard]] bool starts_object() const {
    return verb == "define" || verb == "create" || verb == "forget";
  }
};

[[nodiscard]] std::vector<std::string> names();
[[nodiscard]] std::vector<Step> read(const std::string& name);

[[nodiscard]] Json root_schema(const Json& spec_schema);
[[nodiscard]] std::vector<std::string> accepted(const Step& step, const Json& object);
[[nodiscard]] std::vector<std::string> refused(const Step& step, const schema::Causes& causes);

// The lines of tests/api/cel/expressions.txt.
struct Expression {
  std::string outcome;
  std::string source;
  bool in_kubernetes = true;
};
[[nodiscard]] std::vector<Expression> expressions();

}  // namespace keelson::test::script
