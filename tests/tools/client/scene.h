// tests/tools/client/scene.h: a server, manifests to give it, and the `keelson` command.
#pragma once
#include <gmock/gmock.h>

#include "tests/support/check.h"
#include "tests/support/plane/plane.h"

namespace keelson::test {

using Json = nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

inline std::string config_map(std::string_view name, std::string_view data = "{a: one}") {
  return fmt::format("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\ndata: {}\n",
                     name, data);
}

inline std::string process(std::string_view name,
                           std::string_view spec = "command: [sleep, '600']") {
  return fmt::format(
      "---\napiVersion: keelson.dev/v1\nkind: Process\nmetadata:\n  name: {}\nspec: {{{}}}\n", name,
      spec);
}

inline std::string namespace_named(std::string_view name) {
  return fmt::format("---\napiVersion: v1\nkind: Namespace\nmetadata: {{name: {}}}\n", name);
}

inline const std::string widget_definition = R"(---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd]}
  versions:
  - name: v1
    served: true
    storage: true
    additionalPrinterColumns:
    - {name: Size, type: integer, jsonPath: .spec.size}
    - {name: Colour, type: string, jsonPath: .spec.colour, priority: 1}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer, minimum: 1}
              colour: {type: string, default: grey}
)";

inline std::string widget(std::string_view name, std::string_view size) {
  return fmt::format(
      "---\napiVersion: example.com/v1\nkind: Widget\nmetadata:\n  name: {}\nspec:\n  size: {}\n",
      name, size);
}

class Scene : public testing::Test {
 protected:
  Finished keelson(std::vector<std::string> words, std::string input = {}) {
    return run(plane_.keelson(std::move(words), std::move(input)));
  }
  std::string ok(std::vector<std::string> words, std::string input = {}) {
    return run_ok(plane_.keelson(std::move(words), std::move(input)));
  }
  std::string path(std::string_view name) { return plane_.scratch() / name; }
  std::string file(std::string_view name, std::string_view text) {
    return write_file(path(name), text);
  }

  Json get(const std::string& object) { return Json::parse(ok({"get", object, "-o", "json"})); }
  std::string names(const std::string& kinds) { return ok({"get", kinds, "-A", "-o", "name"}); }

  // What someone does behind the files' back.
  void patch(const resource::Type& type, const std::string& name, std::string_view merge_patch) {
    resource::Write write =
        resource::Write::patch({type, "default", name}, Json::parse(merge_patch));
    write.manager = "someone";
    must<resource::Written>(plane_.client()->write(std::move(write)));
  }

  Plane plane_;
};

}  // namespace keelson::test
