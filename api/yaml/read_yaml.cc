// Reads YAML with libfyaml's event parser.
#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <libfyaml.h>

#include <memory>
#include <string>
#include <utility>

#include "api/yaml/builder.h"
#include "api/yaml/scalar.h"

namespace keelson::yaml {
namespace {

constexpr std::string_view standard_tags = "tag:yaml.org,2002:";

std::string token_text(fy_token* token) {
  std::size_t size = 0;
  const char* text = token != nullptr ? fy_token_get_text(token, &size) : nullptr;
  return text != nullptr ? std::string(text, size) : std::string();
}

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

Result<> add_scalar(Builder& builder, const fy_event_scalar_data& scalar, int line) {
  std::string text = token_text(scalar.value);
  const std::string anchor = token_text(scalar.anchor);
  if (scalar.tag != nullptr) {
    return resolve_tagged(token_text(scalar.tag), std::move(text), line).and_then([&](Json value) {
      return builder.scalar(std::move(value), line, anchor);
    });
  }
  if (scalar.value != nullptr && fy_token_scalar_style(scalar.value) != FYSS_PLAIN) {
    return builder.scalar(std::move(text), line, anchor);
  }
  if (text == "<<") return builder.merge_mark(line);
  return builder.scalar(resolve_plain(text), line, anchor);
}

Result<> add_event(Builder& builder, const fy_event& event, int line) {
  switch (event.type) {
    case FYET_MAPPING_START:
      return builder.open(Json::object(), line, token_text(event.mapping_start.anchor));
    case FYET_SEQUENCE_START:
      return builder.open(Json::array(), line, token_text(event.sequence_start.anchor));
    case FYET_MAPPING_END:
    case FYET_SEQUENCE_END:
      return builder.close();
    case FYET_SCALAR:
      return add_scalar(builder, event.scalar, line);
    case FYET_ALIAS:
      return builder.alias(token_text(event.alias.anchor), line);
    default:
      return {};
  }
}

// Keeps errors for the caller, where the default would print them.
std::unique_ptr<fy_diag, void (*)(fy_diag*)> silent_diagnostics() {
  fy_diag_cfg config{};
  fy_diag_cfg_default(&config);
  config.fp = nullptr;
  config.output_fn = [](fy_diag*, void*, const char*, std::size_t) {};
  std::unique_ptr<fy_diag, void (*)(fy_diag*)> diagnostics(fy_diag_create(&config),
                                                           fy_diag_destroy);
  fy_diag_set_collect_errors(diagnostics.get(), true);
  return diagnostics;
}

tl::unexpected<Error> syntax_error(fy_diag* diagnostics, int last_line) {
  void* position = nullptr;
  const fy_diag_error* error = fy_diag_errors_iterate(diagnostics, &position);
  if (error == nullptr) return fail_at(last_line, "not valid YAML");
  return fail_at(error->line, fmt::format("not valid YAML: {}", error->msg));
}

}  // namespace

Result<std::vector<Document>> read_yaml(std::string_view text) {
  const auto diagnostics = silent_diagnostics();
  fy_parse_cfg config{};
  config.flags = static_cast<fy_parse_cfg_flags>(FYPCF_QUIET | FYPCF_DEFAULT_VERSION_1_1 |
                                                 FYPCF_SLOPPY_FLOW_INDENTATION | FYPCF_JSON_NONE);
  config.diag = diagnostics.get();
  const std::unique_ptr<fy_parser, void (*)(fy_parser*)> parser(fy_parser_create(&config),
                                                                fy_parser_destroy);
  if (!parser || fy_parser_set_string(parser.get(), text.data(), text.size()) != 0) {
    return fail(Code::io, "cannot start the YAML parser");
  }

  Builder builder;
  int line = 1;
  while (fy_event* event = fy_parser_parse(parser.get())) {
    if (const fy_mark* mark = fy_event_start_mark(event)) line = mark->line + 1;
    const bool finished = event->type == FYET_STREAM_END;
    const Result<> added = add_event(builder, *event, line);
    fy_parser_event_free(parser.get(), event);
    if (!added) return fail(added.error());
    if (finished) return builder.take_documents();
  }
  return syntax_error(diagnostics.get(), line);
}

}  // namespace keelson::yaml
