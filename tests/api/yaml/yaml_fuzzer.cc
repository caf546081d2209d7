// Any text is read or refused, and what is read is written so that it reads the same again.
#include <cstdint>

#include "api/yaml/yaml.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace yaml = keelson::yaml;
  const auto documents = yaml::parse({reinterpret_cast<const char*>(data), size});
  if (!documents) return 0;
  for (const yaml::Document& document : *documents) {
    keelson::invariant(yaml::parse_one(yaml::emit(document.value)) == document.value,
                       "emitted YAML means what was read");
  }
  return 0;
}
