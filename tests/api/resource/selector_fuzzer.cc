// Any text is a selector or a 400. What is accepted means the same when it is said twice, or
// written out again, and looking for a label in any bytes stays within them.
#include <absl/strings/str_replace.h>

#include <cstdint>

#include "api/resource/codec.h"
#include "api/resource/selector.h"

namespace keelson::resource {
namespace {

void try_labels(const std::string& text) {
  const auto once = LabelSelector::parse(text);
  if (!once) return invariant(once.error().reason == Reason::bad_request, "a refusal is a 400");
  if (once->selects_everything()) return;
  const auto twice = LabelSelector::parse(text + "," + text);
  invariant(twice.has_value(), "two selectors make a selector");
  for (const char* value : {"", "a", "7"}) {
    const auto label = [&](std::string_view key) {
      return key.size() % 2 == 0 ? std::optional<std::string_view>(value) : std::nullopt;
    };
    invariant(once->matches(label) == twice->matches(label), "repeating changes nothing");
  }
}

void try_fields(const std::string& text) {
  const auto terms = parse_field_selector(text);
  if (!terms) return invariant(terms.error().reason == Reason::bad_request, "a refusal is a 400");
  std::string again;
  for (const FieldRequirement& term : *terms) {
    again += term.field + (term.equal ? "==" : "!=") +
             absl::StrReplaceAll(term.value, {{"\\", "\\\\"}, {",", "\\,"}, {"=", "\\="}}) + ",";
  }
  const auto reread = parse_field_selector(again);
  invariant(reread && *reread == *terms, "written terms read the same");
}

}  // namespace
}  // namespace keelson::resource

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  namespace resource = keelson::resource;
  const std::string text(reinterpret_cast<const char*>(data), size);
  resource::try_labels(text);
  resource::try_fields(text);
  const std::string stored = R"({"metadata":{"schema":"0123456789abcdef","labels":{)" + text;
  keelson::invariant(
      resource::find_label(resource::stored_labels(stored), "a").value_or("").size() <= size,
      "a label lies within its object");
  std::string metadata;
  resource::append_metadata(stored, {1}, false, metadata);
  return 0;
}
