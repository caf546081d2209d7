// The answers that the unit tests expect are those that both servers give.
#include "tests/api/schema/script/script.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include <map>

#include "tests/peers/differential/servers.h"
#include "tests/support/check.h"

namespace keelson::test {
namespace {

std::string things_in(const std::string& group) { return "/apis/" + group + "/v1/things"; }

Json thing(const std::string& group, const std::string& name, const Json& spec) {
  return {{"apiVersion", group + "/v1"},
          {"kind", "Thing"},
          {"metadata", {{"name", name}}},
          {"spec", spec}};
}

class ServerPlayer {
 public:
  // Makes all the definitions at once, since each takes kube-apiserver seconds to warm up.
  ServerPlayer(const ApiServer& server, const std::vector<script::Step>& steps) : server_(server) {
    for (const script::Step& step : steps) {
      if (step.verb != "define") continue;
      defined_[step.place] =
          server_.send({"POST", definitions_path,
                        thing_definition(group_of(step), script::root_schema(step.body))});
    }
  }

  std::vector<std::string> play(const script::Step& step) {
    if (step.starts_object()) name_ = fmt::format("thing-{}", ++objects_);
    if (step.verb == "forget") return {};
    const Answer answer = step.defines() ? define(step) : server_.send(call_for(step));
    auto lines =
        answer.ok() ? script::accepted(step, answer.body) : script::refused(step, answer.causes());
    // Only Keelson gives a cause for a JSON patch that fails.
    if (step.verb == "json" && !answer.ok()) lines = {"refused"};
    for (std::string& line : lines)
      absl::StrReplaceAll({{group_, std::string(script::group)}}, &line);
    return lines;
  }

 private:
  static std::string group_of(const script::Step& step) {
    return absl::StrReplaceAll(step.place, {{".txt:", "-"}}) + ".test";
  }

  Answer define(const script::Step& step) {
    if (step.verb == "redefine") return redefine(step);
    group_ = group_of(step);
    if (defined_[step.place].ok()) server_.await_kind(things_in(group_));
    return defined_[step.place];
  }

  // A new default shows when the new schema is in force.
  Answer redefine(const script::Step& step) {
    Json schema = script::root_schema(step.body);
    schema["properties"]["mark"] = {{"type", "string"}, {"default", step.place}};
    Answer answer = server_.send({"PATCH", definitions_path + "/things." + group_,
                                  thing_definition(group_, schema), merge_patch_type});
    EXPECT_TRUE(eventually([&] { return current().body.value("mark", "") == step.place; }));
    return answer;
  }

  [[nodiscard]] Answer current() const {
    return server_.send({"GET", things_in(group_) + '/' + name_});
  }

  [[nodiscard]] Call call_for(const script::Step& step) const {
    const std::string query = "?fieldManager=" + (step.manager.empty() ? "test" : step.manager);
    const std::string target = things_in(group_) + '/' + name_ + query;
    Json object = thing(group_, name_, step.body);
    if (step.verb == "create") return {"POST", things_in(group_) + query, object};
    if (step.verb == "json") return {"PATCH", target, step.body, json_patch_type};
    if (step.verb == "merge") return {"PATCH", target, object, merge_patch_type};
    if (step.verb == "update") {
      object["metadata"]["resourceVersion"] = current().resource_version();
      return {"PUT", target, object};
    }
    return {"PATCH", target + (step.verb == "force" ? "&force=true" : ""), object,
            apply_patch_type};
  }

  const ApiServer& server_;
  std::map<std::string, Answer> defined_;
  std::string group_;
  std::string name_;
  int objects_ = 0;
};

TEST(BothServers, give_the_answers_in_the_scripts) {
  std::vector<script::Step> steps;
  for (const std::string& name : script::names()) {
    std::ranges::move(script::read(name), std::back_inserter(steps));
  }
  for (const ApiServer& server : servers()) {
    ServerPlayer player(server, steps);
    for (const script::Step& step : steps) {
      EXPECT_EQ(player.play(step), step.answer) << step.place << " on " << server.name;
    }
  }
}

// The outcome of each expression, as the rule of a string.
std::map<std::string, std::string> outcomes_on(const ApiServer& server,
                                               std::vector<std::string> sources) {
  const std::string group = "expressions.test";
  const auto define = [&] {
    Json spec{{"type", "string"}, {"maxLength", 8}};
    for (const std::string& source : sources)
      spec["x-kubernetes-validations"].push_back({{"rule", source}});
    return server.send(
        {"POST", definitions_path, thing_definition(group, script::root_schema(spec))});
  };
  std::map<std::string, std::string> outcomes;
  for (const Cause& cause : define().causes()) {
    outcomes[sources.at(std::stoul(cause.field.substr(cause.field.rfind('[') + 1)))] = "refused";
  }
  std::erase_if(sources, [&](const std::string& source) { return outcomes.contains(source); });
  EXPECT_TRUE(define().ok());
  server.await_kind(things_in(group));

  const auto causes = server.send({"POST", things_in(group), thing(group, "a", "text")}).causes();
  for (const std::string& source : sources) {
    outcomes[source] = "true";
    for (const Cause& cause : causes) {
      if (!cause.message.ends_with("rule: " + source)) continue;
      outcomes[source] = cause.message.ends_with("failed rule: " + source) ? "false" : "fails";
    }
  }
  return outcomes;
}

TEST(BothServers, give_expressions_the_listed_outcomes) {
  auto expressions = script::expressions();
  std::erase_if(expressions, [](const auto& expression) { return !expression.in_kubernetes; });
  std::vector<std::string> sources;
  std::ranges::transform(expressions, std::back_inserter(sources), &script::Expression::source);
  for (const ApiServer& server : servers()) {
    auto outcomes = outcomes_on(server, sources);
    for (const auto& expression : expressions) {
      EXPECT_EQ(outcomes[expression.source], expression.outcome)
          << expression.source << " on " << server.name;
    }
  }
}

}  // namespace
}  // namespace keelson::test
