// Each line of the input is JSON, which is used as every type of patch on the outcome so far.
#include <cstdint>

#include "api/patch/apply.h"
#include "api/schema/metadata.h"
#include "tests/api/patch/sample.h"

namespace keelson::patch {
namespace {

// Does what the resource layer does with an outcome, which it stores only if it is valid.
void store_if_valid(Json& stored, Json next, const Writer* updater) {
  if (!next.is_object() || schema::find_mistyped_metadata(next["metadata"])) return;
  sample_schema().prune(next);
  if (updater != nullptr) record_update(sample_schema(), &stored, next, *updater);
  (void)same_but_for_times(stored, next);
  if (sample_schema().validate(next).empty()) stored = std::move(next);
}

void try_each_way(Json& stored, const Json& patch, const Writer& writer) {
  if (const auto next = apply(sample_schema(), &stored, patch, writer, patch.size() % 2 == 0)) {
    invariant(apply(sample_schema(), &*next, patch, writer, false).has_value(),
              "what was just applied conflicts with nobody");
    store_if_valid(stored, *next, nullptr);
  }
  if (Json next = stored; json_patch(next, patch)) store_if_valid(stored, next, &writer);
  if (Json next = stored; strategic_patch(next, patch, sample_schema()))
    store_if_valid(stored, next, &writer);
  Json next = stored;
  merge_patch(next, patch);
  store_if_valid(stored, next, &writer);
}

}  // namespace
}  // namespace keelson::patch

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace keelson::patch;
  constexpr std::size_t max_line_bytes = 400;  // which also bounds the nesting
  Json stored =
      Json::parse(R"({"metadata":{"uid":"1"},"spec":{"tags":["a"],"items":[{"k":"a"}]}})");
  std::string_view input(reinterpret_cast<const char*>(data), size);
  for (int turn = 0; !input.empty(); ++turn) {
    const std::string_view line = input.substr(0, std::min(input.find('\n'), max_line_bytes));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    const Json patch = Json::parse(line, nullptr, false);
    if (patch.is_discarded()) continue;
    try_each_way(stored, patch,
                 {turn % 2 == 0 ? "kubectl" : "other", "v1", "", "2027-01-01T00:00:00Z"});
  }
  return 0;
}
