#include "tools/client/manifests.h"

#include <absl/algorithm/container.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <iterator>
#include <map>
#include <memory>
#include <set>
#include <system_error>
#include <utility>

#include "tools/client/output.h"

namespace keelson::cli {
namespace {

namespace fs = std::filesystem;
using resource::KindInfo;
using resource::member;
using resource::text_of;

constexpr std::size_t read_chunk_bytes = std::size_t{64} << 10;

Path absolute_path(const Path& path) {
  std::error_code ignored;
  const Path whole = fs::absolute(path, ignored).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

bool is_hidden(const Path& part) { return part.native().starts_with('.'); }

// Whether reading a folder takes in the file at this path below it.
bool is_taken_in(const Path& relative, bool recursive) {
  const Path extension = relative.extension();
  return (extension == ".yaml" || extension == ".yml" || extension == ".json") &&
         (recursive || !relative.has_parent_path()) &&
         std::none_of(relative.begin(), relative.end(), is_hidden);
}

Result<std::vector<Path>> files_at(const Path& path, bool recursive) {
  std::error_code error;
  if (path == "-" || !fs::is_directory(path, error)) return std::vector{path};
  std::vector<Path> files;
  for (fs::recursive_directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!recursive || is_hidden(entry->path().filename())) entry.disable_recursion_pending();
    if (is_taken_in(entry->path().lexically_relative(path), recursive) &&
        !entry->is_directory(error)) {
      files.push_back(entry->path());
      error.clear();  // Reading a broken link says what is wrong with it.
    }
  }
  if (error) return fail(Code::io, "cannot read the folder {}: {}", path.string(), error.message());
  std::ranges::sort(files);
  return files;
}

// Reads pipes too, and stops just past what the parser would take.
Result<std::string> read_input(const Path& path) {
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> opened(
      path == "-" ? nullptr : std::fopen(path.c_str(), "rb"), close);
  std::FILE* const file = path == "-" ? stdin : opened.get();
  std::string text;
  std::array<char, read_chunk_bytes> chunk{};
  while (file != nullptr && text.size() <= yaml::max_text_bytes) {
    const std::size_t bytes = std::fread(chunk.data(), 1, chunk.size(), file);
    text.append(chunk.data(), bytes);
    if (bytes < chunk.size()) break;
  }
  if (file != nullptr && std::ferror(file) == 0) return text;
  return fail(Code::io, "cannot read {}: {}", path.string(),
              std::generic_category().message(errno));
}

Result<> read_documents(const Path& path, std::vector<Manifest>& manifests) {
  KEELSON_LET(text, read_input(path));
  const std::string file = path == "-" ? "<stdin>" : escaped(path.string());
  auto documents = yaml::parse_objects(text);
  if (!documents) return fail(Code::invalid_object, "{}", placed_in(file, documents.error()));
  for (yaml::Document& document : *documents) {
    manifests.push_back({.config = std::move(document.value),
                         .file = file,
                         .source = path == "-" ? "" : absolute_path(path).string(),
                         .outline = std::move(document.outline)});
  }
  return {};
}

tl::unexpected<Error> refuse_field(const Manifest& manifest, std::string_view field,
                                   std::string_view why) {
  return fail(Code::invalid_object, "{}: {}", manifest.place(field), escaped(why));
}

// The kinds that the server has or soon will, by apiVersion and kind.
using KindIndex = std::map<std::pair<std::string, std::string>, KindInfo>;

void add_defined_kinds(const Json& definition, KindIndex& index) {
  const Json& spec = member(definition, "spec");
  for (const Json& version : member(spec, "versions")) {
    const KindInfo kind{.type = {std::string(text_of(member(spec, "group"))),
                                 std::string(text_of(member(version, "name"))),
                                 std::string(text_of(member(spec, "names", "plural")))},
                        .kind = std::string(text_of(member(spec, "names", "kind"))),
                        .namespaced = member(spec, "scope") != "Cluster",
                        .has_status = member(version, "subresources", "status").is_object()};
    index.insert_or_assign({kind.type.api_version(), kind.kind}, kind);
  }
}

KindIndex index_kinds(const Session& session, const std::vector<Manifest>& manifests) {
  KindIndex index;
  for (const KindInfo& kind : session.kinds) index[{kind.type.api_version(), kind.kind}] = kind;
  for (const Manifest& manifest : manifests) {
    if (member(manifest.config, "kind") == "CustomResourceDefinition") {
      add_defined_kinds(manifest.config, index);
    }
  }
  return index;
}

Result<> check_header(const Manifest& manifest) {
  const Json& config = manifest.config;
  const std::array<std::pair<const char*, const Json*>, 3> required = {
      {{"apiVersion", &member(config, "apiVersion")},
       {"kind", &member(config, "kind")},
       {"metadata.name", &member(config, "metadata", "name")}}};
  for (const auto& [field, value] : required) {
    if (!text_of(*value).empty()) continue;
    const bool absent = value->is_null() || value->is_string();
    return refuse_field(
        manifest, field,
        fmt::format("{} {}", field, absent ? "is required" : "must be text; put it in quotes"));
  }
  const Json& ns = member(config, "metadata", "namespace");
  if (ns.is_null() || ns.is_string()) return {};
  return refuse_field(manifest, "metadata.namespace",
                      "metadata.namespace must be text; put it in quotes");
}

tl::unexpected<Error> unknown_kind(const Manifest& manifest, const KindIndex& index) {
  const std::string_view name = text_of(member(manifest.config, "kind"));
  const auto similar =
      absl::c_find_if(index, [&](const auto& entry) { return entry.second.kind == name; });
  const std::string advice =
      similar != index.end() ? fmt::format("it has one in {}", similar->second.type.api_version())
                             : "check the spelling, or apply its CustomResourceDefinition too";
  return refuse_field(manifest, similar != index.end() ? "apiVersion" : "kind",
                      fmt::format("the server has no kind {} in {}; {}", name,
                                  text_of(member(manifest.config, "apiVersion")), advice));
}

Result<> settle_namespace(Manifest& manifest, const KindInfo& kind, const std::string& fallback,
                          const std::string& required) {
  const std::string own(resource::namespace_of(manifest.config));
  Json& metadata = manifest.config["metadata"];
  manifest.names_its_namespace = !own.empty();
  if (!kind.namespaced) {
    metadata.erase("namespace");
  } else if (own.empty()) {
    metadata["namespace"] = fallback;
  } else if (!required.empty() && own != required) {
    return refuse_field(manifest, "metadata.namespace",
                        fmt::format("the object is in \"{}\", but -n says \"{}\"", own, required));
  }
  return {};
}

bool holds_other_objects(const Manifest& manifest) {
  const resource::Type& type = manifest.object.kind.type;
  return type == resource::types::namespaces() || type == resource::types::definitions();
}

}  // namespace

std::string placed_in(const std::string& file, const Error& error) {
  constexpr std::string_view located = "line ";
  const std::string& why = error.message;
  return fmt::format("{}:{}", file,
                     escaped(why.starts_with(located) ? why.substr(located.size()) : " " + why));
}

Result<std::vector<Manifest>> read_manifest_files(const Inputs& inputs) {
  std::vector<Manifest> manifests;
  std::set<Path> seen;
  for (const std::string& given : inputs.paths) {
    KEELSON_LET(files, files_at(given, inputs.recursive));
    for (const Path& file : files) {
      if (seen.insert(absolute_path(file)).second) KEELSON_TRY(read_documents(file, manifests));
    }
  }
  if (!manifests.empty()) return manifests;
  return fail(
      Code::invalid_argument,
      "the input holds no objects. A folder gives its .yaml, .yml and .json files, and with "
      "-R those of its subfolders");
}

bool Inputs::cover(const Path& source) const {
  return absl::c_any_of(paths, [&](const std::string& given) {
    const Path root = absolute_path(given);
    return source == root || is_taken_in(source.lexically_relative(root), recursive);
  });
}

std::string Manifest::place(std::string_view field) const {
  return fmt::format("{}:{}", file, outline.line_of(field));
}

Result<std::vector<Manifest>> read_manifests(const Session& session, const Inputs& inputs,
                                             const ManifestOptions& options) {
  KEELSON_LET(documents, read_manifest_files(inputs));
  return resolve_manifests(session, std::move(documents), options);
}

Result<std::vector<Manifest>> resolve_manifests(const Session& session,
                                                std::vector<Manifest> documents,
                                                const ManifestOptions& options) {
  const KindIndex index = index_kinds(session, documents);
  std::vector<Manifest> holders;
  std::vector<Manifest> others;
  std::map<std::string, std::string> places;
  for (Manifest& manifest : documents) {
    KEELSON_TRY(check_header(manifest));
    const auto kind = index.find({manifest.config["apiVersion"], manifest.config["kind"]});
    if (kind == index.end() && options.skip_unknown_kinds) continue;
    if (kind == index.end()) return unknown_kind(manifest, index);
    KEELSON_TRY(
        settle_namespace(manifest, kind->second, session.connection->ns(), options.required_ns));
    manifest.object = name_object(kind->second, manifest.config);
    const auto [first, is_new] = places.emplace(manifest.object.identity(), manifest.place());
    if (!is_new) {
      return refuse_field(manifest, "",
                          fmt::format("{} is also declared at {}; keep one of them",
                                      manifest.object.label(), first->second));
    }
    (holds_other_objects(manifest) ? holders : others).push_back(std::move(manifest));
  }
  std::ranges::move(others, std::back_inserter(holders));
  return holders;
}

}  // namespace keelson::cli
