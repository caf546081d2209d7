// api/patch/json_patch.cc: JSON patch and merge patch, which need no schema.
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "api/patch/patch.h"
#include "api/schema/node.h"

namespace keelson::patch {
namespace {

// Inserting into or removing from a list shifts the items behind; this bounds their sum.
constexpr std::size_t max_shifted_items = 100'000'000;

struct Extent {
  std::size_t bytes = 0;  // roughly, as JSON
  std::size_t depth = 0;
};

Extent extent_of(const Json& value) {
  if (value.is_string()) return {value.get_ref<const std::string&>().size() + 3, 0};
  if (!value.is_structured()) return {2, 0};
  Extent extent{2, 1};
  for (auto child = value.begin(); child != value.end(); ++child) {
    const Extent inner = extent_of(*child);
    extent.bytes += inner.bytes + (value.is_object() ? child.key().size() + 3 : 0);
    extent.depth = std::max(extent.depth, inner.depth + 1);
  }
  return extent;
}

// A position below `end` in a list. Negative ones count back from `end`.
std::optional<std::size_t> list_position(const std::string& token, std::size_t end) {
  std::int64_t index = 0;
  const auto [stop, error] = std::from_chars(token.data(), token.data() + token.size(), index);
  if (error != std::errc() || stop != token.data() + token.size()) return std::nullopt;
  if (index < 0) index += static_cast<std::int64_t>(end);
  if (index < 0 || std::cmp_greater_equal(index, end)) return std::nullopt;
  return static_cast<std::size_t>(index);
}

Json* child_of(Json& parent, const std::string& token) {
  if (parent.is_array()) {
    const auto position = list_position(token, parent.size());
    return position ? &parent[*position] : nullptr;
  }
  const auto found = parent.find(token);
  return found == parent.end() ? nullptr : &*found;
}

class Patcher {
 public:
  explicit Patcher(Json& target) : target_(target) {}

  Patched<void> perform(Json& operation) {
    name_ = schema::text_field(operation, "op");
    const auto path = read_pointer(operation, "path");
    if (!path) return tl::unexpected(path.error());
    if (name_ == "remove") return take(*path).map([](const Json&) {});
    if (name_ == "move" || name_ == "copy") {
      return read_pointer(operation, "from").and_then([&](const Pointer& from) {
        return name_ == "move" ? move(from, *path) : copy(from, *path);
      });
    }
    Json& value = operation["value"];
    if (name_ == "test") return test(*path, value);
    if (name_ != "add" && name_ != "replace") {
      return refuse(Refusal::Kind::failed,
                    fmt::format("unknown JSON patch operation {}: use add, remove, replace, move, "
                                "copy or test",
                                schema::to_text(name_)));
    }
    return check_depth(*path, extent_of(value)).and_then([&] {
      return name_ == "add" ? add(*path, std::move(value)) : replace(*path, std::move(value));
    });
  }

 private:
  struct Pointer {
    std::string text;
    std::vector<std::string> tokens;
  };

  [[nodiscard]] Patched<Pointer> read_pointer(const Json& operation, std::string_view name) const {
    const Json* text = schema::find_field(&operation, name);
    Pointer pointer{std::string(schema::text_field(operation, name)), {}};
    if (text == nullptr || !text->is_string() ||
        (!pointer.text.empty() && pointer.text[0] != '/')) {
      return refuse(Refusal::Kind::failed,
                    fmt::format("{} operation needs a \"{}\" that starts with /", name_, name));
    }
    if (pointer.text.empty()) return pointer;
    for (const auto token : absl::StrSplit(absl::string_view(pointer.text).substr(1), '/')) {
      if (pointer.tokens.size() == max_patched_depth) return too_deep();
      pointer.tokens.push_back(absl::StrReplaceAll(token, {{"~1", "/"}, {"~0", "~"}}));
    }
    return pointer;
  }

  [[nodiscard]] tl::unexpected<Refusal> missing(const Pointer& pointer) const {
    return refuse(Refusal::Kind::failed,
                  fmt::format("{} operation does not apply: doc is missing path: {}", name_,
                              schema::to_text(pointer.text)));
  }

  static tl::unexpected<Refusal> too_deep() {
    return refuse(Refusal::Kind::failed,
                  fmt::format("the patch nests values deeper than {} levels", max_patched_depth));
  }

  static Patched<void> check_depth(const Pointer& place, const Extent& extent) {
    if (place.tokens.size() + extent.depth > max_patched_depth) return too_deep();
    return {};
  }

  // The object or list that holds what `pointer` names.
  Json* parent_of(const Pointer& pointer) {
    Json* parent = pointer.tokens.empty() ? nullptr : &target_;
    for (std::size_t i = 0; parent != nullptr && i + 1 < pointer.tokens.size(); ++i) {
      parent = child_of(*parent, pointer.tokens[i]);
    }
    return parent != nullptr && parent->is_structured() ? parent : nullptr;
  }

