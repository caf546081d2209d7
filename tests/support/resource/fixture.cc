#include "tests/support/resource/fixture.h"

#include "api/yaml/yaml.h"

namespace keelson::test {

testing::Matcher<std::string> refused(int code, const std::string& words) {
  return testing::AllOf(testing::StartsWith(std::to_string(code)), testing::HasSubstr(words));
}

Json from_yaml(std::string_view text) { return must(yaml::parse_one(text)); }

const resource::Type& widgets() {
  static const resource::Type type{"example.com", "v1", "widgets"};
  return type;
}

Json widget_definition() {
  return from_yaml(R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets, shortNames: [wd], categories: [toys]}
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
      scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}
    selectableFields: [{jsonPath: .spec.color}]
    additionalPrinterColumns:
    - {name: Color, type: string, jsonPath: .spec.color}
    - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
    - {name: Serial, type: integer, jsonPath: .spec.serial, priority: 1}
    - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              color: {type: string, enum: [red, green, blue], default: red, description: Its paint.}
              replicas: {type: integer}
              serial:
                type: integer
                x-kubernetes-validations: [{rule: self >= oldSelf, message: may not fall}]
              extra: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            properties:
              replicas: {type: integer}
              conditions:
                type: array
                items: {type: object, x-kubernetes-preserve-unknown-fields: true}
)");
}

Json named(std::string_view name, std::string_view rest) {
  Json object = from_yaml(rest);
  object["metadata"]["name"] = name;
  object["metadata"].emplace("namespace", "default");
  return object;
}

std::function<std::unique_ptr<Kv>()>& ResourceTest::other_store() {
  static std::function<std::unique_ptr<Kv>()> make;
  return make;
}

ResourceTest::ResourceTest(Needs needs) {
  if (needs == Needs::any_store && other_store()) kv = other_store()();
  open();
}

void ResourceTest::open(resource::RegistryOptions options) {
  close();
  if (!kv) {
    store = must(open_store(
        {.directory = scratch / "data", .reserve_bytes = 1 << 20, .clock = store_clock}));
    hub = make_watch_hub(*store);
    kv = make_embedded_kv(*store, *hub);
  }
  options.now = [this] { return FakeClock::start + std::chrono::seconds(seconds_passed); };
  registry = must(resource::Registry::open(*kv, std::move(options)));
  client = registry->client();
}

void ResourceTest::close() {
  client.reset();
  registry.reset();
  if (!store) return;
  kv.reset();
  hub.reset();
  store.reset();
}

void ResourceTest::reopen(const std::function<void(const Path&)>& meanwhile) {
  close();
  meanwhile(scratch / "data");
  store_clock->advance(std::chrono::minutes(1));
  open();
}

void ResourceTest::define_widgets() {
  must(client->create(resource::types::definitions(), widget_definition()));
}

}  // namespace keelson::test
