// Reads YAML with libyaml, of which kubectl's own parser is a port.
#include <absl/strings/escaping.h>
#include <yaml.h>

#include <memory>
#include <string>
#include <utility>

#include "api/yaml/builder.h"
#include "api/yaml/scalar.h"

namespace keelson::yaml {
namespace {

constexpr std::string_view standard_tags = "tag:yaml.org,2002:";

std::string text_or_none(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

int line_of_mark(const yaml_mark_t& mark) { return static_cast<int>(mark.line) + 1; }

// A tag that kubectl does not know leaves the scalar a string.
Result<Json> resolve_tagged(std::string_view tag, std::string text, int line) {
  if (!tag.starts_with(standard_tags)) return Json(std::move(text));
  tag.remove_prefix(standard_tags.size());
  if (tag == "binary") {
    std::string bytes;
    if (!absl::Base64Unescape(text, &bytes)) return fail_at(line, "the value is not base64");
    // Like kubectl, put U+FFFD for each byte that is not UTF-8.
    return Json::parse(Json(bytes).dump(-1, ' ', false, Json::error_handler_t::replace));
  }
  if (tag != "int" && tag != "float" && tag != "bool" && tag != "null")
    return Json(std::move(text));
  Json value = resolve_plain(text);
  if ((tag == "int" && value.is_number_integer()) || (tag == "float" && value.is_number()) ||
      (tag == "bool" && value.is_boolean()) || (tag == "null" && value.is_null())) {
    return value;
  }
  return fail_at(line, fmt::format("the value does not fit its tag !!{}", tag));
}

Result<> add_scalar(Builder& builder, const yaml_event_t& event, int line) {
  const auto& scalar = event.data.scalar;
  std::string text(reinterpret_cast<const char*>(scalar.value), scalar.length);
  const std::string anchor = text_or_none(scalar.anchor);
  if (scalar.tag != nullptr) {
    KEELSON_LET(value, resolve_tagged(text_or_none(scalar.tag), std::move(text), line));
    return builder.scalar(std::move(value), line, anchor);
  }
  if (scalar.style != YAML_PLAIN_SCALAR_STYLE) return builder.scalar(std::move(text), line, anchor);
  if (text == "<<") return builder.merge_mark(line);
  return builder.scalar(resolve_plain(text), line, anchor);
}

Result<> add_event(Builder& builder, const yaml_event_t& event) {
  const int line = line_of_mark(event.start_mark);
  switch (event.type) {
    case YAML_MAPPING_START_EVENT:
      return builder.open(Json::object(), line, text_or_none(event.data.mapping_start.anchor));
    case YAML_SEQUENCE_START_EVENT:
      return builder.open(Json::array(), line, text_or_none(event.data.sequence_start.anchor));
    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
      return builder.close();
    case YAML_SCALAR_EVENT:
      return add_scalar(builder, event, line);
    case YAML_ALIAS_EVENT:
      return builder.alias(text_or_none(event.data.alias.anchor), line);
    default:
      return {};
  }
}

tl::unexpected<Error> syntax_error(const yaml_parser_t& parser, std::string_view text) {
  if (parser.problem == nullptr) return fail(Code::internal, "the YAML parser ran out of memory");
  std::string message = fmt::format("not valid YAML: {}", parser.problem);
  if (parser.error == YAML_READER_ERROR) {
    return fail_at(line_at_end(text.substr(0, parser.problem_offset)), message);
  }
  const int line = line_of_mark(parser.problem_mark);
  if (parser.buffer.pointer < parser.buffer.last && *parser.buffer.pointer == '\t') {
    message += "; indent with spaces, not tabs";
  } else if (parser.context != nullptr && line_of_mark(parser.context_mark) != line) {
    message += fmt::format(" ({} from line {})", parser.context, line_of_mark(parser.context_mark));
  }
  return fail_at(line, message);
}

}  // namespace

Result<std::vector<Document>> read_yaml(std::string_view text) {
  yaml_parser_t parser{};
  if (yaml_parser_initialize(&parser) == 0) return syntax_error(parser, text);
  const std::unique_ptr<yaml_parser_t, void (*)(yaml_parser_t*)> parser_owner(&parser,
                                                                              yaml_parser_delete);
  yaml_parser_set_input_string(&parser, reinterpret_cast<const unsigned char*>(text.data()),
                               text.size());

  Builder builder;
  while (true) {
    yaml_event_t event{};
    if (yaml_parser_parse(&parser, &event) == 0) return syntax_error(parser, text);
    const std::unique_ptr<yaml_event_t, void (*)(yaml_event_t*)> event_owner(&event,
                                                                             yaml_event_delete);
    if (event.type == YAML_STREAM_END_EVENT) return builder.take_documents();
    KEELSON_TRY(add_event(builder, event));
  }
}

}  // namespace keelson::yaml
