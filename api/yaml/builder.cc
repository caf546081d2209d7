#include "api/yaml/builder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

namespace keelson::yaml {
namespace {

constexpr std::size_t value_weight = 16;

tl::unexpected<Error> too_deep(int line) {
  return fail_at(line, fmt::format("values are nested more than {} deep", max_depth));
}

Result<std::string> key_name(Json key, int line) {
  if (key.is_string()) return std::move(key.get_ref<std::string&>());
  if (key.is_number() || key.is_boolean()) return key.dump();
  if (key.is_null()) return fail_at(line, "a key is empty or null; put it in quotes");
  return fail_at(line, "a key is a list or a mapping; is this a {{ template }} not yet filled in?");
}

// As in kubectl, merged keys replace those above the `<<`, and in a list the first mapping wins.
Result<> merge_into(Json& target, Json source, int line) {
  if (!source.is_array()) source = Json::array({std::move(source)});
  for (Json& mapping : std::views::reverse(source.get_ref<Json::array_t&>())) {
    if (!mapping.is_object()) return fail_at(line, "<< needs a mapping, or a list of mappings");
    for (auto& [name, value] : mapping.get_ref<Json::object_t&>()) target[name] = std::move(value);
  }
  return {};
}

}  // namespace

tl::unexpected<Error> fail_at(int line, std::string_view message) {
  return fail(Code::invalid_argument, "line {}: {}", line, message);
}

int line_at_end(std::string_view text) {
  return 1 + static_cast<int>(std::ranges::count(text, '\n'));
}

Result<> Builder::open(Json container, int line, std::string anchor) {
  if (open_.size() >= max_depth) return too_deep(line);
  open_.push_back({{std::move(container), {{}, line}, value_weight, 1}, std::move(anchor)});
  return {};
}

Result<> Builder::close() {
  Frame frame = std::move(open_.back());
  open_.pop_back();
  return place(std::move(frame.node), frame.anchor);
}

Result<> Builder::scalar(Json value, int line, const std::string& anchor) {
  if (value.is_number_float() && !std::isfinite(value.get<double>())) {
    return fail_at(line, "JSON has no infinity or NaN; put the value in quotes if it is text");
  }
  const std::size_t text_bytes = value.is_string() ? value.get_ref<std::string&>().size() : 0;
  return place({std::move(value), {{}, line}, value_weight + text_bytes, 0}, anchor);
}

Result<> Builder::alias(const std::string& anchor, int line) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) {
    return fail_at(line,
                   "an alias (*) names no finished anchor of this document; put the value in "
                   "quotes if it is text");
  }
  const Node& source = found->second;
  if (open_.size() + source.height > max_depth) return too_deep(line);
  KEELSON_TRY(charge(source, line));
  return place({source.value, {{}, line}, source.weight, source.height}, {});
}

Result<> Builder::merge_mark(int line) {
  if (!key_is_due()) return scalar("<<", line);
  open_.back().key = Key{.name = {}, .line = line, .merges = true};
  return {};
}

bool Builder::key_is_due() const {
  return !open_.empty() && open_.back().node.value.is_object() && !open_.back().key;
}

Result<> Builder::charge(const Node& copied, int line) {
  copied_bytes_ += copied.weight;
  if (copied_bytes_ <= max_alias_bytes) return {};
  return fail_at(line, fmt::format("aliases expand to more than {} MiB", max_alias_bytes >> 20));
}

Result<> Builder::place(Node node, const std::string& anchor) {
  const int line = node.outline.line;
  if (open_.empty()) {
    anchors_.clear();
    if (!node.value.is_null())
      documents_.push_back({std::move(node.value), std::move(node.outline)});
    return {};
  }
  if (!anchor.empty()) {
    KEELSON_TRY(charge(node, line));
    anchors_.insert_or_assign(anchor, Node{node.value, {}, node.weight, node.height});
  }

  Frame& frame = open_.back();
  Node& parent = frame.node;
  parent.weight += node.weight;
  parent.height = std::max(parent.height, node.height + 1);
  if (parent.value.is_array()) {
    node.outline.key = std::to_string(parent.value.size());
    parent.value.push_back(std::move(node.value));
  } else if (!frame.key) {
    return key_name(std::move(node.value), line).map([&](std::string name) {
      frame.key = Key{.name = std::move(name), .line = line};
    });
  } else {
    Key key = std::move(*frame.key);
    frame.key.reset();
    if (key.merges) return merge_into(parent.value, std::move(node.value), key.line);
    parent.value[key.name] = std::move(node.value);
    node.outline.key = std::move(key.name);
    node.outline.line = key.line;
  }
  parent.outline.children.push_back(std::move(node.outline));
  return {};
}

}  // namespace keelson::yaml
