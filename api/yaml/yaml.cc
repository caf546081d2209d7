#include "api/yaml/yaml.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <utility>

#include "api/yaml/builder.h"

namespace keelson::yaml {
namespace {

// Checks the encoding, and gives UTF-8 without a byte order mark.
Result<std::string> decode(std::string_view bytes) {
  const bool wide = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text(wide ? bytes.size() * 3 / 2 : bytes.size(), '\0');
  char* from = const_cast<char*>(bytes.data());  // iconv does not write to its input.
  std::size_t unread = bytes.size();
  char* to = text.data();
  std::size_t room = text.size();
  iconv_t converter = iconv_open("UTF-8", wide ? "UTF-16" : "UTF-8");
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(std::min(text.size() - room, text.find('\0')));
  if (unread == 0 && text.data() + text.size() == to) return text;
  return fail_at(line_at_end(text), "this is not UTF-8 text; save the file as UTF-8");
}

// How much of `field` names this child, with its punctuation, or 0.
std::size_t matched_bytes(std::string_view field, std::string_view key) {
  const bool bracket = field.starts_with('[');
  std::size_t size = bracket || field.starts_with('.') ? 1 : 0;
  if (!field.substr(size).starts_with(key)) return 0;
  size += key.size();
  if (bracket) return field.substr(size).starts_with(']') ? size + 1 : 0;
  return size == field.size() || field[size] == '.' || field[size] == '[' ? size : 0;
}

bool is_list(const Json& object) {
  const auto kind = object.find("kind");
  if (kind == object.end() || !kind->is_string()) return false;
  if (*kind == "List") return true;
  return kind->get_ref<const std::string&>().ends_with("List") && object.contains("items");
}

// The items of a typed list, such as a ConfigMapList, need not repeat their kind.
void inherit_kind(Json& item, const Json& list) {
  if (!item.is_object() || item.contains("kind") || item.contains("apiVersion")) return;
  const auto& kind = list["kind"].get_ref<const std::string&>();
  item["kind"] = kind.substr(0, kind.size() - std::string_view("List").size());
  item["apiVersion"] = list.value("apiVersion", Json());
}

Result<> flatten(Document document, std::vector<Document>& objects) {
  if (!document.value.is_object()) {
    return fail_at(document.outline.line,
                   fmt::format("expected an object with apiVersion and kind, but found a {}",
                               document.value.is_array() ? "list" : document.value.type_name()));
  }
  if (!is_list(document.value)) {
    objects.push_back(std::move(document));
    return {};
  }
  Json& items = document.value["items"];
  const int items_line = document.outline.line_of("items");
  if (!items.is_array() && !items.is_null()) return fail_at(items_line, "items must be a list");
  std::vector<Outline> outlines;
  for (Outline& field : document.outline.children) {
    if (field.key == "items") outlines = std::move(field.children);
  }
  outlines.resize(items.size(), Outline{{}, items_line});
  for (std::size_t i = 0; i < items.size(); ++i) {
    inherit_kind(items[i], document.value);
    KEELSON_TRY(flatten(Document{std::move(items[i]), std::move(outlines[i])}, objects));
  }
  return {};
}

}  // namespace

int Outline::line_of(std::string_view field) const {
  const Outline* best = nullptr;
  std::size_t best_bytes = 1;
  // Keys may hold dots, so take the longest match, and of equal keys the last.
  for (const Outline& child : children) {
    if (const std::size_t bytes = matched_bytes(field, child.key); bytes >= best_bytes) {
      best = &child;
      best_bytes = bytes;
    }
  }
  return best != nullptr ? best->line_of(field.substr(best_bytes)) : line;
}

Result<std::vector<Document>> parse(std::string_view text) {
  if (text.size() > max_text_bytes) {
    return fail(Code::too_large, "the text is larger than {} MiB", max_text_bytes >> 20);
  }
  KEELSON_LET(decoded, decode(text));
  const std::size_t start = decoded.find_first_not_of(" \t\r\n");
  if (start == std::string::npos) return std::vector<Document>();
  // Like kubectl, end the last line, which matters to a block of text.
  if (!decoded.ends_with('\n')) decoded += '\n';
  if (decoded[start] != '{') return read_yaml(decoded);

  // Like kubectl, read what starts with a brace as JSON if it is JSON, and otherwise as YAML.
  auto as_json = read_json(decoded);
  if (as_json) return as_json;
  auto as_yaml = read_yaml(decoded);
  const bool meant_as_json = decoded.find('"') == decoded.find_first_not_of(" \t\r\n", start + 1);
  return !as_yaml && meant_as_json ? std::move(as_json) : std::move(as_yaml);
}

Result<Json> parse_one(std::string_view text) {
  return parse(text).and_then([](std::vector<Document> documents) -> Result<Json> {
    if (documents.empty()) return fail(Code::invalid_argument, "the text holds no document");
    if (documents.size() > 1)
      return fail_at(documents[1].outline.line, "expected only one document");
    return std::move(documents[0].value);
  });
}

Result<std::vector<Document>> parse_objects(std::string_view text) {
  KEELSON_LET(documents, parse(text));
  std::vector<Document> objects;
  for (Document& document : documents) {
    KEELSON_TRY(flatten(std::move(document), objects));
  }
  return objects;
}

}  // namespace keelson::yaml
