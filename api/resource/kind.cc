#include "api/resource/kind.h"

#include <absl/strings/str_split.h>
#include <re2/re2.h>

#include <algorithm>
#include <tuple>

#include "api/resource/codec.h"
#include "api/resource/columns.h"
#include "api/resource/rules.h"

namespace keelson::resource {
namespace {

constexpr std::size_t max_selectable_fields = 8;

// Compiles the parts of one version, and gathers what is wrong with them.
class VersionCompiler {
 public:
  VersionCompiler(const Json& version, std::size_t index, schema::Causes& causes)
      : version_(version), field_(fmt::format("spec.versions[{}]", index)), causes_(causes) {}

  [[nodiscard]] const Json& open_api() const {
    return member(version_, "schema", "openAPIV3Schema");
  }

  std::optional<schema::Schema> schema() {
    const std::string field = field_ + ".schema.openAPIV3Schema";
    if (!open_api().is_object()) {
      causes_.push_back(schema::required(field, "schemas are required"));
      return std::nullopt;
    }
    auto compiled = schema::Schema::compile(open_api(), field);
    if (compiled) return *compiled;
    causes_.insert(causes_.end(), compiled.error().begin(), compiled.error().end());
    return std::nullopt;
  }

  std::vector<Column> columns() {
    std::vector<Column> columns{name_column()};
    std::size_t index = 0;
    for (const Json& column : member(version_, "additionalPrinterColumns")) {
      const auto path = json_path(
          column, fmt::format("{}.additionalPrinterColumns[{}].jsonPath", field_, index++));
      if (path) columns.push_back(declared_column(column, *path));
    }
    if (index == 0) columns.push_back(age_column());
    return columns;
  }

  std::map<std::string, schema::JsonPath, std::less<>> selectable_fields(bool builtin) {
    std::map<std::string, schema::JsonPath, std::less<>> fields;
    const Json& declared = member(version_, "selectableFields");
    if (!builtin && declared.size() > max_selectable_fields) {
      causes_.push_back(
          schema::too_many(field_ + ".selectableFields", declared.size(), max_selectable_fields));
    }
    std::size_t index = 0;
    for (const Json& entry : declared) {
      const std::string field = fmt::format("{}.selectableFields[{}].jsonPath", field_, index++);
      const auto path = json_path(entry, field);
      if (!path) continue;
      const std::string_view text = text_of(member(entry, "jsonPath"));
      if (text.starts_with(".metadata.") || !is_scalar_field(text)) {
        causes_.push_back(schema::invalid(
            field, text,
            "must point to a field of type string, boolean or integer, outside metadata"));
      } else if (!fields.emplace(text.substr(1), *path).second) {
        causes_.push_back(schema::duplicate(field, text));
      }
    }
    return fields;
  }

  std::optional<ScalePaths> scale() {
    const Json& scale = member(version_, "subresources", "scale");
    if (scale.is_null()) return std::nullopt;
    ScalePaths paths{scale_path(scale, "specReplicasPath", ".spec"),
                     scale_path(scale, "statusReplicasPath", ".status"),
                     {}};
    if (const auto selector = text_of(member(scale, "labelSelectorPath")); !selector.empty()) {
      paths.selector = scale_path(scale, "labelSelectorPath",
                                  selector.starts_with(".spec") ? ".spec" : ".status");
    }
    return paths;
  }

 private:
  std::optional<schema::JsonPath> json_path(const Json& holder, const std::string& field) {
    const std::string_view text = text_of(member(holder, "jsonPath"));
    if (!text.starts_with('.')) {
      causes_.push_back(schema::invalid(field, text, "must be a simple json path starting with ."));
      return std::nullopt;
    }
    auto path = schema::JsonPath::parse(text);
    if (path) return *path;
    causes_.push_back(schema::invalid(field, text, path.error()));
    return std::nullopt;
  }

  [[nodiscard]] bool is_scalar_field(std::string_view path) const {
    const Json* node = &open_api();
    const std::vector<std::string> steps = absl::StrSplit(std::string(path.substr(1)), '.');
    for (const std::string& name : steps) {
      const Json& property = member(*node, "properties", name);
      node = property.is_null() ? &member(*node, "additionalProperties") : &property;
    }
    const std::string_view type = text_of(member(*node, "type"));
    return type == "string" || type == "boolean" || type == "integer";
  }

  std::vector<std::string> scale_path(const Json& scale, std::string_view name,
                                      const std::string& root) {
    const std::string text(text_of(member(scale, name)));
    if (!text.starts_with(root + ".")) {
      causes_.push_back(schema::invalid(fmt::format("{}.subresources.scale.{}", field_, name), text,
                                        "should be a json path under " + root));
    }
    return absl::StrSplit(text, '.', absl::SkipEmpty());
  }

