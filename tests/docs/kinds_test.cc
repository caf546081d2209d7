// docs/kinds.md is made from the schemas that the server uses.
#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <gtest/gtest.h>

#include "controllers/plane/planner.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

namespace keelson::test {
namespace {

using resource::Json;
using resource::member;
using resource::text_of;

constexpr std::string_view page_head = R"(# Kinds

Keelson's own kinds, in `keelson.dev/v1`. This page is made from their schemas, which
`kubectl explain KIND` also shows. A field marked * is required. [Resources](resources.md) lists the
kinds that Keelson shares with Kubernetes.

A status may also have `observedGeneration` and `conditions`, each with `type`, `status`, `reason`,
`message`, `observedGeneration` and `lastTransitionTime`.
)";

std::string cell(std::string_view text) {
  return absl::StrReplaceAll(std::string(text), {{"|", "\\|"}, {"\n", " "}, {"<", "&lt;"}});
}

// The schema of what a list or a map holds, or else the schema itself.
Json element_of(const Json& schema) {
  if (schema.contains("items")) return element_of(schema["items"]);
  const Json& values = member(schema, "additionalProperties");
  return values.is_object() ? element_of(values) : schema;
}

std::string type_text(const Json& schema) {
  if (schema.contains("items")) return "list of " + type_text(schema["items"]);
  if (const Json& values = member(schema, "additionalProperties"); values.is_object()) {
    return "map of " + type_text(values);
  }
  if (!schema.contains("enum")) return schema.value("type", "any");
  return fmt::format("`{}`", fmt::join(schema["enum"].get<std::vector<std::string>>(), "`, `"));
}

class KindsPage {
 public:
  void add(const Json& definition) {
    const Json& spec = definition["spec"];
    const Json& schema = spec["versions"][0]["schema"]["openAPIV3Schema"];
    kind_ = text_of(spec["names"]["kind"]);
    text += fmt::format("\n## {}\n\n{} `{}`, {}.\n\n", kind_, schema.value("description", ""),
                        text_of(spec["names"]["plural"]),
                        spec["scope"] == "Cluster" ? "in no namespace" : "in a namespace");
    text += "| Field | Type | Default | Meaning |\n|---|---|---|---|\n";
    add_members(schema, "");
  }

  std::string text{page_head};

 private:
  void add_members(const Json& parent, const std::string& above) {
    for (const auto& [name, schema] : member(parent, "properties").items()) {
      const std::string path = above + name;
      if (path == "status.conditions" || path == "status.observedGeneration") continue;
      if (path == "apiVersion" || path == "kind" || path == "metadata") continue;
      const Json element = element_of(schema);
      const Json& members = member(element, "properties");
      const auto [first, is_new] = described_.try_emplace(members, kind_ + "'s `" + path + "`");
      const bool repeats = !is_new && members.size() > 1;
      const Json& required = member(parent, "required");
      const Json& usual = member(schema, "default");
      if (!above.empty() || members.empty()) {
        text += fmt::format(
            "| `{}`{} | {} | {} | {}{} |\n", path,
            std::count(required.begin(), required.end(), Json(name)) > 0 ? "*" : "",
            type_text(schema), usual.is_null() ? "" : "`" + cell(usual.dump()) + "`",
            cell(schema.value("description", "")), repeats ? " As " + first->second + "." : "");
      }
      if (!repeats) add_members(element, path + (schema.contains("items") ? "[]." : "."));
    }
  }

  std::string kind_;
  std::map<Json, std::string> described_;  // Where each set of members was first listed.
};

TEST(Docs, the_page_of_kinds_is_what_the_schemas_say) {
  const ScratchDir scratch;
  KindsPage page;
  for (const Json& definition : must(make_planner({.data_dir = scratch.path()}))->definitions()) {
    page.add(definition);
  }
  const Path fresh = write_file(build_dir() / "kinds.md", page.text);
  EXPECT_TRUE(read_file(source_dir() / "docs/kinds.md") == page.text)
      << "copy " << fresh << " to docs/kinds.md";
}

}  // namespace
}  // namespace keelson::test