  // As in Kubernetes, an absent field of an existing object reads as null.
  const Json* read(const Pointer& pointer) {
    static const Json null;
    if (pointer.tokens.empty()) return &target_;
    Json* parent = parent_of(pointer);
    if (parent == nullptr) return nullptr;
    const Json* value = child_of(*parent, pointer.tokens.back());
    return value == nullptr && parent->is_object() ? &null : value;
  }

  Patched<void> count_shifts(std::size_t items) {
    shifted_ += items;
    if (shifted_ <= max_shifted_items) return {};
    return refuse(Refusal::Kind::too_large,
                  "the patch inserts and removes too often in long lists: replace them whole");
  }

  Patched<void> count_copy(const Pointer& place, const Json& value) {
    const Extent extent = extent_of(value);
    copied_ += extent.bytes;
    if (copied_ <= max_copied_bytes) return check_depth(place, extent);
    return refuse(
        Refusal::Kind::failed,
        fmt::format("the patch copies more than the limit of {} bytes", max_copied_bytes));
  }

  Patched<void> add(const Pointer& place, Json value) {
    Json* parent = parent_of(place);
    if (parent == nullptr || parent->is_object()) return replace(place, std::move(value));
    const std::string& token = place.tokens.back();
    const auto position = token == "-" ? parent->size() : list_position(token, parent->size() + 1);
    if (!position) return missing(place);
    auto& items = parent->get_ref<Json::array_t&>();
    items.insert(items.begin() + static_cast<std::ptrdiff_t>(*position), std::move(value));
    return count_shifts(items.size() - *position);
  }

  // As in Kubernetes, the field that is replaced need not exist.
  Patched<void> replace(const Pointer& place, Json value) {
    Json* slot = place.tokens.empty() ? &target_ : nullptr;
    if (Json* parent = parent_of(place)) {
      const std::string& token = place.tokens.back();
      slot = parent->is_object() ? &(*parent)[token] : child_of(*parent, token);
    }
    if (slot == nullptr) return missing(place);
    *slot = std::move(value);
    return {};
  }

  Patched<Json> take(const Pointer& place) {
    Json* parent = parent_of(place);
    Json* slot = parent != nullptr ? child_of(*parent, place.tokens.back()) : nullptr;
    if (slot == nullptr) return missing(place);
    Patched<Json> value(tl::in_place, std::move(*slot));
    if (parent->is_object()) {
      parent->erase(place.tokens.back());
      return value;
    }
    const auto position = static_cast<std::size_t>(slot - &parent->front());
    parent->erase(position);
    if (auto counted = count_shifts(parent->size() - position); !counted) {
      return tl::unexpected(std::move(counted.error()));
    }
    return value;
  }

  Patched<void> move(const Pointer& from, const Pointer& to) {
    auto value = take(from);
    if (!value) return tl::unexpected(std::move(value.error()));
    // Only a move downwards must measure the value, and that is as much work as a copy.
    const auto fits =
        to.tokens.size() > from.tokens.size() ? count_copy(to, *value) : Patched<void>();
    return fits.and_then([&] { return add(to, std::move(*value)); });
  }

  Patched<void> copy(const Pointer& from, const Pointer& to) {
    const Json* value = read(from);
    if (value == nullptr) return missing(from);
    return count_copy(to, *value).and_then([&] { return add(to, *value); });
  }

  Patched<void> test(const Pointer& place, const Json& expected) {
    const Json* value = read(place);
    if (value == nullptr) return missing(place);
    if (*value == expected) return {};
    return refuse(Refusal::Kind::failed,
                  fmt::format("testing value {} failed: test failed", place.text));
  }

  Json& target_;
  std::string_view name_;
  std::size_t copied_ = 0;
  std::size_t shifted_ = 0;
};

}  // namespace

Patched<void> json_patch(Json& target, Json patch) {
  if (!patch.is_array() || !std::ranges::all_of(patch, &Json::is_object)) {
    return refuse(Refusal::Kind::malformed,
                  "a JSON patch must be a list of operations, such as "
                  R"([{"op": "remove", "path": "/spec/size"}])");
  }
  if (patch.size() > max_operations) {
    return refuse(Refusal::Kind::too_large,
                  fmt::format("The allowed maximum operations in a JSON patch is {}, got {}",
                              max_operations, patch.size()));
  }
  Patcher patcher(target);
  for (Json& operation : patch) {
    if (auto done = patcher.perform(operation); !done) return done;
  }
  return {};
}

void merge_patch(Json& target, Json patch) {
  if (!patch.is_object()) {
    target = std::move(patch);
    return;
  }
  if (!target.is_object()) target = Json::object();
  for (auto& [name, value] : patch.get_ref<Json::object_t&>()) {
    if (value.is_null()) {
      target.erase(name);
    } else {
      merge_patch(target[name], std::move(value));
    }
  }
}

}  // namespace keelson::patch