  const Json& version_;
  std::string field_;
  schema::Causes& causes_;
};

std::vector<std::string> texts_of(const Json& list) {
  std::vector<std::string> texts;
  for (const Json& item : list) texts.emplace_back(text_of(item));
  return texts;
}

KindInfo info_of(const Json& spec, const Json& version) {
  const Json& names = member(spec, "names");
  return {.type = {std::string(text_of(member(spec, "group"))),
                   std::string(text_of(member(version, "name"))),
                   std::string(text_of(member(names, "plural")))},
          .kind = std::string(text_of(member(names, "kind"))),
          .singular = std::string(text_of(member(names, "singular"))),
          .short_names = texts_of(member(names, "shortNames")),
          .categories = texts_of(member(names, "categories")),
          .namespaced = text_of(member(spec, "scope")) == "Namespaced",
          .preferred = false,
          .has_status = !member(version, "subresources", "status").is_null(),
          .has_scale = !member(version, "subresources", "scale").is_null()};
}

std::string deprecation_warning_of(const Json& version, const KindInfo& info) {
  if (member(version, "deprecated") != true) return {};
  const Json& own = member(version, "deprecationWarning");
  return own.is_string() ? own.get<std::string>()
                         : fmt::format("{} {} is deprecated", info.type.api_version(), info.kind);
}

// Larger is more preferred.
std::tuple<int, int, int> rank_of_version(std::string_view version) {
  static const RE2 pattern(R"(v(\d{1,9})(?:(alpha|beta)(\d{1,9}))?)");
  int major = 0;
  std::string stage;
  std::string minor;
  if (!RE2::FullMatch(std::string(version), pattern, &major, &stage, &minor)) return {0, 0, 0};
  if (stage.empty()) return {3, major, 0};
  return {stage == "beta" ? 2 : 1, major, std::stoi(minor)};
}

}  // namespace

std::vector<KindInfo> infos_of(const std::vector<KindPtr>& kinds) {
  std::vector<KindInfo> infos;
  infos.reserve(kinds.size());
  for (const KindPtr& kind : kinds) {
    if (kind->served || kind->info.preferred) infos.push_back(kind->info);
  }
  return infos;
}

bool is_preferred_version(std::string_view a, std::string_view b) {
  const auto rank_a = rank_of_version(a);
  const auto rank_b = rank_of_version(b);
  return rank_a != rank_b ? rank_a > rank_b : a < b;
}

Reply<std::vector<KindPtr>> compile_kinds(const Json& definition, Revision defined_at) {
  const Json& spec = member(definition, "spec");
  const Json& versions = member(spec, "versions");
  schema::Causes causes;
  std::optional<Storage> storage;
  const Json* storage_open_api = nullptr;
  std::vector<std::shared_ptr<Kind>> kinds;

  for (std::size_t index = 0; index < versions.size(); ++index) {
    const Json& version = versions.at(index);
    VersionCompiler compiler(version, index, causes);
    const auto schema = compiler.schema();
    if (!schema) continue;
    const KindInfo info = info_of(spec, version);
    const std::string api_version = info.type.api_version();
    const Storage own{*schema, api_version,
                      stored_head(api_version, info.kind, compiler.open_api())};
    if (member(version, "storage") == true) {
      storage = own;
      storage_open_api = &compiler.open_api();
    }
    const Rules& rules = rules_of(info.type);
    auto kind = std::make_shared<Kind>(Kind{
        .info = info,
        .served = member(version, "served") == true,
        .api_version = api_version,
        .list_kind = std::string(text_of(member(spec, "names", "listKind"))),
        .rules = &rules,
        .schema = *schema,
        .open_api = compiler.open_api(),
        .storage = own,
        .has_storage_schema = true,
        .served_head = served_head(api_version, info.kind),
        .defined_at = defined_at,
        .columns = rules.columns ? rules.columns() : compiler.columns(),
        .selectable_fields = compiler.selectable_fields(!defined_at),
        .scale = compiler.scale(),
        .deprecation_warning = deprecation_warning_of(version, info),
    });
    if (kind->served || member(version, "storage") == true) kinds.push_back(std::move(kind));
  }
  if (causes.empty() && !storage) {
    causes.push_back(schema::required("spec.versions", "one version must be the storage version"));
  }
  if (!causes.empty()) {
    return invalid(types::definitions().group, "CustomResourceDefinition", name_of(definition),
                   std::move(causes));
  }

  std::ranges::sort(kinds, [](const auto& a, const auto& b) {
    if (a->served != b->served) return a->served;
    return is_preferred_version(a->info.type.version, b->info.type.version);
  });
  for (const auto& kind : kinds) {
    kind->info.preferred = kind == kinds.front();
    kind->storage = *storage;
    kind->has_storage_schema = kind->open_api == *storage_open_api;
  }
  return std::vector<KindPtr>(kinds.begin(), kinds.end());
}

}  // namespace keelson::resource
