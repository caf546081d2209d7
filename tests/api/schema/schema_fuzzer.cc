// The input is a schema and an object on a line each, or a JSONPath and an object.
#include <cstdint>
#include <nlohmann/json.hpp>

#include "api/schema/json_path.h"
#include "api/schema/metadata.h"
#include "api/schema/schema.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace keelson;
  using namespace keelson::schema;
  constexpr std::size_t max_bytes = 1000;  // which also bounds the nesting
  const std::string_view input(reinterpret_cast<const char*>(data), std::min(size, max_bytes));
  const std::string_view first = input.substr(0, input.find('\n'));
  Json object = Json::parse(input.substr(first.size()), nullptr, false);
  if (object.is_discarded()) return 0;

  if (const auto path = JsonPath::parse(first)) {
    invariant(path->all(object).empty() == (path->first(object) == nullptr), "first is among all");
  }
  if (!find_mistyped_metadata(object)) (void)validate_metadata(object);

  const auto schema = Schema::compile(Json::parse(first, nullptr, false), "");
  if (!schema) return 0;
  const Json sent = object;
  schema->prune(object);
  schema->apply_defaults(object);
  invariant(schema->prune(object).empty(), "pruning leaves no unknown field");
  (void)schema->validate(object, &sent);
  return 0;
}
